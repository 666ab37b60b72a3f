"""The command behind `benchmarks/run`."""

import argparse
import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks.bench import Bench
from benchmarks.corpora import Corpora
from benchmarks.parts import accuracy, faults, learning, machine, memory, round_trips, speed
from benchmarks.peers import MAIL_PEERS
from benchmarks.programs import BenchmarkError
from benchmarks.tables import Table
from streamnb import StreamnbError

PARTS: dict[str, Callable[[Bench], Iterator[Table]]] = {
    "speed": speed.measure,
    "round-trips": round_trips.measure,
    "learning": learning.measure,
    "memory": memory.measure,
    "mail-accuracy": accuracy.on_mail,
    "training-order": accuracy.by_training_order,
    "text-accuracy": accuracy.on_text,
    "faults": faults.measure,
}


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "benchmarks/run", description="Measure streamnb beside its peers. See docs/benchmarks.md."
    )
    parser.add_argument("corpora", metavar="CORPORA", type=Path, help="the folder of corpora")
    parser.add_argument("parts", metavar="PART", nargs="*", help=f"default: {' '.join(PARTS)}")
    parser.add_argument("--repeats", metavar="N", type=int, default=5, help="default: 5")
    parser.add_argument("--no-peers", action="store_true", help="measure streamnb alone")
    parser.add_argument("--json", action="store_true", help="print a line of JSON per table")
    arguments = parser.parse_intermixed_args()
    if unknown := [name for name in arguments.parts if name not in PARTS]:
        parser.error(f"unknown part {unknown[0]!r}; choose from {', '.join(PARTS)}")
    if arguments.repeats < 1:
        parser.error("--repeats must be 1 or more")
    if not arguments.corpora.is_dir():
        parser.error(f"{arguments.corpora} is not a folder")
    if sys.platform != "linux":
        parser.error("the benchmarks read /proc, so they need Linux")
    return arguments


def use_default_settings(scratch: Path) -> None:
    """Hide the user's settings, and so the user's Redis, from this process and its children."""
    for name in list(os.environ):
        if name.startswith("STREAMNB_") and name != "STREAMNB_REDIS_SERVER":
            del os.environ[name]
    (scratch / "streamnb.toml").touch()
    os.environ["STREAMNB_CONFIG"] = str(scratch / "streamnb.toml")
    os.environ["STREAMNB_DATA_DIR"] = str(scratch)


def run(arguments: argparse.Namespace, scratch: Path) -> None:
    use_default_settings(scratch)
    peers = [] if arguments.no_peers else MAIL_PEERS
    bench = Bench(Corpora(arguments.corpora, scratch), scratch, peers, arguments.repeats)
    bench.load_kernels()
    failed = []
    for name in ["machine", *(arguments.parts or PARTS)]:
        for table in {"machine": machine.describe, **PARTS}[name](bench):
            print(table.json(name) if arguments.json else table.markdown(), flush=True)
            if table.failed:
                failed.append(table.title)
    if failed:
        raise BenchmarkError(f"A promise was broken; see {', '.join(map(repr, failed))}.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="streamnb-bench-") as folder:
        try:
            run(parse(), Path(folder))
        except (BenchmarkError, StreamnbError) as error:
            sys.exit(f"benchmarks: {error}")
        except KeyboardInterrupt:
            sys.exit(130)
