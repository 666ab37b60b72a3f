"""Raw mail to pieces: its header, its subject, the text that is shown, its attachments."""

import re
from collections.abc import Iterator

from streamnb.features.charsets import codec_of, codec_of_page, to_utf8
from streamnb.features.fields import MAX_HEADER_BYTES, OLD_VERDICT, pick_fields
from streamnb.features.html import MAX_HTML_BYTES
from streamnb.features.mime import MAIL_TYPES, RAW, Part, Walker, parse_part, picked_part
from streamnb.features.names import code, code_set
from streamnb.features.pieces import FEATURE, HEADERS, HTML, SENDER, TEXT, TITLE
from streamnb.features.transfer import decode_words, from_base64, is_text

_MAX_ATTACHMENTS = 100
_LONGEST_INNER_SUBJECT = 500
_SAMPLE_BYTES = 400

_NEEDED = code_set("from subject content-type content-transfer-encoding content-disposition")
_FROM = code("from")
# Fields that leave nothing to take apart or to decode, as most mail's do.
_NOTHING_TO_DECODE = re.compile(
    rb"""(?: subject: (?P<subject> [^\n=]*+ ) \n
    | content- (?: transfer-encoding:[ ][78]bit | disposition:[ ]inline
        | type:[ ]text/ (?: plain | (?P<html> html ) )
          (?: ;\s*+ (?:
              charset="? (?: us-ascii | utf-8 | (?P<if_ascii> iso-8859-1?\d | windows-125\d ) ) "?
              | (?! charset | name | delsp ) [a-z]++ = [\w-]++ ) )*+
        ) \n )*+""",
    re.IGNORECASE | re.VERBOSE,
)
_OLD_VERDICT = re.compile(OLD_VERDICT.encode(), re.IGNORECASE)
_MARKED_UP = (b"text/html", b"text/enriched", b"text/richtext", b"application/xhtml+xml")
_VALID_TYPE = re.compile(rb"[\w.+-]++/[\w.+-]++")
_PAGE_NAME = re.compile(rb"\.(?:[sx]?html?|svg)\s*$", re.IGNORECASE)
_CALENDARS = (b"text/calendar", b"text/x-vcalendar", b"application/ics")
_CALENDAR_TEXT = re.compile(
    rb'^(?:SUMMARY|DESCRIPTION|LOCATION|COMMENT|URL|X-ALT-DESC)(?:;(?:[^:"\n]|"[^"\n]*+")*+)?:(.*)',
    re.IGNORECASE | re.MULTILINE,
)
_SOFT_BREAK = re.compile(rb" \n>*+ ?")
_BASE64_BLOCK = re.compile(
    rb"\n\n((?:[A-Za-z0-9+/]{40,}+=*+(?:\n|\Z))++(?:(?:[A-Za-z0-9+/=]{4})++$)?)", re.M
)
_MIME_LINES = re.compile(
    rb"\n(?:--\S++[ \t]*+|(?:content-|mime-)[\w-]++:.*+(?:\n[ \t].*+)*+)(?=\n|\Z)", re.IGNORECASE
)
_FIELD_NAME = re.compile(rb"[!-9;-~]{1,100}+:")
_NAME_WORDS = re.compile(r"\.?[^\W\d_]+")
_UNDECODABLE = b"trick:undecodable"


def with_plain_line_ends(mail: bytes) -> bytes:
    return mail.replace(b"\r\n", b"\n") if b"\r" in mail else mail


