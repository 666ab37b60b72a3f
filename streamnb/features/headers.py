"""The features of a mail's header fields."""

import string

import numpy as np

from streamnb.arrays.jit import Array, inlined, inner
from streamnb.arrays.machine import copy, unsigned
from streamnb.features.buffer import FeatureBuffer, constant, put_constant, write
from streamnb.features.domains import Hosts
from streamnb.features.fields import first_field, next_field
from streamnb.features.names import IGNORE_CASE, code_at, code_set, codes, extend_code, is_among
from streamnb.features.senders import server_of, write_domain, write_posing, write_results
from streamnb.features.text import write_words
from streamnb.features.tokenizer import (
    COMPOSING,
    SIGNS_JOIN,
    SQUEEZED,
    UNKNOWN_CHARSET,
    WORDS_START,
    Line,
    split,
    word_end,
)

_MAX_FIELDS = 200
_MAX_NAME = 60
_MAX_VALUE = 1000
_MAX_WORDS = 16
_MAX_SHAPE = 48

# Other filters' verdicts and mail clients' notes: they can be forged, or exist only in training
# folders. An x- name also stands for those that go on with a dash. Any with "spam" is out too.
_IGNORED = code_set(
    "status content-length lines x-status x-mozilla x-keywords x-uid x-uidl x-imap x-imapbase"
    " x-account-key x-evolution x-gmail-labels x-gm-thrid x-folding x-label x-kmail x-bogosity"
    " x-crm114 x-streamnb x-amavis x-virus x-scanned-by x-junk x-mailscanner x-barracuda"
    " x-proofpoint x-pmx x-razor x-pyzor x-dcc x-ms-exchange-organization"
    " x-envelope-from x-envelope-to x-haraka"  # Exim and Haraka add these for the scanner alone.
)
# What large providers add to all their mail. It says one thing dozens of times: who relayed it.
_BOILERPLATE = code_set(
    "arc authentication-results dkim domainkey-signature received-spf thread accept-language"
    " content-language msip_labels x-ms x-microsoft x-forefront x-exchange x-originatororg"
    " x-eopattributedmessage x-eoptenantattributedmessage x-incomingtopheadermarker"
    " x-incomingheadercount x-message x-sid x-sender-ip x-tmn x-google x-gm x-gmail x-received"
    " x-ymail x-ymailisg x-ymailavsc x-yahoo-sonic x-sonic x-mimecast x-mc x-ironport"
    " x-ipas ironport x-tm"
)
_SPAM = int.from_bytes(b"spam")
_SUBJECT, _DATE, _FROM, _RESULTS = codes("subject date from authentication-results")
_CONTENT_TYPE, _BOUNDARY_IS = codes("content-type boundary=")
_BOUNDARY_LENGTH = len("boundary")
_SENDERS = codes("from reply-to return-path sender message-id")
_WORDS = SIGNS_JOIN | UNKNOWN_CHARSET | SQUEEZED
_SHAPES = np.frombuffer(
    bytes.maketrans(string.ascii_letters.encode(), b"a" * 26 + b"A" * 26), np.uint8
)
_ORDER, _SHAPE = map(constant, ("order:", "shape:"))


@inner
def write_headers(
    mail: Array,
    start: int,
    end: int,
    provenance: bool,
    line: Line,
    hosts: Hosts,
    buffer: FeatureBuffer,
) -> None:
    """Write each field's words and shape, each pair of neighbouring names, and senders' domains."""
    start = first_field(mail, start, end)
    text = line.text
    previous_end = put_constant(text, COMPOSING, _ORDER)
    server = 0
    for _ in range(_MAX_FIELDS):
        name_end, colon, stop = next_field(mail, start, end)
        if stop == start:
            return
        name, prefix_end, is_boilerplate = _put_name(mail, start, name_end, text)
        last = min(stop, colon + _MAX_VALUE)
        if provenance and name == _RESULTS:
            # Those below the receiving server's own may be forged.
            server = server or server_of(mail, colon, last)
            if server == server_of(mail, colon, last):
                write_results(mail, colon + 1, last, hosts, buffer)
        name *= not (provenance and is_boilerplate)
        if name:
            write(buffer, text, 0, COMPOSING, copy(text, 0, prefix_end - 1, text, previous_end))
            previous_end = copy(text, 0, prefix_end, text, put_constant(text, COMPOSING, _ORDER))
        # The subject is read as text, once it is decoded.
        if name and name != _SUBJECT:
            words = _split_start(mail, colon + 1, last, line)
            if name == _CONTENT_TYPE:
                _respell_boundary(line, words)
            write_words(line, 0 if name == _DATE else words, prefix_end, True, buffer)
            _write_shape(line, words, prefix_end, buffer)
        if name in _SENDERS:
            write_domain(mail, colon + 1, last, hosts, buffer)
        if provenance and name == _FROM:
            write_posing(mail, colon + 1, last, hosts, buffer)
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
def _respell_boundary(line: Line, words: int) -> None:
    """Write `boundary:x`. Its form tells mail programs apart, but must not look like raw MIME."""
    text, bounds = line.text, line.bounds
    for word in range(words):
        sign = bounds[word] + _BOUNDARY_LENGTH
        if (
            sign < bounds[word + 1]
            and code_at(text, bounds[word], sign + 1, IGNORE_CASE) == _BOUNDARY_IS
        ):
            text[sign] = ord(":")


@inlined
def _write_shape(line: Line, words: int, prefix_end: int, buffer: FeatureBuffer) -> None:
    """Write the shape of a value's start, such as `Aa, 9 Aa 9` for a date."""
    text, bounds = line.text, line.bounds
    at = unsigned(put_constant(text, prefix_end, _SHAPE))
    previous = 0
    for place in range(
        unsigned(WORDS_START), unsigned(min(bounds[words] - 1, WORDS_START + _MAX_SHAPE))
    ):
        shape = _SHAPES[text[place]]
        text[at] = shape
        at += unsigned(shape != previous)
        previous = shape
    write(buffer, text, 0, 0, int(np.int64(at)))


@inlined
def _put_name(mail: Array, start: int, end: int, text: Array) -> tuple[int, int, bool]:
    """Make a field's name the line's prefix.

    Return its code, or zero if it must not be a feature; the prefix's end; and whether it is
    boilerplate.
    """
    name = recent = 0
    is_ignored = is_boilerplate = False
    length = min(end - start, _MAX_NAME)
    for index in range(unsigned(length)):
        byte = mail[unsigned(start) + index] | IGNORE_CASE
        if byte == ord("-") and index > 1:
            is_ignored |= text[0] == ord("x") and is_among(name, _IGNORED)
            is_boilerplate |= is_among(name, _BOILERPLATE)
        text[index] = byte
        name = extend_code(name, byte)
        recent = (recent << 8 | byte) & 0xFFFFFFFF
        is_ignored |= recent == _SPAM
    text[length] = ord(":")
    is_ignored |= is_among(name, _IGNORED)
    return 0 if is_ignored else name, length + 1, is_boilerplate or is_among(name, _BOILERPLATE)
