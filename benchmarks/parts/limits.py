"""A huge mailbox and hostile mail, within a cap on memory."""

import gzip
import subprocess
import tempfile
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, repeat
from pathlib import Path

from benchmarks.bench import Bench
from benchmarks.corpora import Mail
from benchmarks.daemons import family_of
from benchmarks.generated import mbox_entry, varied
from benchmarks.programs import expect, memory_of, peak_memory, run_here
from benchmarks.server import Server
from benchmarks.tables import Table, Value
from streamnb import Classifier

_MB = 1_000_000
_CAP = 1000 * _MB
_NESTED_PARTS = 10_000
_SAMPLE_SECONDS = 0.05
_HEADER = b"Subject: a test\n\n"


@dataclass(frozen=True)
class Run:
    """A command's outcome, and its peaks in bytes."""

    outcome: str
    seconds: float
    command: int
    redis: int
    together: int

    @property
    def failed(self) -> bool:
        return self.outcome.startswith("crashed") or self.together > _CAP

    def row(self) -> list[Value]:
        peaks = (self.command / _MB, self.redis / _MB, self.together / _MB)
        return [self.outcome, self.seconds, *peaks, "no" if self.together > _CAP else "yes"]


def measure(bench: Bench) -> Iterator[Table]:
    mbox_mb, line_mb, bomb_mb = (1, 2, 100) if bench.small else (2000, 200, 10_000)
    mails, runs = bench.corpora.mail(), {}
    hostile: dict[str, tuple[str, Iterable[bytes]]] = {
        f"{_NESTED_PARTS:,} nested parts": ("nested.eml", _nested(_NESTED_PARTS)),
        f"A line of {line_mb} MB": ("line.eml", chain([_HEADER], repeat(b"a" * _MB, line_mb))),
        f"A gzip bomb of {bomb_mb:,} MB": ("bomb.mbox.gz", _bomb(bomb_mb)),
    }
    with bench.server() as server, tempfile.TemporaryDirectory(dir=bench.scratch) as folder:
        # A mailbox has one label, and a model of one class would have no corrections to keep.
        run_here("learn", bench.index_of(mails), server.flag)
        for what, (name, pieces) in hostile.items():
            with (path := Path(folder, name)).open("wb") as file:
                file.writelines(pieces)
            runs[what] = watch(server, "learn", "--label=spam", path)
        written = _write_mbox(path := Path(folder, "ham.mbox"), mails, mbox_mb * _MB)
        with Classifier(config=server.config) as model:
            before = model.stats()
            run = watch(server, "learn", "--label=ham", path)
            after = model.stats()
        if not run.failed:
            expect("mails learned", after.documents - before.documents, written)
        runs[f"An mbox of {mbox_mb:,} MB, {written:,} mails"] = run
    columns = {
        "Input": "",
        "Outcome": "",
        "Seconds": ",.1f",
        "Command, MB": ",.0f",
        "Redis, MB": ",.0f",
        "Together, MB": ",.0f",
        "Within the cap": "",
    }
    rows = [[what, *run.row()] for what, run in runs.items()]
    failed = any(run.failed for run in runs.values())
    yield Table(f"`learn` under a cap of {_CAP // _MB:,} MB", columns, rows, failed)


def watch(server: Server, *arguments: str | Path) -> Run:
    """Run a verb, and sample its memory and Redis's. RLIMIT_AS would count unused addresses."""
    redis_pid = server.redis.info("server")["process_id"]
    command = redis = together = 0
    with tempfile.TemporaryFile() as output:
        started = time.perf_counter()
        with subprocess.Popen([*server.command, *arguments], stdout=output, stderr=output) as verb:
            while verb.poll() is None:
                verb_now, redis_now = _resident(verb.pid), _resident(redis_pid)
                # The kernel's high-water mark catches a spike since the last sample.
                if (peak := peak_memory(verb.pid)) > command:
                    verb_now = max(verb_now, peak)
                command, redis = max(command, verb_now), max(redis, redis_now)
                together = max(together, verb_now + redis_now)
                time.sleep(_SAMPLE_SECONDS)
        seconds = time.perf_counter() - started
        output.seek(0)
        return Run(_outcome(verb.returncode, output.read()), seconds, command, redis, together)


def _resident(pid: int) -> int:
    """A forked child, such as rewrites the append-only file, adds only the pages of its own."""
    own = (memory_of(child, "Private_Dirty", "smaps_rollup") for child in family_of(pid)[1:])
    return memory_of(pid, "VmRSS") + sum(own)


def _outcome(status: int, output: bytes) -> str:
    if status not in (0, 1) or b"Traceback" in output:
        return f"crashed, with status {status}"
    return "refused" if status else "learned"


def _write_mbox(path: Path, mails: Sequence[Mail], size: int) -> int:
    """Return how many mails it took."""
    made, written = varied([mail for mail in mails if mail.label == "ham"]), 0
    with path.open("wb") as file:
        while file.tell() < size:
            file.write(mbox_entry(next(made).content))
            written += 1
    return written


def _nested(depth: int) -> Iterator[bytes]:
    for level in range(depth):
        yield b"Content-Type: multipart/mixed; boundary=b%db\n\n--b%db\n" % (level, level)
    yield b"\nSome words.\n"
    yield from (b"--b%db--\n" % level for level in reversed(range(depth)))


def _bomb(megabytes: int) -> Iterator[bytes]:
    """A gzip file may have many members, so one megabyte need only be packed once."""
    yield gzip.compress(mbox_entry(_HEADER))
    yield from repeat(gzip.compress(b"a" * _MB), megabytes)
