"""Bad input takes its place in the stream, so that the rest is still read."""

import os
from collections.abc import Iterator

from streamnb.values import limits
from streamnb.values.document import Document
from streamnb.values.errors import InvalidDocument

Item = Document | InvalidDocument

TOO_LARGE = f"Larger than the limit of {limits.MAX_DOCUMENT_BYTES:,} bytes for one document."
_MAX_BAD_FIRST_ROWS = 100


def problem(origin: str, cause: object) -> InvalidDocument:
    """Return an error that says where it was found."""
    if isinstance(cause, OSError) and cause.strerror:
        cause = f"{cause.strerror}."
    return InvalidDocument(f"{origin}: {cause}")


def unless_hopeless(items: Iterator[Item], origin: str) -> Iterator[Item]:
    """Pass rows on, but do not list a million errors for a file that is in another format."""
    for count, item in enumerate(items, 1):
        yield item
        if isinstance(item, Document):
            yield from items
        elif count == _MAX_BAD_FIRST_ROWS:
            yield problem(origin, f"The first {count} rows are all bad; the rest was not read.")
            return


def origin_of(path: str) -> str:
    """Return a path as valid Unicode, which JSON and Redis need and a file name need not be."""
    if path.isascii():
        return path
    return os.fsencode(path).decode(errors="backslashreplace")
