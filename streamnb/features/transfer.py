"""MIME's encodings of bodies and of header fields, read as leniently as mail clients read them."""

import binascii
import re
from collections.abc import Callable
from itertools import groupby, islice
from urllib.parse import unquote_to_bytes

import numpy as np

from streamnb.arrays.jit import Array, kernel_of_fixed_types
from streamnb.arrays.machine import copy_until
from streamnb.features.charsets import codec_of, to_utf8
from streamnb.features.names import escaped_byte

# A mailing list's footer starts at a blank line, or at a line of several words.
_BEFORE_FOOTER = re.compile(rb"\s*+(?:[^\s=]++[ \t]*+(?:\n|\Z|(?==)))*+=*")
_NOT_BASE64 = bytes(
    set(range(256)) - set(b"+/=" + bytes(filter(lambda b: bytes([b]).isalnum(), range(128))))
)
_BINARY = re.compile(rb"[\0-\x08\x0e-\x1a\x1c-\x1f]")
_SHORTEST_SURELY_TEXT = 24
_FOOTER_SAMPLE = 160
_CHUNK = re.compile(rb"[^=]{2,}+")
_RETURN, _NEWLINE, _EQUALS, _SPACE, _TAB = b"\r\n= \t"
# Every line but the last is full.
_UUENCODED = re.compile(rb"^begin [0-7]++ .*+\n((?:M[ -`]{60}[ -~]?\n)*+(?:[!-M][ -`]*+)?)", re.M)

_ENCODED_WORD = re.compile(
    rb"=\?([^?\s*]{1,60}+)[^?\s]{0,20}+\?([bq])\?([^?]*+)\?=(?:\s++(?==\?))?", re.I
)
_PARAMETER = re.compile(
    rb"""(?<![\w.*-])([\w.-]++)(?:\*(\d{1,3}))?(\*)?\s*+=\s*+(?:"((?:[^"\\]|\\.)*+)"?|([^;]*+))"""
)
_MOST_PARAMETERS = 40
_NEEDED = frozenset((b"boundary", b"charset", b"delsp", b"filename", b"name"))
_ESCAPED = re.compile(rb'\\(?=[\\"])')


def with_plain_line_ends(text: bytes) -> bytes:
    return _shortened(text, _drop_returns) if _RETURN in text else text


def encoding_named(value: bytes) -> bytes:
    """Return the encoding that a Content-Transfer-Encoding names; empty if none needs undoing."""
    return next(filter(value.lower().count, (b"base64", b"quoted-printable", b"uue")), b"")


def decode_body(body: bytes, encoding: bytes) -> bytes:
    if encoding == b"base64":
        try:
            return binascii.a2b_base64(body.replace(b"\n", b""), strict_mode=True)
        except binascii.Error:
            return _sloppy_base64(body)
    if encoding == b"quoted-printable":
        return _shortened(body, _decode_quoted_printable)
    if encoding == b"uue" and (block := _UUENCODED.search(body)):
        return b"".join(map(_from_uuencoding, block[1].splitlines()))
    return body


def _shortened(text: bytes, shorten: Callable[[bytes, Array], int]) -> bytes:
    """The standard library takes five times as long over these two jobs as the kernels do."""
    target = np.empty(len(text), np.uint8)
    return target[: shorten(text, target)].tobytes()


@kernel_of_fixed_types
def _drop_returns(text: bytes, target: Array) -> int:
    at = written = 0
    while True:
        at, written = copy_until(text, at, _RETURN, target, written)
        if at == len(text):
            return written
        at += 1
        target[written] = _RETURN
        written += at == len(text) or text[at] != _NEWLINE


@kernel_of_fixed_types
def _decode_quoted_printable(text: bytes, target: Array) -> int:
    at = written = 0
    end = len(text)
    while True:
        at, written = copy_until(text, at, _EQUALS, target, written)
        if at + 1 >= end:
            return written
        byte, after = escaped_byte(text, at, end, _EQUALS), at + 1
        while after < end and text[after] in (_SPACE, _TAB):
            after += 1
        if byte >= 0:
            target[written], written, at = byte, written + 1, at + 3
        elif after < end and text[after] == _NEWLINE:  # A soft line break.
            at = after + 1
        else:  # A stray sign stands for itself, and so does a doubled one.
            target[written], written, at = _EQUALS, written + 1, at + 1 + (text[at + 1] == _EQUALS)


