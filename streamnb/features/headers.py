"""The features of a mail's header fields."""

import string

import numpy as np

from streamnb.arrays.jit import Array, inlined, inner
from streamnb.arrays.machine import find
from streamnb.features.fields import first_field, next_field
from streamnb.features.names import IGNORE_CASE, codes, extend_code
from streamnb.features.sheet import Sheet, constant, put_constant, write
from streamnb.features.splitting import (
    BEYOND_ASCII,
    COMPOSING,
    LOWER_CASE,
    WORDS_START,
    Line,
    alphabet,
    split,
    word_end,
)
from streamnb.features.text import write_words

_MAX_FIELDS = 200
_MAX_NAME = 40
_MAX_VALUE = 1000
_MAX_WORDS = 16
_MAX_SHAPE = 48

# Other filters' verdicts and mail clients' notes. They can be forged, or exist only in training
# folders. Each also stands for the names that go on with a dash. Names with "spam" are out too.
_IGNORED = codes(
    "status content-length lines x-status x-mozilla x-keywords x-uid x-uidl x-imap x-imapbase"
    " x-account-key x-evolution x-gmail-labels x-gm-thrid x-folder x-label x-kmail x-bogosity"
    " x-crm114 x-streamnb x-amavis x-virus x-scanned-by x-junk x-mailscanner x-barracuda"
    " x-proofpoint x-pmx x-razor x-pyzor x-dcc x-ms-exchange-organization"
)
_SPAM = int.from_bytes(b"spam")
_SUBJECT, _DATE = codes("subject date")
_SENDERS = codes("from reply-to return-path sender message-id")
_WORDS = alphabet(joiners=string.punctuation, spellings={string.digits: "9"}, once=string.digits)
_SHAPES = alphabet(
    joiners=string.punctuation + " ",
    spellings={string.ascii_lowercase: "a", string.ascii_uppercase: "A", BEYOND_ASCII: "u"},
).astype(np.uint8)
_DOMAINS = alphabet(joiners=".-_", spellings=LOWER_CASE)
_ORDER, _SHAPE, _DOMAIN = map(constant, ("order:", "shape:", "domain:"))


@inner
def write_headers(mail: Array, start: int, end: int, line: Line, sheet: Sheet) -> None:
    """Write each field's words and shape, each pair of neighbouring names, and senders' domains."""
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
        # The subject is read as text, once it is decoded.
        if name and name != _SUBJECT:
            prefix_end = _put_name(mail, start, colon, line.text, 0)
            words = _split_start(mail, colon + 1, min(stop, colon + _MAX_VALUE), line)
            write_words(line, 0 if name == _DATE else words, prefix_end, True, sheet)
            _write_shape(line, words, prefix_end, sheet)
        if name in _SENDERS:
            at = find(mail, colon, stop, ord("@")) + 1
            words = split(mail, at, min(word_end(mail, at, stop), at + 100), _DOMAINS, line, 0)
            write_words(line, min(words, 1), put_constant(line.text, 0, _DOMAIN), True, sheet)
        start = stop


@inlined
def _split_start(mail: Array, start: int, end: int, line: Line) -> int:
    """Split no more of a value than it takes to get its first words. Return how many."""
    words = 0
    while start < end and words < _MAX_WORDS:
        stop = word_end(mail, min(start + 128, end), end)
        words = split(mail, start, stop, _WORDS, line, words)
        start = stop
    return min(words, _MAX_WORDS)


@inlined
def _write_shape(line: Line, words: int, prefix_end: int, sheet: Sheet) -> None:
    """Write the shape of a value's start, such as `Aa, 9 Aa 9` for a date."""
    text, bounds = line
    at = put_constant(text, COMPOSING, _SHAPE)
    previous = 0
    for place in range(WORDS_START, min(bounds[words] - 1, WORDS_START + _MAX_SHAPE)):
        shape = _SHAPES[text[place]]
        text[at] = shape
        at += shape != previous
        previous = shape
    write(sheet, text, prefix_end, COMPOSING, at)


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
