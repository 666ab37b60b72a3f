"""Find the header fields of raw mail."""

import codecs
import threading

import numpy as np

from streamnb.arrays.jit import Array, inlined, inner, kernel_of_fixed_types
from streamnb.arrays.machine import PADDING, bits_between, copy, find, lowest_bit
from streamnb.arrays.records import Record
from streamnb.features.names import IGNORE_CASE, code_at, codes

MAX_HEADER_BYTES = 256 * 1024
OLD_VERDICT = r"\s*(?:\*+ ?spam ?\*+|[\[{]spam\??[\]}])"
"""The tag that another filter may have put at the start of a subject."""

_NEWLINE, _SPACE, _TAB, _COLON = b"\n \t:"
_BYTE_ORDER_MARK = tuple(codecs.BOM_UTF8)
_FROM = codes("from")[0]


class _Header(Record):
    raw: Array
    picked: Array


class _PerThread(threading.local):
    def __init__(self) -> None:
        raw, picked = np.empty((2, MAX_HEADER_BYTES + 1 + PADDING), np.uint8)
        self.buffers = _Header(raw, picked), raw.data, picked.data


_thread = _PerThread()


def pick_fields(mail: bytes, names: Array, if_encoded: int = 0) -> tuple[bytes, int]:
    """Return a mail's first field of each given name, joined, and where its fields end.

    `names` holds name codes, of which `if_encoded` is picked only if it may hold an encoded word.
    A mail with no header fields ends them at zero.
    """
    header, raw, picked = _thread.buffers
    mail = mail[:MAX_HEADER_BYTES]
    raw[: len(mail)] = mail
    size, end = _pick(header, len(mail), names, if_encoded)
    return picked[:size].tobytes(), end


@inner
def first_field(mail: Array, start: int, end: int) -> int:
    """Return where the fields start: after a byte-order mark or an mbox's `From ` line."""
    if start + 3 < end and (mail[start], mail[start + 1], mail[start + 2]) == _BYTE_ORDER_MARK:
        start += 3 * (next_field(mail, start + 3, end)[2] > start + 3)
    is_from_line = (
        start + 5 < end
        and code_at(mail, start, start + 4, IGNORE_CASE) == _FROM
        and mail[start + 4] == _SPACE
        and next_field(mail, start, end)[2] == start
    )
    if is_from_line:
        following = min(find(mail, start, end, _NEWLINE) + 1, end)
        if next_field(mail, following, end)[2] > following:
            return following
    return start


@inlined
def next_field(mail: Array, start: int, end: int) -> tuple[int, int, int]:
    """Return the end of the name at `start`, its colon, and where the next field starts.

    If no field starts there, all three are `start`.
    """
    name_end = start
    while name_end < end:
        printable = bits_between(mail, name_end, _SPACE + 1, 126)
        length = lowest_bit(~printable | bits_between(mail, name_end, _COLON, _COLON))
        name_end += length
        if length < PADDING:
            break
    colon = name_end
    while colon < end and (mail[colon] == _SPACE or mail[colon] == _TAB):  # RFC 5322, 4.5.
        colon += 1
    if name_end == start or colon >= end or mail[colon] != _COLON:
        return start, start, start
    stop = find(mail, colon, end, _NEWLINE) + 1
    while stop < end and (mail[stop] == _SPACE or mail[stop] == _TAB):
        stop = find(mail, stop, end, _NEWLINE) + 1
    return name_end, colon, min(stop, end)


@kernel_of_fixed_types
def _pick(header: _Header, end: int, names: Array, if_encoded: int) -> tuple[int, int]:
    mail, picked = header.raw, header.picked
    start = first_field(mail, 0, end)
    at = taken = 0
    while True:
        name_end, colon, stop = next_field(mail, start, end)
        # A field cut by the limit is left to the MIME parser, with all that follows it.
        if stop in (start, MAX_HEADER_BYTES):
            return at, start
        name = code_at(mail, start, name_end, IGNORE_CASE)
        for wanted in range(len(names)):
            if names[wanted] == name and not taken >> wanted & 1:
                taken |= 1 << wanted
                if name == if_encoded and find(mail, colon, stop, ord("?")) == stop:
                    break
                at = copy(mail, colon, stop, picked, copy(mail, start, name_end, picked, at))
                picked[at] = _NEWLINE
                at += picked[at - 1] != _NEWLINE
        start = stop
