"""Host names in one form, and the registered domains that they belong to. Nothing is looked up."""

import re
from functools import cache
from pathlib import Path

import numpy as np
from publicsuffixlist import PSLFILE

from streamnb.arrays import strings
from streamnb.arrays.jit import Array, inlined, inner, kernel
from streamnb.arrays.machine import PADDING
from streamnb.arrays.records import Record
from streamnb.arrays.strings import Strings
from streamnb.features import characters as kind
from streamnb.features.characters import TABLE_SIZE, Characters, decode
from streamnb.features.folding import encode
from streamnb.features.names import (
    MATCH_CASE,
    code_at,
    escaped_byte,
    extend_code,
    is_digit,
    is_letter,
)

HOST = 64
"""Where a host starts in `Hosts.text`. Before it is space for a feature's prefix."""
_LONGEST_HOST = 240
_DOT, _DASH, _PERCENT = b".-%"
# The kinds of rule in the Public Suffix List.
_SUFFIX, _WILDCARD, _EXCEPTION = 1, 2, 4
_RULE_BITS = 3
_RULE = re.compile(rb"\n(\*\.|!)?([^/\s]\S*)")
_IDEOGRAPHIC_DOTS = (0x3002, 0xFF61)


class Hosts(Record):
    """A hash table of public suffixes, each a code above its kinds of rule; buffers for a host."""

    suffixes: Array
    kinds: Array
    lower: Array
    raw: Array
    points: Array
    text: Array


def new_hosts(characters: Characters, with_suffixes: bool) -> Hosts:
    suffixes = _public_suffixes() if with_suffixes else np.zeros(1, np.int64)
    raw, text = np.empty((2, HOST + 4 * _LONGEST_HOST + PADDING), np.uint8)
    points = np.empty(2 * _LONGEST_HOST, np.int64)
    return Hosts(suffixes, characters.kinds, characters.lower, raw, points, text)


@cache
def _public_suffixes() -> Array:
    marks, names = zip(*_RULE.findall(Path(PSLFILE).read_bytes()), strict=True)
    rules = list(map({b"": _SUFFIX, b"*.": _WILDCARD, b"!": _EXCEPTION}.__getitem__, marks))
    suffixes = np.zeros(2 << len(names).bit_length(), np.int64)
    _add_suffixes(strings.from_list(names), np.array(rules), suffixes)
    return suffixes


@kernel
def _add_suffixes(names: Strings, rules: Array, suffixes: Array) -> None:
    for index in range(len(rules)):
        code = 0
        for at in range(names.bounds[index + 1] - 1, names.bounds[index] - 1, -1):
            code = extend_code(code, names.data[at])
        suffixes[_slot(suffixes, code)] |= code << _RULE_BITS | rules[index]


@inlined
def _slot(suffixes: Array, code: int) -> int:
    """Return the slot that holds a suffix's code, or the empty one where it belongs."""
    slot = code & len(suffixes) - 1
    while suffixes[slot] and suffixes[slot] >> _RULE_BITS != code:
        slot = slot + 1 & len(suffixes) - 1
    return slot


@inner
def read_host(source: Array, start: int, end: int, hosts: Hosts) -> int:
    """Put the host that starts there in `hosts.text`, in lower-case Unicode. Return where it ends.

    With no host there, that is HOST.
    """
    length = _read_points(hosts.raw, _unescape(source, start, end, hosts.raw), hosts)
    points, at, first = hosts.points, HOST, 0
    while first < length:
        stop = first
        while stop < length and points[stop] != _DOT:
            stop += 1
        is_punycode = stop - first > 4 and (
            (points[first], points[first + 1], points[first + 2], points[first + 3])
            == (120, 110, _DASH, _DASH)  # xn--
        )
        decoded = _from_punycode(points, first + 4, stop) if is_punycode else 0
        if stop > first and at > HOST:
            hosts.text[at] = _DOT
            at += 1
        for place in (
            range(_LONGEST_HOST, _LONGEST_HOST + decoded) if decoded else range(first, stop)
        ):
            at = encode(points[place], hosts.text, at)
        first = stop + 1
    return at


