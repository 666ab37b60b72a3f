"""Text in the charset that it declares, to UTF-8. Nothing here guesses."""

import codecs
import encodings.aliases
import re
from contextlib import suppress
from functools import cache, lru_cache
from importlib import import_module

import webencodings

# Mail programs write these names, and mean the larger charsets that Windows has.
_SUPERSETS = {
    "ascii": "utf_8",
    "big5": "cp950",
    "euc_kr": "cp949",
    "gb2312": "gb18030",
    "gbk": "gb18030",
    "iso2022_jp": "iso2022_jp_ext",
    "iso8859_9": "cp1254",
    "latin_1": "cp1252",
    "shift_jis": "cp932",
    "tis_620": "cp874",
}
# Python also has codecs that are no charsets, and some take quadratic time. Those have no alias, or
# end in `_codec`. Asking it about any other name would search the disk, and keep the name for ever.
_CODECS = {
    name
    for name in (
        *encodings.aliases.aliases.values(),
        *["cp720", "cp737", "cp856", "cp874", "cp875", "cp1006"],
        *["koi8_t", "koi8_u", "mac_arabic", "mac_croatian", "mac_farsi", "mac_romanian", "palmos"],
    )
    if not name.endswith(("_codec", "mbcs", "rot_13"))
}
_BYTE_ORDER_MARKS = {codecs.BOM_UTF16_LE: "utf_16", codecs.BOM_UTF16_BE: "utf_16"}
_META = re.compile(rb"""<meta\s[^<>]{0,300}?charset\s*+=[\s"']*+([\w.:-]{1,40})""", re.IGNORECASE)
_NAME_PARTS = re.compile(r"[a-z0-9.]+")  # As `normalize_encoding` finds them, but far sooner.
_META_WITHIN, _ESCAPE = 8192, 0x1B
_SEVEN_BITS = bytes(range(128)) + b"?" * 128


@lru_cache(256)
def codec_of(charset: bytes) -> str | None:
    """Return Python's name for a charset; None if it knows none such."""
    label = charset.decode("ascii", "ignore").lower().partition("(")[0].strip("'\" \t\n")
    names = [label, label.removeprefix("x-"), label.replace("windows-", "cp").replace("cp-", "cp")]
    if browsers := webencodings.lookup(label):
        names.append(browsers.codec_info.name)
    for spelling in dict.fromkeys(names):
        name = "_".join(_NAME_PARTS.findall(spelling))
        name = encodings.aliases.aliases.get(name, name)
        if name in _CODECS:
            return _SUPERSETS.get(name, name)
    return None


def part_to_utf8(text: bytes, charset: bytes, is_html: bool) -> bytes:
    """Convert a body that is said to be in a charset. HTML may name its own instead."""
    codec, extends_ascii, is_vague = _declared(charset[:60])
    # Most text is ASCII. The escape starts a charset of seven bits.
    if extends_ascii and text.isascii() and _ESCAPE not in text:
        return text
    return to_utf8(text, _codec_of_page(text) if is_html and is_vague else codec)


@lru_cache(256)
def _declared(charset: bytes) -> tuple[str | None, bool, bool]:
    """Return a codec, whether it reads ASCII as it is, and whether it says nothing of the rest."""
    codec = codec_of(charset)
    if codec is None or codec == "utf_8":
        return codec, True, b"utf" not in charset.lower()
    return codec, _table_of(codec).startswith(_SEVEN_BITS[:128].decode()), False


def _codec_of_page(html: bytes) -> str | None:
    """Return the codec that HTML names in a meta tag."""
    codec = (meta := _META.search(html, 0, _META_WITHIN)) and codec_of(meta[1])
    # A tag that could be read as ASCII is in neither of these.
    return codec if codec and not codec.startswith(("utf_16", "utf_32")) else None


def to_utf8(text: bytes, codec: str | None) -> bytes:
    """UTF-8 passes as it is. The tokenizer reads any stray bytes in it as Latin-1."""
    if not (codec and codec.startswith("utf_32")):
        codec = _BYTE_ORDER_MARKS.get(text[:2], codec)
    if codec not in (None, "utf_8") and not text.startswith(codecs.BOM_UTF8):
        # The ISO 2022 codecs raise these on some escapes.
        with suppress(UnicodeError, RuntimeError):
            return _decode(text, codec or "").encode(errors="replace")
    return text


def _decode(text: bytes, codec: str) -> str:
    """Python's error handler takes 90 ns for each bad byte, so it is kept from most of them."""
    if table := _table_of(codec):
        return codecs.charmap_decode(text, "replace", table)[0]
    return (text.translate(_SEVEN_BITS) if codec == "utf_7" else text).decode(codec, "replace")


@cache
def _table_of(codec: str) -> str:
    """Return a single-byte charset's characters, with no gaps. For any other it is empty."""
    table: str = getattr(import_module(f"encodings.{codec}"), "decoding_table", "")
    return table.replace("\ufffe", "\ufffd")
