"""Live mail through each server, one connection at a time, beside rspamd.

Latency runs from connecting to the end of the reply. The milter's client writes a mail in one
piece, where Postfix writes several. rspamd gives no verdict on a very short mail or a close call.
It runs in a network namespace, which needs user namespaces unless you are root.
"""

import re
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from statistics import median, quantiles

from benchmarks import mail_clients as clients
from benchmarks.bench import Bench
from benchmarks.daemons import cpu_seconds_of_tree, serving, socket_folder
from benchmarks.peers import rspamd
from benchmarks.programs import BenchmarkError
from benchmarks.server import Server
from benchmarks.tables import Table, Value
from streamnb import Classifier, ListedSender
from streamnb.upkeep import copy_model

Step = Callable[[bytes], bytes]

_WARM_UP_MAILS = 50
_LISTED, _AUTHSERV = 10_000, "mx.example.org"
_FROM = re.compile(rb"(?m)^From:.*")
_JUDGED = (b"STREAMNB_SPAM", b"STREAMNB_HAM", b"STREAMNB_UNSURE", b'sure"')


@dataclass(frozen=True)
class Front:
    """A way to a verdict. One of `marks` in a reply shows that the model judged the mail."""

    pid: int
    redis: Server
    encode: Step
    ask: Step
    marks: Sequence[bytes]

    def cpu_seconds(self) -> float:
        return cpu_seconds_of_tree(self.pid) + self.redis.cpu_seconds()


@dataclass(frozen=True)
class Pass:
    """Seconds, but for `judged`, which is a share of the mails."""

    cpu: float
    median: float
    percentile_99: float
    judged: float


def measure(bench: Bench) -> Iterator[Table]:
    corpus = bench.corpora.mail()
    learned, mails = corpus[::2], [mail.content for mail in corpus[1::2]]
    fronts = {}
    with ExitStack() as stack:
        if bench.peers:
            name, redis = f"rspamd {rspamd.version()}, Bayes", stack.enter_context(bench.server())
            peer = stack.enter_context(rspamd.running(redis, bench.small))
            peer.learn(learned)
            encode = partial(clients.http_request, "/checkv2")
            ask = partial(clients.exchange, peer.scanner)
            fronts[name] = Front(peer.pid, redis, encode, ask, [b"BAYES_"])
        server = stack.enter_context(bench.server())
        server.run("learn", bench.index_of(learned))
        fronts |= _our_fronts(server, stack)

        for front in fronts.values():
            _time(front, mails[:_WARM_UP_MAILS])
        passes: dict[str, list[Pass]] = {name: [] for name in fronts}
        for _ in range(bench.repeats):
            for name, front in fronts.items():
                passes[name].append(_time(front, mails))
        yield _table(len(mails), passes, has_peer=bool(bench.peers))
        yield _side_by_side(_site_fronts(server, mails, stack), mails, bench.repeats)


def _our_fronts(server: Server, stack: ExitStack) -> dict[str, Front]:
    pid, sockets = stack.enter_context(serving(server, "milter", "http"))
    spamd = partial(clients.exchange, sockets["spamd"])
    http = partial(clients.exchange, sockets["http"])

    def milter(request: bytes) -> bytes:
        return b"".join(data for _, data in clients.milter_exchange(sockets["milter"], request))

    ways: dict[str, tuple[Step, Step]] = {
        "spamd, the verdict": (partial(clients.spamd_request, "SYMBOLS"), spamd),
        "spamd, the tagged mail": (partial(clients.spamd_request, "PROCESS"), spamd),
        "Milter": (clients.milter_request, milter),
        "HTTP": (partial(clients.http_request, "/v1/classify"), http),
    }
    return {name: Front(pid, server, *way, _JUDGED) for name, way in ways.items()}


