"""The features of a mail's header fields."""

import string

import numpy as np

from streamnb.arrays.jit import Array, inlined, inner
from streamnb.features.fields import first_field, next_field
from streamnb.features.names import IGNORE_CASE, code, codes, extend_code
from streamnb.features.sheet import Sheet, constant, put_constant, write
from streamnb.features.splitting import COMPOSING, Line, alphabet, split, word_end
from streamnb.features.text import write_words

_MAX_FIELDS = 200
_MAX_NAME = 40
_MAX_VALUE = 300
_MAX_SHAPE = 40

# Other filters' verdicts and mail clients' notes. They can be forged, or exist only in training
# folders. Each also stands for the names that go on with a dash. Names with "spam" are out too.
_IGNORED = codes(
    "status content-length lines x-status x-mozilla x-keywords x-uid x-uidl x-imap x-imapbase"
    " x-account-key x-evolution x-gmail-labels x-gm-thrid x-folder x-label x-kmail x-bogosity"
    " x-crm114 x-streamnb x-amavis x-virus x-scanned-by x-junk x-mailscanner x-barracuda"
    " x-proofpoint x-pmx x-razor x-pyzor x-dcc x-ms-exchange-organization"
)
_SPAM = int.from_bytes(b"spam")
_SUBJECT = code("subject")
_ALPHABET = alphabet(lower=False, joiners=string.punctuation)
_ORDER = constant("order:")
_SHAPE = constant("shape:")


def _shapes() -> Array:
    table = np.arange(256, dtype=np.uint8)
    table[128:], table[: ord(" ")] = ord("u"), ord(" ")
    for members, shape in (
        (string.ascii_lowercase, "a"),
        (string.ascii_uppercase, "A"),
        (string.digits, "9"),
    ):
        table[list(members.encode())] = ord(shape)
    return table


_SHAPES = _shapes()


@inner
def write_headers(mail: Array, start: int, end: int, line: Line, sheet: Sheet) -> None:
    """Write each field's words and shape, and each pair of neighbouring names."""
    start = first_field(mail, start, end)
    previous_start = previous_end = 0
    for _ in range(_MAX_FIELDS):
        colon, stop = next_field(mail, start, end)
        if stop == start:
            return
        name = _usable_name(mail, start, colon)
        if name:
            _write_order(mail, previous_start, previous_end, start, colon, line.text, sheet)
            previous_start, previous_end = start, colon
            prefix_end = _put_name(mail, start, colon, line.text, 0)
            # The subject is read as text, once it is decoded.
            if name != _SUBJECT:
                value_end = word_end(mail, min(stop, colon + _MAX_VALUE), stop)
                words = split(mail, colon + 1, value_end, _ALPHABET, line, 0)
                write_words(line, words, prefix_end, 60, sheet)
                _write_shape(line, words, prefix_end, sheet)
        start = stop


@inlined
def _usable_name(mail: Array, start: int, end: int) -> int:
    """Return the code of a field's name, or zero if the field must not be a feature."""
    name = recent = 0
    for at in range(start, end):
        if mail[at] == ord("-") and name in _IGNORED:
            return 0
        name = extend_code(name, mail[at] | IGNORE_CASE)
        recent = (recent << 8 | mail[at] | IGNORE_CASE) & 0xFFFFFFFF
        if recent == _SPAM:
            return 0
    return 0 if name in _IGNORED else name


@inlined
def _put_name(mail: Array, start: int, end: int, text: Array, at: int) -> int:
    length = min(end - start, _MAX_NAME)
    for index in range(length):
        text[at + index] = mail[start + index] | IGNORE_CASE
    text[at + length] = ord(":")
    return at + length + 1


@inlined
def _write_order(
    mail: Array,
    previous_start: int,
    previous_end: int,
    start: int,
    end: int,
    text: Array,
    sheet: Sheet,
) -> None:
    at = put_constant(text, 0, _ORDER)
    at = _put_name(mail, previous_start, previous_end, text, at)
    write(sheet, text, 0, 0, _put_name(mail, start, end, text, at) - 1)


@inlined
def _write_shape(line: Line, words: int, prefix_end: int, sheet: Sheet) -> None:
    text, bounds = line
    at = put_constant(text, COMPOSING, _SHAPE)
    for place in range(bounds[0], min(bounds[words] - 1, bounds[0] + _MAX_SHAPE)):
        text[at] = _SHAPES[text[place]]
        at += 1
    write(sheet, text, prefix_end, COMPOSING, at)
