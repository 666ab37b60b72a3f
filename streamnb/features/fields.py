"""Find the header fields of raw mail."""

import codecs
from typing import Any

from numba.cpython.unsafe.tuple import tuple_setitem

from streamnb.arrays.jit import Array, inlined, inner, kernel_of_fixed_types
from streamnb.arrays.machine import PADDING, bits_between, find, lowest_bit
from streamnb.features.names import IGNORE_CASE, code_at, codes

MAX_HEADER_BYTES = 256 * 1024
OLD_VERDICT = r"\s*(?:\*+ ?spam ?\*+|[\[{]spam\??[\]}])"
"""The tag that another filter may have put at the start of a subject."""

_NEWLINE, _SPACE, _TAB, _COLON = b"\n \t:"
_BYTE_ORDER_MARK = tuple(codecs.BOM_UTF8)
_FROM = codes("from")[0]


@kernel_of_fixed_types
def find_fields(
    mail: Any, start: int, end: int, names: Array, longest: int, skips_strays: bool
) -> tuple[int, ...]:
    """Find the first field of each of five names' codes, in padded bytes.

    Return the bounds of each one's value, cut to the `longest`, or zeros; then those of the last
    field of all. Fields end at a line that is none, unless it `skips_strays`.
    """
    found = 0, 0, 0, 0, 0, 0, 0, 0, 0, 0
    start = last = start or first_field(mail, 0, end)
    while start < end:
        name_end, colon, stop = next_field(mail, start, end)
        if stop > start:
            name = code_at(mail, start, name_end, IGNORE_CASE)
            for place in range(len(names)):
                if names[place] == name and not found[2 * place + 1]:
                    value_end = min(stop - (mail[stop - 1] == _NEWLINE), colon + 1 + longest)
                    found = tuple_setitem(found, 2 * place, colon + 1)
                    found = tuple_setitem(found, 2 * place + 1, value_end)
            last, start = start, stop
        elif skips_strays:
            start = find(mail, start, end, _NEWLINE) + 1
        else:
            break
    return (*found, last, start)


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
