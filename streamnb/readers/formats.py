"""Unpack a file, and tell its format from its name and its first bytes."""

import csv
import re
from collections.abc import Callable
from itertools import chain
from typing import Literal, NamedTuple

from streamnb.readers.blocks import BLOCK_BYTES, Blocks
from streamnb.readers.columns import Columns
from streamnb.readers.compression import COMPRESSED, Expansion, decompress
from streamnb.readers.fasttext import is_fasttext, starts_as_fasttext
from streamnb.readers.layout import SAMPLE_CHARACTERS, SAMPLE_LINES, header_in_last
from streamnb.readers.lines import NOT_TEXT, decode, is_binary
from streamnb.readers.mail import (
    LOOKS_LIKE_MAIL,
    LOOKS_LIKE_MBOX,
    has_only_returns,
    is_mail,
)
from streamnb.readers.options import Format, Options
from streamnb.readers.records import split_line
from streamnb.readers.refusals import PARQUET, refuse_by_signature
from streamnb.values.errors import InvalidDocument

_COMPRESSION_SUFFIXES = (".gz", ".bz2", ".xz", ".zst", ".zstd", ".lz4")
_SUFFIXES: dict[str, Format] = {
    "eml": "mail",
    "emlx": "mail",
    "jsonl": "jsonl",
    "ndjson": "jsonl",
    "json": "jsonl",
    "csv": "csv",
    "tsv": "csv",
    "tab": "csv",
}
_JSON = re.compile(r'\s*(?:\[\s*)?\{\s*"')
_INDEX_LINE = re.compile(r"\S+[ \t]+(\S*[/\\.]\S*\w) *")
_MAX_COMPRESSIONS = 3
_TAR_HEADER_BYTES = 512


class Contents(NamedTuple):
    """A file's format, and its bytes after any decompression."""

    format: Format | Literal["tar", "zip", "parquet", "empty"]
    blocks: Blocks
    was_compressed: bool


def identify(
    blocks: Blocks,
    path: str,
    options: Options,
    expansion: Expansion,
    is_listed: Callable[[str], bool],
) -> Contents:
    """Read just enough of a file to tell what it is, since a pipe may be slow."""
    head = b""
    compressions = 0
    while True:
        block = next(blocks, b"")
        head += block
        if not head:
            return Contents("empty", blocks, compressions > 0)
        if block and len(head) < _TAR_HEADER_BYTES and b"\n" not in head:
            continue
        # A terminal that has said "end of input" would wait if it were read again.
        whole = chain([head], blocks if block else ())
        if PARQUET.match(head) and not options.format:
            return Contents("parquet", whole, compressions > 0)
        refuse_by_signature(head)
        if method := COMPRESSED.match(head):
            if compressions == _MAX_COMPRESSIONS:
                raise InvalidDocument(f"Compressed over {compressions} times. Unpack it first.")
            blocks = decompress(method.lastgroup, whole, expansion)
            head, compressions = b"", compressions + 1
        elif has_only_returns(head):
            blocks = (each.replace(b"\r", b"\n") for each in whole)
            head = b""
        elif found := (
            _archive_kind(head)
            or _claimed_format(head, path, options)
            or _format_by_content(head, options, is_listed, ended=not block)
        ):
            return Contents(found, whole, compressions > 0)


def format_by_name(path: str) -> Format | None:
    """Return the format that a file's name implies."""
    folder, _, name = path.lower().rpartition("/")
    while name.endswith(_COMPRESSION_SUFFIXES):
        name = name.rpartition(".")[0]
    if name == "index":
        return "index"
    _, dot, suffix = name.rpartition(".")
    if dot and suffix in _SUFFIXES:
        return _SUFFIXES[suffix]
    # One file in a Maildir is one mail, whatever separators its sender put in the body.
    in_maildir = folder.rpartition("/")[2] in ("cur", "new") and name[:1].isdigit()
    return "mail" if in_maildir and suffix not in ("txt", "mbox") else None


def _archive_kind(head: bytes) -> Literal["tar", "zip"] | None:
    """Say which archive these bytes start, if any."""
    if head.startswith((b"PK\3\4", b"PK\5\6")):
        return "zip"
    return "tar" if head[257:263] in (b"ustar\0", b"ustar ") and b"\0" in head[:257] else None