@inner
def registered_start(hosts: Hosts, end: int) -> int:
    """Return where the registered domain of the host in `hosts.text` starts.

    It is zero if the host ends in no public suffix, as an address does, or is one.
    """
    code, wanted, labels, registered = 0, 0, 0, 0
    is_under_wildcard = False
    for at in range(end - 1, HOST - 1, -1):
        code = extend_code(code, hosts.text[at])
        if at == HOST or hosts.text[at - 1] == _DOT:
            labels += 1
            rule = hosts.suffixes[_slot(hosts.suffixes, code)]
            if rule & _EXCEPTION:
                return at
            if rule & _SUFFIX or is_under_wildcard:
                wanted, registered = labels + 1, 0
            elif labels == wanted:
                registered = at
            is_under_wildcard = rule & _WILDCARD != 0
    return registered


@inner
def domain_start(hosts: Hosts, end: int) -> int:
    """The same, but by the list's default rule a suffix that it lacks has one label."""
    registered = registered_start(hosts, end)
    if registered:
        return registered
    dots = 0
    for at in range(end - 1, HOST, -1):
        dots += hosts.text[at] == _DOT
        if dots == 2:
            return HOST if is_digit(hosts.text[end - 1]) else at + 1
    return HOST


@inner
def domain_code(source: Array, start: int, end: int, hosts: Hosts, must_be_public: bool) -> int:
    """Return a code for the registered domain of the host that starts there; zero for none."""
    stop = read_host(source, start, end, hosts)
    first = registered_start(hosts, stop) if must_be_public else domain_start(hosts, stop)
    return code_at(hosts.text, first, stop, MATCH_CASE) if first else 0


@inlined
def _unescape(source: Array, at: int, end: int, raw: Array) -> int:
    length = 0
    while at < end and length < _LONGEST_HOST and source[at] > ord(" ") and source[at] != ord("/"):
        byte = escaped_byte(source, at, end, _PERCENT)
        raw[length] = source[at] if byte < 0 else byte
        length, at = length + 1, at + (1 if byte < 0 else 3)
    return length


@inlined
def _read_points(raw: Array, end: int, hosts: Hosts) -> int:
    at = length = 0
    while at < end:
        point, at = decode(raw, at, end)
        point = _DOT if point in _IDEOGRAPHIC_DOTS else point
        point -= 0xFEE0 * (0xFF01 <= point <= 0xFF5E)  # Full width.
        if point < 0x80:
            if not (is_letter(point) or is_digit(point) or point in (_DOT, _DASH, ord("_"))):
                break
        elif point >= TABLE_SIZE or hosts.kinds[point] in (kind.BLANK, kind.SYMBOL):
            break
        elif hosts.kinds[point] == kind.INVISIBLE:
            continue
        elif hosts.kinds[point] >= kind.HAN and length and _DOT < hosts.points[length - 1] < 0x80:
            break  # Text with no spaces goes on straight after the link.
        hosts.points[length] = hosts.lower[point]
        length += 1
    return length


@inner
def _from_punycode(points: Array, start: int, end: int) -> int:
    """Decode a label to the second half of `points` (RFC 3492). Return its length; zero if bad."""
    decoded, length, at = points[_LONGEST_HOST:], 0, start
    for place in range(start, end):
        if points[place] == _DASH:
            length, at = place - start, place + 1
    for place in range(length):
        decoded[place] = points[start + place]
    point, index, bias, damping = 0x80, 0, 72, 700
    while at < end:
        before, weight, base = index, 1, 36
        while True:
            if at == end or weight > 1 << 40 or points[at] > ord("z"):
                return 0
            digit = points[at] - ord("a") if is_letter(points[at]) else points[at] - ord("0") + 26
            index, at, least = index + digit * weight, at + 1, min(max(base - bias, 1), 26)
            if digit < least:
                break
            weight, base = weight * (36 - least), base + 36
        length += 1
        delta, bias, damping = (index - before) // damping, 0, 2
        delta += delta // length
        while delta > 455:
            delta, bias = delta // 35, bias + 36
        bias += 36 * delta // (delta + 38)
        point, index = point + index // length, index % length
        if point > 0x10FFFF or 0xD800 <= point < 0xE000:
            return 0
        for place in range(length - 1, index, -1):
            decoded[place] = decoded[place - 1]
        decoded[index] = point
        index += 1
    return length