def parse_mail(
    mail: bytes,
    with_structure: bool,
    most: int | None,
    kinds: list[int],
    contents: list[bytes],
) -> bool:
    """Add a mail's pieces, each of `most` bytes at most. Return whether any of it could be read.

    Its lines must end in LF. Without structure, only its subject and text are kept.
    """
    fields, end = pick_fields(mail, _NEEDED, _FROM)
    if with_structure:
        kinds.append(HEADERS)
        contents.append(mail[:end])
    is_whole = 0 < end < MAX_HEADER_BYTES and mail.startswith(b"\n", end)
    if is_whole and (simple := _NOTHING_TO_DECODE.fullmatch(fields)):
        subject, html, if_ascii = simple.groups()
        body = mail[end + 1 : end + MAX_HTML_BYTES if html else most and end + most]
        # HTML may name its own charset, and the escape starts a charset of seven bits.
        if not (if_ascii or html or body[:1] > b"\xfd") or (body.isascii() and b"\x1b" not in body):
            kinds += TITLE, HTML if html else TEXT
            contents += _untagged(subject or b""), body
            return True
    if not end and b"\0" in mail[:1000]:
        return False  # It is no mail and no text: perhaps it is compressed, or encrypted.
    top = picked_part(fields, mail, end + 1) if is_whole else _with_odd_header(mail, fields, end)
    reading = _Reading(len(mail), most, with_structure)
    for kind, content in reading.pieces(top):
        kinds.append(kind)
        contents.append(content)
    return True


def _with_odd_header(mail: bytes, fields: bytes, end: int) -> Part:
    """Its header is missing or huge, or does not end in a blank line."""
    if not end and not _FIELD_NAME.match(mail):
        return picked_part(b"", b"\n" + mail, 1)
    rest = parse_part(b"-:\n" + mail[end:], 0, len(mail) - end + 3)
    if not rest.fields:
        return picked_part(fields, rest.source, rest.start)
    more = b"".join(b"%b:%b\n" % field for field in rest.fields.items())
    return picked_part(fields + more, rest.source, rest.start)


class _Reading:
    """Sorts one mail's parts into the text that is shown, and attachments.

    With structure, an alternative that the recipient does not see is left out.
    """

    def __init__(self, size: int, most: int | None, with_structure: bool) -> None:
        self._walker, self._most, self._with_structure = Walker(size), most, with_structure
        self._shown: list[tuple[int, bytes]] = []
        self._attachments: list[tuple[Part, int]] = []
        self._is_damaged = False

    def pieces(self, mail: Part) -> Iterator[tuple[int, bytes]]:
        yield TITLE, _untagged(decode_words(mail.fields.get(b"subject", b"")))
        self._add(mail, 0)
        described: list[tuple[Part, bytes]] = []
        has_text = any(text.strip() for _, text in self._shown)
        for part, depth in self._attachments:  # It may grow as we go.
            name = part.name() if len(described) < _MAX_ATTACHMENTS else b""
            described.append((part, name))
            if part.type in _MARKED_UP or _PAGE_NAME.search(name):
                self._show(part._replace(type=b"text/html"), depth)
            elif _is_mistyped_text(part, has_text):
                kind = b"text/html" if b"html" in part.type else b"text/plain"
                self._show(part._replace(type=kind), depth)
            elif part.type in _CALENDARS or not (part.is_attached and has_text):
                self._show(part, depth)
        yield from self._shown
        if self._with_structure:
            if sender := mail.fields.get(b"from"):
                yield from _sender_pieces(decode_words(sender[:2000]))
            features = [each for part in described[:_MAX_ATTACHMENTS] for each in _describe(*part)]
            yield from ((FEATURE, each) for each in features + [_UNDECODABLE] * self._is_damaged)

    def _add(self, part: Part, depth: int) -> None:
        if part.type.startswith(b"multipart"):
            children = self._walker.children(part, depth)
            if self._with_structure and part.type == b"multipart/alternative":
                children = _without_unseen(children)
            for child in children:
                self._add(child, depth + 1)
        elif part.type in (b"text/plain", b"text/html", RAW) and not part.is_attached:
            self._show(part, depth)
        else:
            self._attachments.append((part, depth))

    def _show(self, part: Part, depth: int) -> None:
        """Add a part's text, if it is of a type that has any."""
        if part.type in MAIL_TYPES:
            inner = self._walker.forwarded(part, depth, MAX_HTML_BYTES)
            subject = inner.fields.get(b"subject", b"")[:_LONGEST_INNER_SUBJECT]
            self._shown.append((TEXT, decode_words(subject)))
            self._add(inner, depth + 1)
        elif part.type == RAW:
            self._is_damaged = True
            raw = b"\n" + part.content(MAX_HTML_BYTES)
            blocks = filter(is_text, map(from_base64, _BASE64_BLOCK.findall(raw)))
            text = _MIME_LINES.sub(b"", _BASE64_BLOCK.sub(b"\n", raw))
            self._shown += (TEXT, text), (HTML, b"\n".join(blocks))
        elif part.type == b"text/plain" or part.type in _MARKED_UP or part.type in _CALENDARS:
            self._shown.append(self._text_of(part))

    def _text_of(self, part: Part) -> tuple[int, bytes]:
        is_html = part.type in _MARKED_UP
        most = MAX_HTML_BYTES if is_html else self._most
        content = part.content(most and 3 * most)  # Quoted-printable may triple it.
        codec = codec_of(part.parameters.get(b"charset", b"")[:60])
        if (
            is_html
            and codec in (None, "utf_8")
            and b"utf" not in part.parameters.get(b"charset", b"").lower()
        ):
            codec = codec_of_page(content)
        text = with_plain_line_ends(to_utf8(content[:most], codec))
        if part.type in _CALENDARS:
            return HTML, _calendar_text(text)
        if not is_html and part.parameters.get(b"delsp", b"").lower() == b"yes":
            text = _SOFT_BREAK.sub(b"", text)
        return HTML if is_html else TEXT, text


