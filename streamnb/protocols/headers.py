"""The verdict headers: writing ours and removing forged ones, with no other byte changed."""

import re
from mmap import mmap

from streamnb.protocols.scores import REQUIRED, Score

Field = tuple[bytes, bytes]

_MAX_STARS = 50
MAX_READ_BYTES = 256 * 1024
_OWN = b"x-streamnb-"
_REST_OF_FIELD = rb"[^\n]*+(?:\n[ \t][^\n]*+)*+"
_MBOX_LINE = rb"(?:From (?![ \t]*:)[^\n]*+\n)?"
# Mail readers differ on whether a malformed line ends the header. All stop at a blank one.
_BLANK_LINE = re.compile(rb"\n\r?\n")
# An mbox's From line must stay first, and a stray folded line would become part of our last field.
_BEFORE_FIELDS = re.compile(_MBOX_LINE + rb"(?:[ \t][^\n]*+\n)*+")
# What Exim and Haraka put before a mail for the scanner's eyes only.
_ENVELOPE = re.compile(
    rb"%b(?:(?i:x-envelope-(?:from|to):|x-haraka-)%b\n)*+" % (_MBOX_LINE, _REST_OF_FIELD)
)


def reserved_prefixes(shadow: bool) -> tuple[bytes, ...]:
    """Return how the names of verdict fields start, in lower case.

    Beside an old filter, the X-Spam fields are that filter's.
    """
    return (_OWN,) if shadow else (_OWN, b"x-spam-")


_FORGED = {
    shadow: re.compile(rb"\n(?i:%b)%b" % (b"|".join(reserved_prefixes(shadow)), _REST_OF_FIELD))
    for shadow in (False, True)
}


def verdict_fields(score: Score, shadow: bool) -> list[Field]:
    """Return the fields to add. As with SpamAssassin, only spam has an X-Spam-Flag."""
    own = (b"X-Streamnb-Verdict", score.describe().encode())
    if shadow:
        return [own]
    status = (
        f"{'Yes' if score.is_spam else 'No'}, score={score.points:.1f} "
        f"required={REQUIRED} tests={score.test_name}"
    )
    fields = [
        (b"X-Spam-Level", b"*" * min(int(score.points), _MAX_STARS)),
        (b"X-Spam-Status", status.encode()),
        own,
    ]
    return [(b"X-Spam-Flag", b"YES"), *fields] if score.is_spam else fields


def header_size(mail: bytes | mmap) -> int:
    """Return the length of a mail's header, with the blank line that ends it."""
    start = mail[:2]
    if start.startswith((b"\n", b"\r\n")):
        return start.index(b"\n") + 1
    blank = _BLANK_LINE.search(mail)
    return blank.end() if blank else len(mail)


def header_of(mail: bytes) -> bytes:
    """Return a mail's header, or the first `MAX_READ_BYTES` of it."""
    return mail[: min(header_size(mail), MAX_READ_BYTES)]


def field_pattern(name: bytes) -> re.Pattern[bytes]:
    """Return what finds a field's value, in a header that has a line feed put before it."""
    return re.compile(rb"\n(?i:%b)[ \t]*+:(%b)" % (name, _REST_OF_FIELD))


def tag_header(header: bytes, score: Score, shadow: bool) -> bytes:
    """Return a header with our verdict fields at its top, in place of any that it had."""
    header = _without_forged(header, shadow)
    at = _BEFORE_FIELDS.match(header).end()  # type: ignore[union-attr]
    line_end = header.find(b"\n", at)
    newline = b"\r\n" if line_end > 0 and header[line_end - 1] == ord("\r") else b"\n"
    fields = [b"%b: %b%b" % (*field, newline) for field in verdict_fields(score, shadow)]
    return b"".join((header[:at], *fields, header[at:]))


def without_route(mail: bytes) -> bytes:
    """Return a mail without its envelope or verdict fields. Its lines must end in LF."""
    size = header_size(mail)
    header = _without_forged(mail[:size], shadow=False)
    header = header[_ENVELOPE.match(header).end() :]  # type: ignore[union-attr]
    return mail if len(header) == size else header + mail[size:]


def _without_forged(header: bytes, shadow: bool) -> bytes:
    # Each field goes with the line feed before it, which is far quicker to search for than `^`.
    kept = _FORGED[shadow].sub(b"", b"\n" + header)
    if not header.endswith(b"\n") and kept.endswith(b"\r") and not header.endswith(b"\r"):
        kept += b"\n"  # The last field was forged and cut short, and took half of a CRLF.
    return kept[1:]
