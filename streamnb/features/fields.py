"""Find the header fields of raw mail."""

import codecs

import numpy as np

from streamnb.arrays import strings
from streamnb.arrays.jit import Array, inlined, inner, kernel
from streamnb.arrays.machine import PADDING, bits_between, copy, find, lowest_bit
from streamnb.arrays.strings import Strings
from streamnb.features.names import IGNORE_CASE, code_at, codes

MAX_HEADER_BYTES = 256 * 1024
OLD_VERDICT = r"\s*(?:\*+ ?spam ?\*+|[\[{]spam\??[\]}])"
"""The tag that another filter may have put at the start of a subject."""

_NEWLINE, _SPACE, _TAB, _COLON = b"\n \t:"
_BYTE_ORDER_MARK = tuple(codecs.BOM_UTF8)
_FROM = codes("from")[0]


def pick_fields(
    mails: list[bytes], names: Array, if_encoded: int = 0
) -> tuple[list[bytes], list[int]]:
    """Return the first field of each given name in each mail, joined, and where its fields end.

    `names` holds name codes, of which `if_encoded` is picked only if it may hold an encoded word.
    A mail with no header fields ends them at zero.
    """
    heads = strings.from_list([mail[:MAX_HEADER_BYTES] for mail in mails])
    bounds, ends = np.zeros(len(mails) + 1, np.int64), np.empty(len(mails), np.int64)
    picked = Strings(np.empty(len(heads.data) + len(mails), np.uint8), bounds)
    _pick(heads, names, if_encoded, picked, ends)
    return picked.to_list(), ends.tolist()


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


@kernel
def _pick(heads: Strings, names: Array, if_encoded: int, picked: Strings, ends: Array) -> None:
    at = 0
    for index in range(len(ends)):
        origin, end = heads.bounds[index], heads.bounds[index + 1]
        start = first_field(heads.data, origin, end)
        taken = 0
        while True:
            name_end, colon, stop = next_field(heads.data, start, end)
            # A field cut by the limit is left to the MIME parser, with all that follows it.
            if stop == start or stop - origin == MAX_HEADER_BYTES:
                break
            name = code_at(heads.data, start, name_end, IGNORE_CASE)
            for wanted in range(len(names)):
                if names[wanted] == name and not taken >> wanted & 1:
                    taken |= 1 << wanted
                    if name == if_encoded and find(heads.data, colon, stop, ord("?")) == stop:
                        break
                    at = copy(heads.data, start, name_end, picked.data, at)
                    at = copy(heads.data, colon, stop, picked.data, at)
                    picked.data[at] = _NEWLINE
                    at += picked.data[at - 1] != _NEWLINE
            start = stop
        picked.bounds[index + 1], ends[index] = at, start - origin