def _is_mistyped_text(part: Part, has_text: bool) -> bool:
    """A part whose type is malformed is text (RFC 2045), and so is a body of an unknown `text/`."""
    if part.type == RAW or part.type in _CALENDARS or (part.is_attached and has_text):
        return False
    if _VALID_TYPE.fullmatch(part.type) and (has_text or not part.type.startswith(b"text/")):
        return False
    return is_text(part.content(_SAMPLE_BYTES))


def _without_unseen(alternatives: list[Part]) -> list[Part]:
    """Mail clients show the last alternative, or the last with HTML. Some also show a calendar."""
    rich = [part for part in alternatives if part.type.startswith((b"text/html", b"multipart"))]
    if not rich:
        return alternatives
    is_last_plain = alternatives[-1].type == b"text/plain"
    return [
        part
        for part in alternatives
        if part is rich[-1]
        or (part is alternatives[-1] and is_last_plain)
        or not part.type.startswith((b"text/plain", b"text/html", b"multipart"))
    ]


def _calendar_text(calendar: bytes) -> bytes:
    """Return what an invitation says. Its description is often HTML."""
    text = b"\n".join(_CALENDAR_TEXT.findall(calendar.replace(b"\n ", b"").replace(b"\n\t", b"")))
    return text.replace(b"\\n", b"\n").replace(b"\\N", b"\n").replace(b"\\", b"")


def _untagged(subject: bytes) -> bytes:
    old_verdict = _OLD_VERDICT.match(subject)
    return subject[old_verdict.end() :] if old_verdict else subject


def _sender_pieces(sender: bytes) -> Iterator[tuple[int, bytes]]:
    """Give a name that is encoded the features that it would have had in the raw field."""
    yield SENDER, sender
    words = sender.rpartition(b"<")[0].decode(errors="replace").replace('"', " ").split()
    yield from ((FEATURE, f"from:{word[:40]}".encode()) for word in words[:16])


def _describe(part: Part, name: bytes) -> Iterator[bytes]:
    yield b"attachment:type:" + part.type.decode("ascii", "replace").encode()
    yield b"attachment:size:2^%d" % (part.end - part.start).bit_length()
    for word in _NAME_WORDS.findall(name.decode(errors="replace")[-100:].lower()):
        yield f"attachment:name:{word}".encode()
