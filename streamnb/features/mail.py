"""Raw mail to pieces: its header, its subject, the text that is shown, its attachments."""

import re
from collections.abc import Iterator, Sequence

from streamnb.features.charsets import part_to_utf8
from streamnb.features.fields import MAX_HEADER_BYTES, OLD_VERDICT
from streamnb.features.html import MAX_HTML_BYTES
from streamnb.features.mime import MAIL_TYPES, RAW, Part, Walker
from streamnb.features.pieces import FEATURE, HEADERS, HTML, SENDER, TEXT, TITLE, Piece
from streamnb.features.transfer import decode_words, from_base64, is_text, with_plain_line_ends

_MAX_ATTACHMENTS = 100
_LONGEST_INNER_SUBJECT = 500
_SAMPLE_BYTES = 400
_QUESTION_MARK = ord("?")  # `in` finds a number ten times as fast as a string of one byte.

_BODY_TYPES = (b"text/plain", b"text/html")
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
_NAME_WORDS = re.compile(r"\.?[^\W\d_]+")
_UNDECODABLE = b"trick:undecodable"


def parse_mail(
    mail: Part,
    with_structure: bool,
    most: int | None,
    kinds: list[int],
    contents: list[bytes],
) -> bool:
    """Add a mail's pieces, each of `most` bytes at most. Return whether any of it could be read.

    Without structure, only its subject and text are kept.
    """
    header, sender = mail.source[: mail.fields_end][:MAX_HEADER_BYTES], mail.sender
    if with_structure:
        kinds.append(HEADERS)
        contents.append(header)
    if not header and b"\0" in mail.source[: min(mail.end, 1000)]:
        return False  # It is no mail and no text: perhaps it is compressed, or encrypted.
    subject = decode_words(mail.subject)
    old_verdict = _OLD_VERDICT.match(subject)
    kinds.append(TITLE)
    contents.append(subject[old_verdict.end() :] if old_verdict else subject)
    features: Sequence[bytes] = ()
    if mail.type in _BODY_TYPES and not mail.form.is_attached:
        pieces = [_text_of(mail, most)]
    else:
        pieces, features = _Reading(mail.end, most, with_structure).of(mail)
    has_stray_line = mail.start > len(header) + 1
    if with_structure and (_QUESTION_MARK in sender or (has_stray_line and sender not in header)):
        pieces += _sender_pieces(decode_words(sender[:2000]))
    if with_structure and features:
        pieces += ((FEATURE, feature) for feature in features)
    for kind, content in pieces:
        kinds.append(kind)
        contents.append(content)
    return True


class _Reading:
    """Sorts one mail's parts into the text that is shown, and attachments.

    With structure, an alternative that the recipient does not see is left out.
    """

    def __init__(self, size: int, most: int | None, with_structure: bool) -> None:
        self._walker, self._most, self._with_structure = Walker(size), most, with_structure
        self._shown: list[Piece] = []
        self._attachments: list[tuple[Part, int]] = []
        self._is_damaged = False

    def of(self, mail: Part) -> tuple[list[Piece], list[bytes]]:
        """Return the text that is shown, and the features of the attachments and of any damage."""
        self._add(mail, 0)
        described: list[tuple[Part, bytes]] = []
        has_text = bool(self._attachments) and any(text.strip() for _, text in self._shown)
        for part, depth in self._attachments:  # It may grow as we go.
            name = part.name() if len(described) < _MAX_ATTACHMENTS else b""
            described.append((part, name))
            if part.type in _MARKED_UP or _PAGE_NAME.search(name):
                self._show(part.read_as(b"text/html"), depth)
            elif _is_mistyped_text(part, has_text):
                kind = b"text/html" if b"html" in part.type else b"text/plain"
                self._show(part.read_as(kind), depth)
            elif part.type in _CALENDARS or not (part.form.is_attached and has_text):
                self._show(part, depth)
        features = [each for part in described[:_MAX_ATTACHMENTS] for each in _describe(*part)]
        return self._shown, features + [_UNDECODABLE] * self._is_damaged

    def _add(self, part: Part, depth: int) -> None:
        if part.type.startswith(b"multipart"):
            children = self._walker.children(part, depth)
            if self._with_structure and part.type == b"multipart/alternative":
                children = _without_unseen(children)
            for child in children:
                self._add(child, depth + 1)
        elif part.type in (*_BODY_TYPES, RAW) and not part.form.is_attached:
            self._show(part, depth)
        else:
            self._attachments.append((part, depth))

    def _show(self, part: Part, depth: int) -> None:
        """Add a part's text, if it is of a type that has any."""
        if part.type in MAIL_TYPES:
            inner = self._walker.forwarded(part, depth, MAX_HTML_BYTES)
            subject = inner.subject[:_LONGEST_INNER_SUBJECT]
            self._shown.append((TEXT, decode_words(subject)))
            self._add(inner, depth + 1)
        elif part.type == RAW:
            self._is_damaged = True
            raw = b"\n" + part.content(MAX_HTML_BYTES)
            blocks = filter(is_text, map(from_base64, _BASE64_BLOCK.findall(raw)))
            text = _MIME_LINES.sub(b"", _BASE64_BLOCK.sub(b"\n", raw))
            self._shown += (TEXT, text), (HTML, b"\n".join(blocks))
        elif part.type == b"text/plain" or part.type in _MARKED_UP or part.type in _CALENDARS:
            self._shown.append(_text_of(part, self._most))


def _text_of(part: Part, most: int | None) -> Piece:
    is_html, parameters = part.type in _MARKED_UP, part.form.parameters
    most = MAX_HTML_BYTES if is_html else most
    content = part.content(most and 3 * most)[:most]  # Quoted-printable may triple it.
    text = with_plain_line_ends(part_to_utf8(content, parameters.get(b"charset", b""), is_html))
    if is_html:
        return HTML, text
    if part.type in _CALENDARS:
        return HTML, _calendar_text(text)
    if b"delsp" in parameters and parameters[b"delsp"].lower() == b"yes":
        text = _SOFT_BREAK.sub(b"", text)
    return TEXT, text


def _is_mistyped_text(part: Part, has_text: bool) -> bool:
    """A part whose type is malformed is text (RFC 2045), and so is a body of an unknown `text/`."""
    if part.type == RAW or part.type in _CALENDARS or (part.form.is_attached and has_text):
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


def _sender_pieces(sender: bytes) -> Iterator[Piece]:
    """Give a name that is encoded, or below a stray line, the features of one in the raw field."""
    yield SENDER, sender
    words = sender.rpartition(b"<")[0].decode(errors="replace").replace('"', " ").split()
    yield from ((FEATURE, f"from:{word[:40]}".encode()) for word in words[:16])


def _describe(part: Part, name: bytes) -> Iterator[bytes]:
    yield b"attachment:type:" + part.type.decode("ascii", "replace").encode()
    yield b"attachment:size:2^%d" % (part.end - part.start).bit_length()
    for word in _NAME_WORDS.findall(name.decode(errors="replace")[-100:].lower()):
        yield f"attachment:name:{word}".encode()