def is_text(content: bytes) -> bool:
    return not _BINARY.search(content, 0, 1000)


def _from_uuencoding(line: bytes) -> bytes:
    """Its first character gives its length. Some encoders pad it with rubbish."""
    size = line[0] - ord(" ")
    return binascii.a2b_uu(b"M" + line[1:61])[:size]


def _sloppy_base64(body: bytes) -> bytes:
    """It may lack its padding, hold stray characters, or have had a footer added."""
    end = _BEFORE_FOOTER.match(body).end()  # type: ignore[union-attr]
    rest = from_base64(body[end:].translate(None, _NOT_BASE64)[:_FOOTER_SAMPLE])
    if len(rest) >= _SHORTEST_SURELY_TEXT and is_text(rest):  # It was no footer, but more base64.
        return from_base64(body)
    return from_base64(body[:end]) + b"\n" + body[end:]


def from_base64(text: bytes) -> bytes:
    """Decode the base64 digits in some text. Padding ends a chunk, and another may follow it."""
    chunks = _CHUNK.findall(text.translate(None, _NOT_BASE64))
    # A single digit left over holds no byte.
    return b"".join(
        [binascii.a2b_base64(each[:-1] if len(each) % 4 == 1 else each + b"==") for each in chunks]
    )


def decode_words(value: bytes) -> bytes:
    """Return a field's value as UTF-8. A character may be split between two encoded words."""
    if _EQUALS not in value:
        return value
    parts = _ENCODED_WORD.split(value)
    # Each word has four parts: the plain text before it, its charset, encoding and content.
    words = zip(*[iter(parts)] * 4, strict=False)
    runs: list[tuple[bytes, str | None, list[tuple[bytes, bytes]]]] = []
    for before, charset, encoding, content in words:
        codec = codec_of(charset)
        if before or not runs or runs[-1][1] != codec:
            runs.append((before, codec, []))
        runs[-1][2].append((encoding.lower(), content))
    decoded = (before + to_utf8(_joined(contents), codec) for before, codec, contents in runs)
    return b"".join((*decoded, parts[-1]))


def _joined(words: list[tuple[bytes, bytes]]) -> bytes:
    decoded = []
    for encoding, run in groupby(words, lambda word: word[0]):
        contents = [content for _, content in run]
        if encoding == b"q":
            decoded.append(binascii.a2b_qp(b"".join(contents), header=True))
        else:  # Words with no padding are one text that was cut anywhere, or else each whole.
            is_cut = contents[-1].endswith(b"=") or sum(map(len, contents)) % 4 == 0
            decoded.append(from_base64((b"" if is_cut else b"=").join(contents)))
    return b"".join(decoded)


def parameters(value: bytes) -> dict[bytes, bytes]:
    """Return the parameters that we read, by lower-case name, with RFC 2231's sections joined."""
    plain: dict[bytes, bytes] = {}
    sections: dict[bytes, dict[int, tuple[bool, bytes]]] = {}
    for match in islice(_PARAMETER.finditer(value), _MOST_PARAMETERS):
        name, number, is_encoded, quoted, bare = match.groups()
        if (name := name.lower()) not in _NEEDED:
            continue
        text = bare.strip() if quoted is None else _ESCAPED.sub(b"", quoted).replace(b"\n", b"")
        if number or is_encoded:
            sections.setdefault(name, {})[int(number or 0)] = bool(is_encoded), text
        else:
            plain.setdefault(name, text)
    for name, numbered in sections.items():
        (is_encoded, first), *rest = (numbered[number] for number in sorted(numbered))
        charset, _, first = (
            first.split(b"'", 2) if is_encoded and first.count(b"'") > 1 else (b"", b"", first)
        )
        texts = (
            unquote_to_bytes(text) if encoded else text
            for encoded, text in [(is_encoded, first), *rest]
        )
        plain[name] = to_utf8(b"".join(texts), codec_of(charset))
    return plain
