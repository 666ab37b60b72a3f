"""What ties a mail to its lines in the mail server's log."""

import re

from streamnb.protocols.headers import field_pattern

_MESSAGE_ID, _RECEIVED = field_pattern(b"message-id"), field_pattern(b"received")
_QUEUE_ID = re.compile(rb"\sid\s++([\w.-]{1,64})[\s;]")
_BY = re.compile(rb"\sby\s")
_LONGEST_LINE = 998


def message_id_of(header: bytes) -> str | None:
    found = _MESSAGE_ID.search(b"\n" + header)
    value = b"".join(found[1].split()) if found else b""
    return value[:_LONGEST_LINE].decode(errors="replace") or None


def queue_id_of(header: bytes, given: str | None) -> str | None:
    """Return the id that the mail server gave, even if empty, or that of the topmost `Received`.

    Dovecot's LMTP adds a `Received` of its own, which is passed over.
    """
    if given is not None:
        return given or None
    for field in _RECEIVED.finditer(b"\n" + header):
        if b"with LMTP" not in field[1]:
            by = _BY.search(field[1])
            found = by and _QUEUE_ID.search(field[1], by.start())
            return found[1].decode() if found else None
    return None
