"""A mail's MIME structure, in linear time. A part that is damaged costs no other.

Libraries' parsers either refuse a whole mail for one bad part, take cubic time on some
headers, or take fifty times as long as all the rest of a verdict. So the structure is walked here,
and the standard library's C does the searching and decoding.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from streamnb.features.transfer import decode_body, decode_words, parameters

MAIL_TYPES = (b"message/rfc822", b"message/global")
RAW = b"raw"
"""The type of what could not be taken apart."""

# Each level of nesting searches its whole body again, and each part takes some microseconds.
_DEEPEST = 24
_FREE_PARTS, _BYTES_PER_PART, _MOST_PARTS = 200, 1000, 2000
_LONG_HEADER = 64 * 1024
_LONGEST_VALUE, _LONGEST_NAME = 16 * 1024, 600

_FIELDS = re.compile(rb"(?:[!-9;-~]++[ \t]*+:.*+(?:\n[ \t].*+)*+(?:\n|\Z))*+")
_NAMES = b"subject from content-type content-transfer-encoding content-disposition".split()
_FIELD = rb"(%b)[ \t]*+:(.*+(?:\n[ \t].*+)*+)"
_WANTED = re.compile(b"^" + _FIELD % b"|".join(_NAMES), re.IGNORECASE | re.MULTILINE)
_TYPE = re.compile(rb'[\s"]*+([^\s;"/(]*+)\s*+(?:/\s*+([^\s;"(]*+))?')
_DELIMITER_END = re.compile(rb"(--)|[ \t]*+(?:\n|\Z)")
_ANY_DELIMITER = re.compile(rb"\n--(\S.{0,200}+)\n(?=content-|mime-)", re.IGNORECASE)


class Part(NamedTuple):
    """A part, or a whole mail, whose body is source[start:end]. `fields` are those that we read."""

    type: bytes
    parameters: dict[bytes, bytes]
    fields: dict[bytes, bytes]
    source: bytes
    start: int
    end: int

    @property
    def is_attached(self) -> bool:
        return self.fields.get(b"content-disposition", b"").lstrip()[:10].lower() == b"attachment"

    def name(self) -> bytes:
        """Return its file name, in UTF-8."""
        disposition = parameters(self.fields.get(b"content-disposition", b"")[: 4 * _LONGEST_NAME])
        name = disposition.get(b"filename") or self.parameters.get(b"name", b"")
        return decode_words(name[-_LONGEST_NAME:])

    def content(self, most: int | None = None) -> bytes:
        """Return its body, or what the first `most` bytes of that hold."""
        end = self.end if most is None else min(self.end, self.start + most)
        encoding = self.fields.get(b"content-transfer-encoding", b"").lower()
        return decode_body(self.source[self.start : end], encoding)


class Walker:
    """Takes one mail apart. Its lines must end in LF. Forwards share its allowance of work."""

    def __init__(self, size: int) -> None:
        self._parts_left = min(_FREE_PARTS + size // _BYTES_PER_PART, _MOST_PARTS)
        self._decoding_left = size

    def children(self, part: Part, depth: int) -> list[Part]:
        """Return a multipart's parts. Whatever cannot be taken apart comes as one of type RAW."""
        if depth > _DEEPEST:
            return [part._replace(type=RAW)]
        found = list(self._split(part, part.parameters.get(b"boundary", b"").rstrip()))
        if not found and (other := _ANY_DELIMITER.search(part.source, part.start - 1, part.end)):
            found = list(self._split(part, other[1].rstrip()))  # Its boundary is missing, or wrong.
        return found or [part._replace(type=RAW)]

    def forwarded(self, part: Part, depth: int, most: int) -> Part:
        """Return the mail that a part holds."""
        self._parts_left -= 1
        encoding = part.fields.get(b"content-transfer-encoding", b"").lower()
        is_encoded = b"base64" in encoding or b"quoted-printable" in encoding
        if depth > _DEEPEST or self._parts_left < 0 or (is_encoded and self._decoding_left < 0):
            return part._replace(type=RAW, fields={})
        if not is_encoded:
            return parse_part(part.source, part.start, part.end)
        self._decoding_left -= part.end - part.start
        mail = part.content(most).replace(b"\r\n", b"\n")
        return parse_part(mail, 0, len(mail))

    def _split(self, part: Part, boundary: bytes) -> Iterator[Part]:
        source, delimiter, start = part.source, b"\n--" + boundary, None
        default = MAIL_TYPES[0] if part.type == b"multipart/digest" else b"text/plain"
        at = part.start - 1
        while boundary and (at := source.find(delimiter, at, part.end)) >= 0:
            self._parts_left -= 1
            if self._parts_left < 0:
                yield Part(RAW, {}, {}, source, start or part.start, part.end)
                return
            if not (line := _DELIMITER_END.match(source, at + len(delimiter), part.end)):
                at += len(delimiter)  # It is the start of a longer boundary.
                continue
            if start is not None:
                yield parse_part(source, start, max(at, start), default)
            if line[1]:
                return
            start, at = line.end(), line.end() - 1
        if start is not None:
            yield parse_part(source, start, part.end, default)