def _claimed_format(head: bytes, path: str, options: Options) -> Format | None:
    """Return the format that the user or the file's name gives, unless its bytes belie that."""
    claimed = options.format or format_by_name(path)
    if claimed is None or is_mail(head):
        return claimed
    text = _text_of(head, options.encoding, ended=False)
    if _is_binary_table(text) if claimed in ("csv", "jsonl") else is_binary(text):
        raise InvalidDocument(NOT_TEXT)
    # People write fastText files with a CSV library, and name them after it.
    is_free = claimed == "csv" and not (options.format or options.header)
    return "fasttext" if is_free and starts_as_fasttext(text) else claimed


def _format_by_content(
    head: bytes, options: Options, is_listed: Callable[[str], bool], ended: bool
) -> Format | None:
    """Return the format of a file that starts so, or None until more of it is needed.

    Args:
        is_listed: Says if a path, as an index would give it, leads to a file.
        ended: The head is all of the file.
    """
    # Mail comes first, so that nothing in its body can make it pass for something else.
    if LOOKS_LIKE_MAIL.match(head):
        return "mail"
    if LOOKS_LIKE_MBOX.match(head):
        return "mbox"
    text = _text_of(head, options.encoding, ended)
    if _JSON.match(text):
        return "jsonl"
    *lines, rest = text.split("\n", SAMPLE_LINES)
    if ended and len(lines) < SAMPLE_LINES:
        lines.append(rest)
    lines = [line[:SAMPLE_CHARACTERS] for line in lines]
    if (options.header or Columns(options).named) and lines:
        if _is_binary_table(text):
            raise InvalidDocument(NOT_TEXT)
        return "csv"
    if not is_binary(text):
        if starts_as_fasttext(text):
            return "fasttext"
        if _has_header(lines, options):
            return "csv"
    if not ended and len(head) < BLOCK_BYTES:
        return None
    if is_binary(text):
        raise InvalidDocument(NOT_TEXT)
    filled = [line for line in lines if line.strip() and not line.startswith("#")]
    if is_fasttext(filled):
        return "fasttext"
    listed = [_INDEX_LINE.fullmatch(line) for line in filled]
    if all(listed) and any(line and is_listed(line[1]) for line in listed):
        return "index"
    return "csv" if _is_regular(filled) else "text"


def _text_of(head: bytes, encoding: str, ended: bool) -> str:
    text = ""
    try:
        for piece in decode(iter([head]), encoding):
            text += piece
    except InvalidDocument:
        # The head may stop in the middle of a character.
        if ended:
            raise
    return text


def _is_binary_table(text: str) -> bool:
    # A fixed-width export may pad its rows with NULs.
    first, _, rest = text.partition("\n")
    return is_binary(first) or is_binary(first + rest[:1024].replace("\0", ""))


def _has_header(lines: list[str], options: Options) -> bool:
    columns = Columns(options)
    for count, line in enumerate(lines[:-1], 1):
        # Most lines are prose, and this is far cheaper than parsing them.
        is_usual = "text" in line.lower() or line.strip(' "').lower() in ("id", "id,label")
        if not (is_usual or (count == 1 and options.taught)):
            continue
        layout = header_in_last(lines[:count], columns)
        # A text may well start with a line such as "Message".
        if layout and (len(layout.places) > 1 or (count == 1 and (is_usual or layout.names[1:]))):
            return any(lines[count:])
    return False


def _is_regular(lines: list[str]) -> bool:
    """Say if lines are too regular to be prose. Read as one text, a table would be misread."""
    if len(lines) < 2:
        return False
    if all("\t" in line.strip() for line in lines) or _is_tabbed_sheet(lines):
        return True
    return len(lines) > 2 and any(
        f"{delimiter} " not in lines[0]
        and len(widths := {len(split_line(line, delimiter)) for line in lines}) == 1
        and widths != {1}
        for delimiter in ",;"
        if delimiter in lines[0].rstrip(",; ")
    )


def _is_tabbed_sheet(lines: list[str]) -> bool:
    """Spreadsheets pad a title to the table's width, and quote a cell that has line breaks."""
    if "\t" not in lines[0]:
        return False
    rows = list(csv.reader(lines, delimiter="\t"))
    # The sample may end inside the last row.
    is_even = len({len(row) for row in rows[:-1]}) == 1
    return is_even and sum(sum(map(bool, row)) > 1 for row in rows) > 2
