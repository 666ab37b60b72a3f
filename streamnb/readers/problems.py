"""Bad input takes its place in the stream, so that the rest is still read."""

import os

from streamnb.values import limits
from streamnb.values.document import Document
from streamnb.values.errors import InvalidDocument

Item = Document | InvalidDocument

TOO_LARGE = f"Larger than the limit of {limits.MAX_DOCUMENT_BYTES:,} bytes for one document."


def problem(origin: str, cause: object) -> InvalidDocument:
    """Return an error that says where it was found."""
    if isinstance(cause, OSError) and cause.strerror:
        cause = f"{cause.strerror}."
    return InvalidDocument(f"{origin}: {cause}")


def origin_of(path: str) -> str:
    """Return a path as valid Unicode, which JSON and Redis need and a file name need not be."""
    if path.isascii():
        return path
    return os.fsencode(path).decode(errors="backslashreplace")
