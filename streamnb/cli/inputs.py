"""PATHs and flags as checked Documents, with bad input reported and progress shown."""

import os
from argparse import Namespace
from collections import Counter
from collections.abc import Callable, Generator, Sequence
from typing import Literal

from msgspec.structs import replace

from streamnb.cli.console import Console, plural
from streamnb.readers import WRONG_ENCODING, Options, Reader
from streamnb.values.document import Document
from streamnb.values.errors import InvalidDocument

Purpose = Literal["classifying", "learning", "unlearning", "evaluating"]

BATCH_DOCUMENTS = 1000
BATCH_BYTES = 8 * 1024 * 1024

_PROGRESS_STEP = 100
# Forgetting --label or --encoding makes thousands of documents bad, for one and the same reason.
_MAX_LINES_PER_FAULT = 10


def read_documents(
    paths: Sequence[str],
    purpose: Purpose,
    arguments: Namespace,
    console: Console,
    on_pause: Callable[[], None] | None = None,
) -> Generator[Document, None, None]:
    """Yield the documents that suit the purpose, and report all others."""
    options = _options(arguments, purpose)
    reader = Reader(paths, options, on_pause)
    needs_label = purpose in ("learning", "evaluating")
    repeats: Counter[str] = Counter()

    def fail_again(fault: str, message: object) -> None:
        repeats[fault] += 1
        if repeats[fault] <= _MAX_LINES_PER_FAULT:
            console.fail(message)

    with console.progress(purpose) as show:
        for count, item in enumerate(reader):
            if count % _PROGRESS_STEP == 0:
                show(count, reader.fraction)
            if isinstance(item, InvalidDocument):
                if str(item).endswith(WRONG_ENCODING):
                    fail_again("were in another encoding", item)
                else:
                    console.fail(item)
                continue
            if options.labels:
                item = replace(item, labels=options.labels)
            try:
                item.check()
            except InvalidDocument as error:
                console.fail(f"{item.origin}: {error}")
                continue
            if item.content is None and purpose != "unlearning":
                console.fail(
                    f"{item.origin}: No `text`. If it has another name, use --text-column."
                )
            elif needs_label and item.labels is None:
                cure = _label_cure(item, arguments)
                fail_again("had no label", f"{item.origin}: No label. {cure}")
            else:
                yield item
    for fault, count in repeats.items():
        if count > _MAX_LINES_PER_FAULT:
            console.fail(f"{count - _MAX_LINES_PER_FAULT:,} more {fault}.")
    if junk := sorted(reader.junk.passed_over):
        if len(junk) > _MAX_LINES_PER_FAULT:
            junk[_MAX_LINES_PER_FAULT:] = [f"and {len(junk) - _MAX_LINES_PER_FAULT:,} more"]
        console.note(
            f"Passed over junk and trash, which may not be {', '.join(options.labels)}: "
            f"{', '.join(junk)}. To learn a mailbox, name it as a PATH."
        )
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
    # Mail that was just read is classified faster, while it is still in the processor's cache.
    most_bytes = BATCH_BYTES // 10 if purpose == "classifying" else BATCH_BYTES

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
            if len(batch) == BATCH_DOCUMENTS or size >= most_bytes:
                flush()
    finally:
        documents.close()
    flush()


def is_multi_label(first: Sequence[Document], arguments: Namespace) -> bool:
    """Say if any document to learn has several labels or none, given the first batch of them."""
    if any(len(document.labels or ()) != 1 for document in first):
        return True
    if arguments.label or isinstance(first[0].content, bytes):
        return False
    options = replace(_options(arguments, "learning"), keys=False)
    # A model cannot change its kind, so it pays to read ahead. A pipe can be read only once.
    for path in arguments.paths:
        if path != "-" and (os.path.isfile(path) or os.path.isdir(path)):
            reader = Reader([path], options)
            for count, item in enumerate(reader):
                if isinstance(item, Document) and item.labels is not None and len(item.labels) != 1:
                    return True
                if count >= BATCH_DOCUMENTS and not reader.has_label_lists:
                    break
    return False


def _options(arguments: Namespace, purpose: Purpose) -> Options:
    fields = ("text", "label", "id", "title")
    return Options(
        format=arguments.format,
        encoding=arguments.encoding,
        header=tuple(arguments.header.split(",")) if arguments.header else (),
        columns={f: name for f in fields if (name := getattr(arguments, f"{f}_column"))},
        numbers=tuple(arguments.number_columns),
        decimal=arguments.decimal,
        labels=tuple(dict.fromkeys(getattr(arguments, "label", None) or ())),
        keys=purpose in ("learning", "unlearning"),
    )


def _label_cure(document: Document, arguments: Namespace) -> str:
    flag = "Pass --label, or" if hasattr(arguments, "label") else "To give one,"
    if isinstance(document.content, bytes):
        return f"{flag} list the mail in an index."
    return f"{flag} fill in a `label` column (--label-column names another)."