def _site_fronts(server: Server, mails: Sequence[bytes], stack: ExitStack) -> dict[str, Front]:
    """Give spamd without and with the log line and lists, which allow a tenth of the mails."""
    copy_model(server.config, "listed")
    entries = [ListedSender(f"sender-{number}.example", "block") for number in range(_LISTED)]
    entries += [ListedSender("allowed.example", "allow")]
    with Classifier("listed", server.url) as classifier:
        classifier.edit_senders(entries)
    settings = stack.enter_context(socket_folder()) / "streamnb.toml"
    settings.write_text(f'model = "listed"\ntrusted_authserv = "{_AUTHSERV}"\n')
    allowed = set(mails[::10])

    def encode(mail: bytes) -> bytes:
        if mail in allowed:
            results = f"Authentication-Results: {_AUTHSERV}; dkim=pass header.d=allowed.example"
            mail = _FROM.sub(f"{results}\nFrom: A <a@allowed.example>".encode(), mail, count=1)
        return clients.spamd_request("SYMBOLS", mail)

    fronts = {}
    for name, flag in {
        "With neither": "--log-level=warning",
        f"With the log and {_LISTED:,} listed senders": f"--config={settings}",
    }.items():
        pid, sockets = stack.enter_context(serving(server, flags=[flag]))
        ask = partial(clients.exchange, sockets["spamd"])
        fronts[name] = Front(pid, server, encode, ask, _JUDGED)
    return fronts


def _side_by_side(fronts: dict[str, Front], mails: Sequence[bytes], repeats: int) -> Table:
    """Take turns at each mail, since the machine's speed wanders by more than they differ."""
    for front in fronts.values():
        _time(front, mails[:_WARM_UP_MAILS])
    before = [cpu_seconds_of_tree(front.pid) for front in fronts.values()]
    for mail in [*mails] * repeats:
        for front in fronts.values():
            if not any(map(front.ask(front.encode(mail)).__contains__, front.marks)):
                raise BenchmarkError("spamd did not judge a mail.")
    after = [cpu_seconds_of_tree(front.pid) for front in fronts.values()]
    rates = [len(mails) * repeats / max(b - a, 1e-9) for a, b in zip(before, after, strict=True)]
    rows: list[list[Value]] = [
        [name, rate, rate / rates[0]] for name, rate in zip(fronts, rates, strict=True)
    ]
    columns = {"spamd": "", "Per CPU second": ",.0f", "Share": ".0%"}
    return Table("The cost of the log and the lists", columns, rows)


def _time(front: Front, mails: Sequence[bytes]) -> Pass:
    requests = [front.encode(mail) for mail in mails]
    latencies, judged = [], 0
    before = front.cpu_seconds()
    for request in requests:
        started = time.perf_counter()
        reply = front.ask(request)
        latencies.append(time.perf_counter() - started)
        judged += any(mark in reply for mark in front.marks)
    cpu = front.cpu_seconds() - before
    # rspamd names no class for a close call, so a few replies have no mark.
    if judged < len(mails) / 2:
        raise BenchmarkError(f"A server judged only {judged:,} of {len(mails):,} mails.")
    percentiles = quantiles(latencies, n=100, method="inclusive")
    return Pass(cpu, percentiles[49], percentiles[98], judged / len(mails))


def _table(mails: int, passes: dict[str, list[Pass]], has_peer: bool) -> Table:
    def figures(own: list[Pass]) -> list[Value]:
        cpu, slow = median(p.cpu for p in own), median(p.percentile_99 for p in own)
        ratios = [theirs.cpu / ours.cpu for theirs, ours in zip(peer, own, strict=False)]
        return [
            mails / cpu,
            median(p.cpu for p in peer) / cpu if peer else None,
            min(ratios, default=None),
            max(ratios, default=None),
            1000 * median(p.median for p in own),
            1000 * slow,
            slow / median(p.percentile_99 for p in peer) if peer else None,
            min(p.judged for p in own),
        ]

    peer = next(iter(passes.values())) if has_peer else []
    columns = {
        "Server": "",
        "Per CPU second": ",.0f",
        "× peer, CPU": ".1f",
        "Lowest ×": ".1f",
        "Highest ×": ".1f",
        "Median, ms": ".2f",
        "99th percentile, ms": ".2f",
        "× peer, 99th": ".3f",
        "Judged": ".1%",
    }
    rows = [[name, *figures(own)] for name, own in passes.items()]
    return Table(f"Serving {mails:,} new mails, one connection at a time", columns, rows)
