"""PATHs and flags as checked Documents, with bad input reported and progress shown."""

from argparse import Namespace
from collections.abc import Callable, Generator, Sequence
from typing import Literal

from msgspec.structs import replace

from streamnb.cli.console import Console, plural
from streamnb.readers import Options, Reader
from streamnb.values.document import Document
from streamnb.values.errors import InvalidDocument

Purpose = Literal["classifying", "learning", "unlearning", "evaluating"]

BATCH_DOCUMENTS = 1000
BATCH_BYTES = 8 * 1024 * 1024

_PROGRESS_STEP = 100
# Forgetting --label makes every mail in a folder bad, for one and the same reason.
_MAX_UNLABELLED_LINES = 10


def read_documents(
    paths: Sequence[str],
    purpose: Purpose,
    arguments: Namespace,
    console: Console,
    on_pause: Callable[[], None] | None = None,
) -> Generator[Document, None, None]:
    """Yield the documents that suit the purpose, and report all others."""
    reader = Reader(paths, _options(arguments, purpose), on_pause)
    label = getattr(arguments, "label", None)
    needs_label = purpose in ("learning", "evaluating")
    unlabelled = 0
    with console.progress(purpose) as show:
        for count, item in enumerate(reader):
            if count % _PROGRESS_STEP == 0:
                show(count, reader.fraction)
            if isinstance(item, InvalidDocument):
                console.fail(item)
                continue
            if label:
                item = replace(item, labels=(label,))
            try:
                item.check()
            except InvalidDocument as error:
                console.fail(f"{item.origin}: {error}")
                continue
            if item.content is None and purpose != "unlearning":
                console.fail(
                    f"{item.origin}: No `text`. If it has another name, use --text-column."
                )
            elif needs_label and not item.labels:
                if (unlabelled := unlabelled + 1) <= _MAX_UNLABELLED_LINES:
                    console.fail(f"{item.origin}: No label. {_label_cure(item, arguments)}")
            else:
                yield item
    if unlabelled > _MAX_UNLABELLED_LINES:
        console.fail(f"{unlabelled - _MAX_UNLABELLED_LINES:,} more had no label.")
    if reader.deleted:
        console.note(f"Passed over {plural(reader.deleted, 'mail')} marked as deleted.")


def in_batches(
    paths: Sequence[str],
    purpose: Purpose,
    arguments: Namespace,
    console: Console,
    handle: Callable[[list[Document]], None],
) -> None:
    """Hand on documents in batches: full ones, or what there is when a pipe pauses."""
    batch: list[Document] = []
    size = 0

    def flush() -> None:
        nonlocal batch, size
        if batch:
            full, batch, size = batch, [], 0
            handle(full)

    documents = read_documents(paths, purpose, arguments, console, on_pause=flush)
    try:
        for document in documents:
            batch.append(document)
            size += document.size
            if len(batch) == BATCH_DOCUMENTS or size >= BATCH_BYTES:
                flush()
    finally:
        documents.close()
    flush()


def _options(arguments: Namespace, purpose: Purpose) -> Options:
    fields = ("text", "label", "id", "title")
    return Options(
        format=arguments.format,
        encoding=arguments.encoding,
        header=tuple(arguments.header.split(",")) if arguments.header else (),
        columns={f: name for f in fields if (name := getattr(arguments, f"{f}_column"))},
        keys=purpose in ("learning", "unlearning"),
    )


def _label_cure(document: Document, arguments: Namespace) -> str:
    flag = "Pass --label, or" if hasattr(arguments, "label") else "To give one,"
    if isinstance(document.content, bytes):
        return f"{flag} list the mail in an index."
    return f"{flag} fill in a `label` column (--label-column names another)."
