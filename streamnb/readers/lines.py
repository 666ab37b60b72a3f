"""Bytes as text, and text as lines of bounded length."""

import codecs
import io
import re
from collections.abc import Iterator
from functools import cache

import webencodings

from streamnb.readers.blocks import Blocks, join
from streamnb.values import limits
from streamnb.values.errors import InvalidDocument, InvalidSettings
from streamnb.values.fields import tidy

Lines = Iterator[tuple[int, str | None]]
"""Numbered lines without their ends. None stands for a line past the size limit."""

_UNDECODED = re.compile("[\udc80-\udcff]")
# All but white space, and the escapes and shifts of terminals and ISO 2022.
_CONTROL = re.compile("[\0-\x08\x10-\x1a\x1c-\x1f\x7f]")
_NOT_ASCII = re.compile("[^\0-\x7f]")
WRONG_ENCODING = (
    "Not valid text in the expected encoding. Save the file as UTF-8, or name its encoding, "
    "such as `--encoding cp1252` for Western European Windows."
)
NOT_TEXT = (
    "Neither mail nor text, but binary data. Convert it to mail, CSV or JSON Lines or, "
    "if it is text in UTF-16, pass `--encoding utf-16-le`."
)


@cache
def find_encoding(name: str) -> webencodings.Encoding:
    """Look up an encoding by any name that Python knows."""
    try:
        "".encode(name)  # Python also has codecs, such as hex, that are not for text.
        return webencodings.Encoding(name, codecs.lookup(name))
    except LookupError, ValueError:
        raise InvalidSettings(f"Unknown encoding {name!r}. Try utf-8 or cp1252.") from None


def decode(blocks: Blocks, encoding: str) -> Iterator[str]:
    """Yield text with Unix line ends. Bad bytes stay in it, for `check_decoded` to find."""
    line_ends = io.IncrementalNewlineDecoder(None, translate=True)
    try:
        pieces, _ = webencodings.iter_decode(blocks, find_encoding(encoding), "surrogateescape")
        for piece in pieces:
            yield line_ends.decode(piece)
    except UnicodeError:
        raise InvalidDocument(WRONG_ENCODING) from None
    yield line_ends.decode("", final=True)


def check_decoded(text: str) -> str:
    """Return the text, unless some of its bytes were not in the expected encoding."""
    if not text.isascii() and _UNDECODED.search(text):
        raise InvalidDocument(WRONG_ENCODING)
    return text


def whole_text(blocks: Blocks, encoding: str) -> str:
    """Return a file that is one text."""
    text = tidy(check_decoded("".join(decode(iter([join(blocks)]), encoding))))
    # A binary file may start with a page of text.
    if text.count("\0") > 1:
        raise InvalidDocument(NOT_TEXT)
    return text


def is_binary(text: str) -> bool:
    """Say if a file that decodes to this at its start is no text in any encoding of bytes."""
    sample = text[:1024]
    # A fixed-width export may leave one NUL in a text.
    if sample.count("\0") > 1:
        return True
    # One byte in ten of compressed or encrypted data is a control character.
    controls = len(_CONTROL.findall(sample))
    return 25 * controls > len(sample) and (controls > 2 or bool(_UNDECODED.search(sample)))


def _without_flukes(pieces: Iterator[str]) -> Iterator[str]:
    """Where most lines beyond ASCII have bad bytes, mark the others as bad too.

    `Spaß…` in cp1252 happens to be valid UTF-8. It would be learned garbled, and then once more
    when the encoding is named.
    """
    beyond_ascii = bad = 0
    for piece in pieces:
        if not piece.isascii():
            lines = [line for line in piece.split("\n") if not line.isascii()]
            beyond_ascii += len(lines)
            bad += sum(1 for line in lines if _UNDECODED.search(line))
            if 2 * bad >= beyond_ascii:
                piece = _NOT_ASCII.sub("\udc80", piece)
        yield piece


def split_lines(blocks: Blocks, encoding: str) -> Lines:
    """Yield each line as soon as it is complete."""
    number = 1
    unfinished: list[str] = []
    size = 0
    for piece in _without_flukes(decode(blocks, encoding)):
        first, *others = piece.split("\n")
        size += len(first)
        if size <= limits.MAX_DOCUMENT_BYTES:
            unfinished.append(first)
        if others:
            yield number, "".join(unfinished) if size <= limits.MAX_DOCUMENT_BYTES else None
            unfinished = [others.pop()]
            size = len(unfinished[0])
            yield from enumerate(others, number + 1)
            number += 1 + len(others)
    if size:
        yield number, "".join(unfinished) if size <= limits.MAX_DOCUMENT_BYTES else None
