"""The verb `evaluate`."""

import os
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager

from streamnb import evaluation
from streamnb.cli.console import Console, json_lines
from streamnb.cli.inputs import read_documents
from streamnb.values.document import Document
from streamnb.values.errors import StreamnbError
from streamnb.values.verdict import Verdict


def evaluate(arguments: Namespace, console: Console) -> None:
    with ExitStack() as stack:

        def read(paths: list[str]) -> Iterator[Document]:
            return stack.enter_context(
                closing(read_documents(paths, "evaluating", arguments, console))
            )

        test_paths = [arguments.test] if arguments.test else []
        on_verdict = None
        if arguments.scores:
            scores = _scores_file(arguments.scores, arguments.paths + test_paths)
            on_verdict = stack.enter_context(scores)
        report = evaluation.evaluate(
            read(arguments.paths),
            read(test_paths) if test_paths else None,
            arguments.preset,
            dict(arguments.set),
            on_verdict,
        )
    if console.json:
        console.objects([report])
        return
    rows = [
        ("documents", f"{report.documents:,}"),
        ("errors", f"{report.errors:,}"),
        ("accuracy", f"{report.accuracy:.2%}"),
        ("unsure", f"{report.unsure:,}"),
        ("untrained", f"{report.untrained:,}"),
    ]
    if report.roc_area is not None:
        rows.append(("100 * (1 - ROC area)", f"{100 * (1 - report.roc_area):.4f}"))
    console.table(rows)


@contextmanager
def _scores_file(path: str, inputs: list[str]) -> Iterator[Callable[[Verdict], None]]:
    if os.path.isfile(path) and any(
        os.path.exists(other) and os.path.samefile(path, other) for other in inputs
    ):
        raise StreamnbError(f"--scores would overwrite the input {path}. Name another file.")

    def write(verdict: Verdict) -> None:
        file.write(json_lines([verdict]))

    try:
        with open(path, "wb") as file:
            yield write
    except OSError as error:
        raise StreamnbError(f"Cannot write {path}: {error.strerror}.") from None
