"""The command behind `benchmarks/run`."""

import argparse
import gc
import os
import sys
import tempfile
import time
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks.bench import Bench
from benchmarks.corpora import Corpora
from benchmarks.parts import (
    accuracy,
    brokers,
    budget,
    drift,
    evasion,
    faults,
    fronts,
    hostile,
    in_order,
    interfaces,
    large_mail,
    learning,
    limits,
    long_life,
    machine,
    many_classes,
    many_models,
    meaning,
    memory,
    mime_text,
    relabelling,
    round_trips,
    routing,
    scaling,
    servers,
    speed,
    start_up,
    teachers,
    text_speed,
    unlearning,
)
from benchmarks.peers import MAIL_PEERS
from benchmarks.peers.text import TEXT_PEERS
from benchmarks.programs import BenchmarkError
from benchmarks.tables import Table
from streamnb import StreamnbError

PARTS: dict[str, Callable[[Bench], Iterator[Table]]] = {
    "speed": speed.measure,
    "round-trips": round_trips.measure,
    "learning": learning.measure,
    "teachers": teachers.measure,
    "many-classes": many_classes.measure,
    "memory": memory.measure,
    "many-models": many_models.measure,
    "mail-accuracy": in_order.accuracy,
    "feedback": in_order.feedback,
    "evasion": evasion.measure,
    "hostile": hostile.measure,
    "large-mail": large_mail.measure,
    "training-order": accuracy.by_training_order,
    "text-accuracy": accuracy.on_text,
    "drift": drift.changes,
    "no-drift": drift.no_change,
    "text-speed": text_speed.measure,
    "meaning": meaning.measure,
    "start-up": start_up.measure,
    "scaling": scaling.measure,
    "budget": budget.measure,
    "unlearning": unlearning.measure,
    "relabelling": relabelling.measure,
    "long-life": long_life.measure,
    "faults": faults.measure,
    "servers": servers.measure,
    "fronts": fronts.measure,
    "mime-text": mime_text.measure,
    "brokers": brokers.measure,
    "routing": routing.measure,
    "interfaces": interfaces.measure,
    "limits": limits.measure,
}


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "benchmarks/run", description="Measure streamnb beside its peers. See docs/benchmarks.md."
    )
    parser.add_argument("corpora", metavar="CORPORA", type=Path, help="the folder of corpora")
    parser.add_argument("parts", metavar="PART", nargs="*", help=f"default: {' '.join(PARTS)}")
    parser.add_argument("--repeats", metavar="N", type=int, default=5, help="default: 5")
    parser.add_argument("--no-peers", action="store_true", help="measure streamnb alone")
    parser.add_argument("--small", action="store_true", help="shrink the generated loads")
    meaning = "another release's `streamnb` command, for start-up to time too"
    parser.add_argument("--earlier", metavar="COMMAND", type=Path, help=meaning)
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
    peers, text_peers = ([], []) if arguments.no_peers else (MAIL_PEERS, TEXT_PEERS)
    corpora = Corpora(arguments.corpora, scratch)
    bench = Bench(
        corpora, scratch, peers, arguments.repeats, text_peers, arguments.small, arguments.earlier
    )
    bench.load_kernels()
    failed = []
    for name in ["machine", *(arguments.parts or PARTS)]:
        if bench.small:  # Each timing starts with a collection, which would outweigh its work.
            gc.collect()
            gc.freeze()
        started = time.monotonic()
        if problems := run_part(name, bench, arguments.json):
            failed.append(name)
        for line in (*problems, f"took {time.monotonic() - started:.0f} s"):
            print(f"benchmarks: {name}: {line}", file=sys.stderr)
    if failed:
        raise BenchmarkError(f"These parts failed: {', '.join(failed)}.")


def run_part(name: str, bench: Bench, as_json: bool) -> list[str]:
    """Print a part's tables, and return what went wrong, so that the other parts can go on."""
    problems = []
    try:
        for table in {"machine": machine.describe, **PARTS}[name](bench):
            print(table.json(name) if as_json else table.markdown(), flush=True)
            if table.failed:
                problems.append(f"A promise was broken; see {table.title!r}.")
    except (BenchmarkError, StreamnbError) as error:
        problems.append(str(error))
    except Exception:
        problems.append(traceback.format_exc())
    return problems


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="streamnb-bench-") as folder:
        try:
            run(parse(), Path(folder))
        except (BenchmarkError, StreamnbError) as error:
            sys.exit(f"benchmarks: {error}")
        except KeyboardInterrupt:
            sys.exit(130)
