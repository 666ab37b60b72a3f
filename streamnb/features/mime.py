"""A mail's MIME structure, in linear time. A part that is damaged costs no other.

Libraries' parsers either refuse a whole mail for one bad part, take cubic time on some
headers, or take fifty times as long as all the rest of a verdict. So the structure is walked here,
and kernels and the standard library do the searching and decoding.
"""

import re
from collections.abc import Iterator
from functools import lru_cache

import msgspec
from msgspec.structs import replace

from streamnb.arrays.machine import PAD
from streamnb.features.fields import find_fields
from streamnb.features.names import code_set
from streamnb.features.transfer import (
    decode_body,
    decode_words,
    encoding_named,
    parameters,
    with_plain_line_ends,
)

MAIL_TYPES = (b"message/rfc822", b"message/global")
RAW = b"raw"
"""The type of what could not be taken apart."""

# Each level of nesting searches its whole body again, and each part takes some microseconds.
_DEEPEST = 24
_FREE_PARTS, _BYTES_PER_PART, _MOST_PARTS = 200, 1000, 2000
_LONGEST_VALUE, _LONGEST_NAME = 16 * 1024, 600

_NAMES = code_set("subject from content-type content-transfer-encoding content-disposition")
_TYPE = re.compile(rb'[\s"]*+([^\s;"/(]*+)\s*+(?:/\s*+([^\s;"(]*+))?')
_DELIMITER_END = re.compile(rb"(--)|[ \t]*+(?:\n|\Z)")
_ANY_DELIMITER = re.compile(rb"\n--(\S.{0,200}+)\n(?=content-|mime-)", re.IGNORECASE)


class Form(msgspec.Struct, frozen=True):
    """What a part's MIME fields say. Its type is in lower case."""

    type: bytes
    parameters: dict[bytes, bytes] = {}
    encoding: bytes = b""
    disposition: bytes = b""
    is_attached: bool = False


class Part(msgspec.Struct, frozen=True, gc=False):
    """A part, or a whole mail, whose body is source[start:end]. `source` is padded for kernels.

    Attributes:
        subject, sender: The values of its Subject and From fields, still encoded.
        fields_end: Where the fields stop, at a blank line or a stray one.
    """

    type: bytes
    form: Form
    source: bytes
    start: int
    end: int
    subject: bytes = b""
    sender: bytes = b""
    fields_end: int = 0

    def read_as(self, type: bytes) -> Part:
        return replace(self, type=type)

    def name(self) -> bytes:
        """Return its file name, in UTF-8."""
        disposition = parameters(self.form.disposition[: 4 * _LONGEST_NAME])
        name = disposition.get(b"filename") or self.form.parameters.get(b"name", b"")
        return decode_words(name[-_LONGEST_NAME:])

    def content(self, most: int | None = None) -> bytes:
        """Return its body, or what the first `most` bytes of that hold."""
        end = self.end if most is None else min(self.end, self.start + most)
        return decode_body(self.source[self.start : end], self.form.encoding)


_DAMAGED = Form(RAW)


class Walker:
    """Takes one mail apart. Forwards share its allowance of work."""

    def __init__(self, size: int) -> None:
        self._parts_left = min(_FREE_PARTS + size // _BYTES_PER_PART, _MOST_PARTS)
        self._decoding_left = size

    def children(self, part: Part, depth: int) -> list[Part]:
        """Return a multipart's parts. Whatever cannot be taken apart comes as one of type RAW."""
        if depth > _DEEPEST:
            return [part.read_as(RAW)]
        found = list(self._split(part, part.form.parameters.get(b"boundary", b"").rstrip()))
        if not found and (other := _ANY_DELIMITER.search(part.source, part.start - 1, part.end)):
            found = list(self._split(part, other[1].rstrip()))  # Its boundary is missing, or wrong.
        return found or [part.read_as(RAW)]

    def forwarded(self, part: Part, depth: int, most: int) -> Part:
        """Return the mail that a part holds."""
        self._parts_left -= 1
        is_encoded = part.form.encoding in (b"base64", b"quoted-printable")
        if depth > _DEEPEST or self._parts_left < 0 or (is_encoded and self._decoding_left < 0):
            return Part(RAW, _DAMAGED, part.source, part.start, part.end)
        if not is_encoded:
            return _parse_part(part.source, part.start, part.end)
        self._decoding_left -= part.end - part.start
        return whole_mail(part.content(most))

    def _split(self, part: Part, boundary: bytes) -> Iterator[Part]:
        source, delimiter, start = part.source, b"\n--" + boundary, None
        default = MAIL_TYPES[0] if part.type == b"multipart/digest" else b"text/plain"
        at = part.start - 1
        while boundary and (at := source.find(delimiter, at, part.end)) >= 0:
            self._parts_left -= 1
            if self._parts_left < 0:
                yield Part(RAW, _DAMAGED, source, start or part.start, part.end)
                return
            if not (line := _DELIMITER_END.match(source, at + len(delimiter), part.end)):
                at += len(delimiter)  # It is the start of a longer boundary.
                continue
            if start is not None:
                yield _parse_part(source, start, max(at, start), default)
            if line[1]:
                return
            start, at = line.end(), line.end() - 1
        if start is not None:
            yield _parse_part(source, start, part.end, default)


def whole_mail(mail: bytes) -> Part:
    mail = with_plain_line_ends(mail)
    return _parse_part(mail + PAD, 0, len(mail))


def _parse_part(source: bytes, start: int, end: int, default: bytes = b"text/plain") -> Part:
    """Read the header of source[start:end]."""
    found = find_fields(source, start, end, _NAMES, _LONGEST_VALUE, False)
    body = fields_end = found[-1]
    if body == end or source[body] == ord("\n"):
        body += body < end
    elif body > start:
        # A stray line. Mail clients read on to the blank one, which matters if MIME fields follow.
        blank = source.find(b"\n\n", body, end)
        if blank > 0 and any(find_fields(source, body, blank, _NAMES, _LONGEST_VALUE, True)[:-2]):
            found, body = find_fields(source, start, blank, _NAMES, _LONGEST_VALUE, True), blank + 2
    subject, sender = source[found[0] : found[1]], source[found[2] : found[3]]
    form = _form(
        source[found[4] : found[5]],
        source[found[6] : found[7]],
        source[found[8] : found[9]],
        default,
    )
    return Part(form.type, form, source, body, end, subject, sender, fields_end)


@lru_cache(256)
def _form(content_type: bytes, encoding: bytes, disposition: bytes, default: bytes) -> Form:
    """Most parts' fields have been seen before."""
    main, sub = _TYPE.match(content_type).groups(b"")  # type: ignore[union-attr]
    kind = (b"%b/%b" % (main, sub) if sub else main).lower()[:100]
    return Form(
        b"text/plain" if kind == b"text" else kind or default,
        parameters(content_type),
        encoding_named(encoding),
        disposition,
        disposition.lstrip()[:10].lower() == b"attachment",
    )


def leaves(mail: Part) -> Iterator[Part]:
    """Yield every part of a mail that holds no other, without looking into forwards."""
    walker, waiting = Walker(mail.end), [(mail, 0)]
    while waiting:
        part, depth = waiting.pop()
        if part.type.startswith(b"multipart"):
            waiting += ((child, depth + 1) for child in reversed(walker.children(part, depth)))
        else:
            yield part
