"""Mail files and mboxes."""

import codecs
import re
from collections.abc import Callable, Iterator

from streamnb.readers.blocks import Blocks
from streamnb.readers.problems import TOO_LARGE, Item, problem
from streamnb.values import limits
from streamnb.values.document import Document
from streamnb.values.errors import InvalidDocument

# Prose starts with "From " too, so a separator must also hold a time, a bare address or (from
# Thunderbird) nothing, and a header must follow it.
_SEPARATOR = re.compile(
    rb"\nFrom (?:"
    rb".{0,400}(?:\d\d:\d\d:\d\d|[A-Z][a-z]{2} [A-Z][a-z]{2} +\d\d? \d\d:\d\d).{0,60}"
    rb"|[^\s@]{1,200}@\S{1,200}|MAILER-DAEMON|-?"
    rb") {0,9}\r?\n(?=[\w.-]{1,100}:|>From )"
)
_SEPARATOR_BYTES = 600
_QUOTED_FROM = re.compile(rb"\n>(>*From )")
# Saving or pasting a mail can put byte-order marks and blank lines before it.
_BEFORE_MAIL = rb"(?>(?:[\xef\xbb\xbf \t\r\n]*[\r\n])?(?:\xef\xbb\xbf)?)"
_LEAD = re.compile(_BEFORE_MAIL)
# "Note: buy milk" is shaped like a header too, so one of the usual headers must be there.
_HEADERS = (
    rb"(?:(?:[!-9;-~]++ *+:|[ \t]|>From ).*+\n)*?"
    rb"(?i:Return-Path|Received|Delivered-To|From|To|Subject|Date|Message-ID|MIME-Version"
    rb"|Content-Type) *:"
)
LOOKS_LIKE_MAIL = re.compile(_BEFORE_MAIL + rb"(?![ \t])" + _HEADERS)
LOOKS_LIKE_MBOX = re.compile(_BEFORE_MAIL + rb"From (?! *:).*+\n(?![ \t])" + _HEADERS)
_APPLE_LENGTH = re.compile(rb"(\d{1,10}) *\n")

_BLANK_LINE = re.compile(rb"\n\r?\n")
# Thunderbird sets bit 8 on mail that was deleted or moved (or 0x200000 in the second field, over
# IMAP), and keeps it until it compacts the folder. Learning an Inbox as ham would otherwise learn
# all that was moved to Junk.
_EXPUNGED = re.compile(
    rb"From (?:- .*)?\r?\n(?:X-(?:Account-Key|UIDL):.*\n)*X-Mozilla-Status: \w{3}"
    rb"(?:[89a-fA-F]|\w\r?\nX-Mozilla-Status2: \w\w[2367abefABEF])"
)
# The flag D of Dovecot, UW IMAP, Alpine and Mutt.
_FLAGGED = re.compile(
    rb"\n(?:X-Status:[ \t]*+[AFTRO]*+D[AFTRO]*+|Status: [RO]*+D[RO]*+)[ \t\r]*$", re.M
)
# These programs keep no flags there, so the header is the sender's, who must not hide a mail.
_OTHER_FLAGS = re.compile(rb"\nX-(?:Gmail-Labels|Mozilla-Status):")
_FOLDER_DATA = b"\nSubject: DON'T DELETE THIS MESSAGE -- FOLDER INTERNAL DATA"
_BY_SERVER = re.compile(rb"\n(?:X-IMAP(?:base)?: *\d|From: Mail System Internal Data)")


def is_mail(head: bytes) -> bool:
    """Say if this starts a mail or an mbox."""
    return bool(LOOKS_LIKE_MAIL.match(head) or LOOKS_LIKE_MBOX.match(head))


def has_only_returns(head: bytes) -> bool:
    """Say if this starts a mail or mbox whose lines end in CR alone, as old Mac programs save."""
    return b"\n" not in head and b"\r" in head[:-1] and is_mail(head.replace(b"\r", b"\n"))


def one_mail(data: bytes, path: str) -> bytes:
    """Return the mail that a file holds, without what an editor or Apple Mail put around it."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise InvalidDocument("This mail was saved as UTF-16 text. Save the original message.")
    if path.endswith(".emlx") and (length := _APPLE_LENGTH.match(data)):
        return data[length.end() : length.end() + int(length[1])]
    return without_lead(data)


def without_lead(mail: bytes) -> bytes:
    """Drop what stands before the header, which would make all of it read as the body."""
    lead = _LEAD.match(mail)
    if lead and lead.end() and is_mail(mail):
        return mail[lead.end() :]
    # In a mail with no header, a blank line starts the body.
    return mail.removeprefix(codecs.BOM_UTF8)


def read_mbox(blocks: Blocks, origin: str, on_deleted: Callable[[], None]) -> Iterator[Item]:
    """Yield each mail as it was before it was put in the mbox."""
    for number, (entry, is_last) in enumerate(_split(blocks), 1):
        name = origin if is_last and number == 1 else f"{origin}#{number}"
        if entry is None:
            yield problem(name, TOO_LARGE)
            continue
        if number == 1:
            entry = _LEAD.sub(b"", entry, count=1)
        header = _header_of(entry)
        # One mail on a pipe is in no mailbox, so any mark on it is its sender's.
        if name != "-" and _is_deleted(header):
            on_deleted()
        elif entry and not _is_folder_data(header):
            yield Document(_unwrap(entry), origin=name)


def _header_of(entry: bytes) -> bytes:
    return entry[: blank.start() + 1] if (blank := _BLANK_LINE.search(entry)) else entry


def _split(blocks: Blocks) -> Iterator[tuple[bytes | None, bool]]:
    """Yield each entry (None if too large), and whether it is the last."""
    parts: list[bytes] = []
    size = 0
    tail = b""
    for block in blocks:
        data = tail + block
        start = 0
        for separator in _SEPARATOR.finditer(data):
            end = separator.start() + 1
            if not size and _LEAD.fullmatch(data, 0, end):
                continue
            yield _entry(parts, size, data[start:end]), False
            parts, size, start = [], 0, end
        # A separator may straddle two blocks, so the end of this one is searched again.
        end = max(start, len(data) - _SEPARATOR_BYTES)
        size += end - start
        if size <= limits.MAX_DOCUMENT_BYTES:
            parts.append(data[start:end])
        tail = data[end:]
    yield _entry(parts, size, tail), True


def _entry(parts: list[bytes], size: int, last: bytes) -> bytes | None:
    return b"".join((*parts, last)) if size + len(last) <= limits.MAX_DOCUMENT_BYTES else None


def _unwrap(entry: bytes) -> bytes:
    """Drop the From line and the blank line that ends an entry, and undo >From quoting."""
    start = entry.find(b"\n") + 1 if entry.startswith(b"From ") else 0
    blank = 2 if entry.endswith(b"\n\r\n") else entry.endswith(b"\n\n")
    mail = entry[start : len(entry) - blank]
    return _QUOTED_FROM.sub(rb"\n\1", mail) if b">From " in mail else mail


def _is_deleted(header: bytes) -> bool:
    if b"Status:" not in header:
        return False
    flagged = _FLAGGED.search(header) and not _OTHER_FLAGS.search(header)
    return bool(flagged or _EXPUNGED.match(header))


def _is_folder_data(header: bytes) -> bool:
    """Say if this is the entry where an IMAP server keeps a folder's counters. Nobody sent it."""
    return (
        _FOLDER_DATA in header and bool(_BY_SERVER.search(header)) and b"\nReceived:" not in header
    )