def parse_part(source: bytes, start: int, end: int, default: bytes = b"text/plain") -> Part:
    """Read the header of source[start:end]."""
    stop = _FIELDS.match(source, start, end).end()  # type: ignore[union-attr]
    found = _wanted_fields(source, start, stop)
    if stop < end and source[stop] != ord("\n"):
        # A stray line. Mail clients read on to the blank one, which matters if MIME fields follow.
        blank = source.find(b"\n\n", stop, end)
        if blank > 0 and stop > start and (more := _wanted_fields(source, stop, blank)):
            found, stop = found + more, blank + 2
    else:
        stop = min(stop + 1, end)
    return part_of(found, source, stop, end, default)


def _wanted_fields(source: bytes, start: int, end: int) -> list[tuple[bytes, bytes]]:
    if end - start < _LONG_HEADER:
        return _WANTED.findall(source, start, end)
    # Only the first of each name counts, and there may be millions.
    found, names = [], set(_NAMES)
    while names:
        pattern = re.compile(b"^" + _FIELD % b"|".join(sorted(names)), _WANTED.flags)
        if not (field := pattern.search(source, start, end)):
            break
        found.append((field[1], field[2]))
        names.remove(field[1].lower())
        start = field.end()
    return found


def picked_part(fields: bytes, mail: bytes, start: int) -> Part:
    """Return a mail whose wanted fields have been found already, and whose body is from `start`."""
    return part_of(_WANTED.findall(fields), mail, start, len(mail), b"text/plain")


def part_of(
    found: list[tuple[bytes, bytes]], source: bytes, start: int, end: int, default: bytes
) -> Part:
    fields = {name.lower(): value[:_LONGEST_VALUE] for name, value in reversed(found)}
    kind, given = _content_type(fields.get(b"content-type", b""))
    return Part(kind or default, given, fields, source, start, end)


@lru_cache(256)
def _content_type(value: bytes) -> tuple[bytes, dict[bytes, bytes]]:
    main, sub = _TYPE.match(value).groups(b"")  # type: ignore[union-attr]
    kind = b"%b/%b" % (main, sub) if sub else main
    return (b"text/plain" if kind.lower() == b"text" else kind.lower()[:100]), parameters(value)


def leaves(mail: bytes) -> Iterator[Part]:
    """Yield every part of a mail that holds no other, without looking into forwards."""
    walker, waiting = Walker(len(mail)), [(parse_part(mail, 0, len(mail)), 0)]
    while waiting:
        part, depth = waiting.pop()
        if part.type.startswith(b"multipart"):
            waiting += ((child, depth + 1) for child in reversed(walker.children(part, depth)))
        else:
            yield part
