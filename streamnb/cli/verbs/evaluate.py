"""The verb `evaluate`."""

import os
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import IO, TYPE_CHECKING

from streamnb.cli.arguments import flags, kinds
from streamnb.cli.arguments.parser import Verb
from streamnb.cli.console import Console, json_lines
from streamnb.cli.inputs import BATCH_DOCUMENTS, Inputs
from streamnb.processes.files import atomic_file
from streamnb.processes.signals import deferring_signals
from streamnb.values.document import Document
from streamnb.values.errors import StreamnbError
from streamnb.values.verdict import Verdict

if TYPE_CHECKING:
    from streamnb.evaluation import Report

_MOST_CLASSES_IN_A_MATRIX = 20
_PATHS_NAMED = 3


def add_evaluate_flags(verb: Verb) -> None:
    flags.add_json(verb, "the report")
    add = verb.add_mutually_exclusive_group().add_argument
    add("--test", metavar="PATH", help="learn first, and then classify this")
    add("--folds", type=kinds.count, metavar="K", help="cross-validate over K folds")
    add = verb.add_argument
    add("--seed", type=int, default=0, metavar="N", help="deal the folds another way")
    add("--teach", choices=("all", "errors"), default="all", help="errors: unless right and sure")
    add("--rules", metavar="FILE", help="load these handwritten rules first")
    meaning = "after training, use only the best K features"
    add("--best", type=kinds.count, metavar="K", help=meaning)
    add("--beta", type=float, default=1.0, help="recall's weight in the F score (default: 1)")
    add("--positive", type=kinds.label, metavar="LABEL", help="the class to flag (default: spam)")
    meaning = "find the threshold for this"
    add("--false-positive-rate", type=kinds.rate, metavar="RATE", help=meaning)
    add("--scores", metavar="FILE", help="write each verdict here, as JSON")
    add("--html", metavar="FILE", help="write a report with plots here")
    flags.add_settings(verb, required=False)
    flags.add_input(verb, "+")


def run_evaluate(arguments: Namespace, console: Console) -> None:
    from streamnb import evaluation

    _check_outputs(arguments)
    inputs = Inputs("evaluating", arguments, console)
    with ExitStack() as stack:

        def read(paths: list[str]) -> Iterator[Document]:
            return stack.enter_context(closing(inputs.documents(paths)))

        documents, changes = read(arguments.paths), dict(arguments.set)
        first = list(islice(documents, BATCH_DOCUMENTS))
        # Files are read twice rather than kept, so that the progress shown is true.
        if first and "multi_label" not in changes and not inputs.has_pipe:
            changes["multi_label"] = inputs.is_multi_label(first)
        report = evaluation.evaluate(
            chain(first, documents),
            None if arguments.test is None else read([arguments.test]),
            arguments.preset,
            changes,
            stack.enter_context(_scores_file(arguments.scores)) if arguments.scores else None,
            folds=arguments.folds,
            seed=arguments.seed,
            teach=arguments.teach,
            rules=arguments.rules,
            best=arguments.best,
            beta=arguments.beta,
            positive=arguments.positive,
            false_positive_rate=arguments.false_positive_rate,
            curves=bool(arguments.html),
            on_problem=console.fail,
        )
    try:
        _print(report, console)
    finally:  # Even if `head` has stopped reading.
        if arguments.html:
            with _output(arguments.html) as file:
                file.write(
                    evaluation.html_report(report, _title(arguments)).encode(errors="replace")
                )


def _title(arguments: Namespace) -> str:
    """Name the data, without the folders above it, since the page may be passed on."""

    def name(path: str) -> str:
        return "standard input" if path == "-" else os.path.basename(os.path.abspath(path))

    names, others = map(name, arguments.paths[:_PATHS_NAMED]), len(arguments.paths) - _PATHS_NAMED
    title = f"Evaluation of {', '.join(names)}" + (f" and {others:,} more" if others > 0 else "")
    return f"{title}, tested on {name(arguments.test)}" if arguments.test else title


def _print(report: Report, console: Console) -> None:
    from streamnb.evaluation import tables

    if console.json:
        console.objects([report])
        return
    console.table(tables.summary(report).rows)
    for table in (
        tables.thresholds(report),
        tables.folds(report),
        tables.classes(report),
        tables.confusion(report, _MOST_CLASSES_IN_A_MATRIX),
        tables.confusions(report),
        tables.reliability(report),
    ):
        if table:
            console.say()
            console.say(table.title)
            console.table([table.header, *table.rows] if table.header else table.rows)
            if table.note:
                console.say(table.note)


def _check_outputs(arguments: Namespace) -> None:
    """Refuse now what would destroy an input, or fail only after a long run."""
    given = (*arguments.paths, arguments.test, arguments.rules)
    inputs = [path for path in given if path and os.path.exists(path)]
    outputs = {"--scores": arguments.scores, "--html": arguments.html}
    for flag, path in outputs.items():
        if not path:
            continue
        real = Path(os.path.realpath(path))
        if os.path.isfile(path) and any(
            place.samefile(other) for other in inputs for place in (real, *real.parents)
        ):
            raise StreamnbError(f"{flag} would overwrite the input {path}. Name another file.")
        if not os.path.exists(path):
            with _writing(path), deferring_signals():
                real.touch(exist_ok=False)
                real.unlink()
        elif os.path.isdir(path) or not os.access(path, os.W_OK):
            raise StreamnbError(f"Cannot write {path}: it is a folder, or read-only.")
    if all(outputs.values()) and len(set(map(os.path.realpath, outputs.values()))) == 1:
        raise StreamnbError("--scores and --html name the same file. Give each its own.")


@contextmanager
def _scores_file(path: str) -> Iterator[Callable[[Verdict], None]]:
    def write(verdict: Verdict) -> None:
        file.write(json_lines([verdict]))

    with _output(path) as file:
        yield write


@contextmanager
def _output(path: str) -> Iterator[IO[bytes]]:
    """Give a file that appears only once it is complete, where `path` allows that."""
    real = Path(os.path.realpath(path))
    with _writing(path):
        if not os.path.exists(path):
            opened = atomic_file(real, 0o666)
        elif _can_replace(path, real):
            opened = atomic_file(real, real.stat().st_mode & 0o777)
        else:
            with open(path, "wb") as stream:
                yield stream
            return
        with opened as file:
            yield file


def _can_replace(path: str, real: Path) -> bool:
    # /dev/stdout may lead to a regular file, which the shell holds open.
    is_stream = os.path.abspath(path).startswith(("/dev/std", "/dev/fd/", "/proc/"))
    if is_stream or not real.is_file() or not os.access(real.parent, os.R_OK | os.W_OK):
        return False
    # A new file would change hands, and one that is mounted by itself cannot be renamed over.
    status = real.stat()
    return (status.st_uid, status.st_dev) == (os.geteuid(), real.parent.stat().st_dev)


@contextmanager
def _writing(path: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StreamnbError(f"Cannot write {path}: {error.strerror}.") from None
