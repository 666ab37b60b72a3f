"""The corpus through the queues while workers are killed, beside one undisturbed process."""

import random
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path

import msgspec

from benchmarks.bench import Bench
from benchmarks.corpora import Mail
from benchmarks.programs import wait_until
from benchmarks.server import Server
from benchmarks.tables import Table, Value
from streamnb import Verdict
from streamnb.queues.streams.keys import GROUP, QueueKeys

_WORKERS = 4
# A kill comes up to this long after its cue, so that it may land anywhere in a batch.
_MOST_DELAY_SECONDS = 0.02
# Corrections depend on how lessons fell into batches, so a few close calls may go either way.
_SPARE_ERRORS_PER_MAIL = 0.001


class Fleet:
    """Workers, each replaced as soon as it is killed."""

    def __init__(self, server: Server, processes: ExitStack) -> None:
        self._server, self._processes = server, processes
        self._keys = QueueKeys(server.config.model)
        self._chance = random.Random(0)
        self._workers = [processes.enter_context(server.running("work")) for _ in range(_WORKERS)]
        self.kills = self.kills_in_a_batch = 0

    def work_through(self, queue: str, messages: int, kills: int) -> None:
        """Wait until so many messages are settled, killing workers at even steps of the way."""
        for step in range(1, kills + 1):
            self._wait_for(queue, max(1, messages * step // (kills + 1)))
            self._kill_one(queue)
        self._wait_for(queue, messages)
        wait_until("the workers", lambda: not self._server.unfinished())

    def _wait_for(self, queue: str, settled: int) -> None:
        def has_settled() -> bool:
            redis, key = self._server.redis, self._keys.queue(queue)
            sent: int = redis.xinfo_stream(key)["entries-added"] if redis.exists(key) else 0
            return sent - self._server.unfinished() >= settled

        wait_until("the workers", has_settled)

    def _kill_one(self, queue: str) -> None:
        time.sleep(self._chance.uniform(0, _MOST_DELAY_SECONDS))
        holders = self._holders(queue)
        self._workers.sort(key=lambda worker: worker.pid in holders)
        victim = self._workers.pop()
        victim.kill()
        victim.wait()
        self.kills += 1
        self.kills_in_a_batch += victim.pid in self._holders(queue)
        self._workers.append(self._processes.enter_context(self._server.running("work")))

    def _holders(self, queue: str) -> set[int]:
        """Return the processes that hold messages. A consumer is named `host:pid:token`."""
        consumers = self._server.redis.xinfo_consumers(self._keys.queue(queue), GROUP)
        names = [each["name"].split(b":") for each in consumers if each["pending"]]
        return {int(name[-2]) for name in names if len(name) > 2}


def measure(bench: Bench) -> Iterator[Table]:
    mails = bench.corpora.mail()
    index = bench.index_of(mails)
    with bench.server() as server:
        server.run("learn", index)
        wanted, alone = server.counters(), _verdicts(server, "classify", index)
    with bench.server() as server, ExitStack() as processes:
        fleet = Fleet(server, processes)
        for queue, flags in (("learn", ["--learn"]), ("classify", [])):
            with server.running("send", *flags, index):
                fleet.work_through(queue, len(mails), kills=bench.repeats)
        found, together = server.counters(), _verdicts(server, "results")

    differing = sum(wanted.get(key) != found.get(key) for key in wanted.keys() | found.keys())
    miscounted, errors = _miscounted(mails, together), _errors(mails, together)
    rows: list[list[Value]] = [
        ["Workers killed", None, fleet.kills],
        ["Of those, holding a batch", None, fleet.kills_in_a_batch],
        ["Counters", len(wanted), len(found)],
        ["Counters that differ", None, differing],
        ["Verdicts", len(alone), len(together)],
        ["Mails without exactly one", _miscounted(mails, alone), miscounted],
        ["Wrong verdicts", _errors(mails, alone), errors],
    ]
    is_worse = errors > _errors(mails, alone) + _SPARE_ERRORS_PER_MAIL * len(mails)
    columns = {"What": "", "One process": ",", f"{_WORKERS} workers": ","}
    title = f"Learning and classifying {len(mails):,} mails under SIGKILL"
    yield Table(title, columns, rows, failed=bool(differing or miscounted or is_worse))


def _verdicts(server: Server, *arguments: str | Path) -> list[Verdict]:
    return msgspec.json.Decoder(Verdict).decode_lines(server.run(*arguments, "--json"))


def _miscounted(mails: Sequence[Mail], verdicts: Sequence[Verdict]) -> int:
    balance = Counter(verdict.id for verdict in verdicts)
    balance.subtract(str(mail.path) for mail in mails)
    return sum(map(bool, balance.values()))


def _errors(mails: Sequence[Mail], verdicts: Sequence[Verdict]) -> int:
    labels = {str(mail.path): mail.label for mail in mails}
    return sum(verdict.label != labels.get(verdict.id or "") for verdict in verdicts)
