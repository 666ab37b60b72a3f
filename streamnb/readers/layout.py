"""Find a table's delimiter and columns from its first lines."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice

import msgspec

from streamnb.readers.columns import UNREAD, Columns, Places, fold, has_content, no_column
from streamnb.readers.records import split_line
from streamnb.values.errors import InvalidDocument

DELIMITERS = "\t,;|"
SAMPLE_LINES = 30
SAMPLE_CHARACTERS = 32 * 1024

_MAX_NAME_CHARACTERS = 100
_LABEL = re.compile(r'"?[\w.+-]{1,40} ?"?')


class Layout(msgspec.Struct, frozen=True):
    """How a table is laid out.

    Attributes:
        names: The name of each column.
        places: Which column holds each field.
        lines_before: How many lines come before the rows: none if there is no header.
    """

    delimiter: str
    names: list[str]
    places: Places
    lines_before: int


def find_layout(lines: Iterator[str], header: Sequence[str], columns: Columns) -> Layout:
    """Return the layout, reading no further than the header, since a pipe may be slow."""
    sample: list[str] = []
    for line in islice(lines, SAMPLE_LINES):
        sample.append(line[:SAMPLE_CHARACTERS])
        if header and line.strip():
            return _with_fields(_given_header(sample[-1], header, columns), columns)
        if layout := header_in_last(sample, columns):
            return _with_fields(layout, columns)
    columns.adopt({})
    filled = [line for line in sample if line.strip()]
    if not columns.named and (delimiter := _label_then_text(filled)):
        return Layout(delimiter, ["label", "text"], {"label": (0, ""), "text": (1, "")}, 0)
    wanted = next((name for field, name in columns.named.items() if has_content([field])), "text")
    raise InvalidDocument(
        f"No column is named {wanted!r}. Name the columns with --text-column, --label-column and "
        "--number-columns or, if there is no header row, `--header label,text`."
    )


def header_in_last(sample: Sequence[str], columns: Columns) -> Layout | None:
    """Return the layout if the last of these lines is a header, and those above are a title."""
    for delimiter in DELIMITERS:
        names = split_line(sample[-1], delimiter)
        if any(len(name) > _MAX_NAME_CHARACTERS for name in names):
            continue
        while names and not names[-1].strip():
            names.pop()
        # Without repeats, which are an error only once the line is known to be the header.
        header = dict.fromkeys(map(fold, names), UNREAD)
        columns.adopt(header)
        fields = columns.locate(tuple(header))
        if not has_content(fields) and not ("id" in fields and len(names) == len(fields)):
            continue
        # A message that just says "text" is no header: it is below a row of its own shape.
        above = split_line(sample[-2], delimiter) if len(sample) > 1 else []
        if len(fields) > 1 or sum(bool(cell.strip()) for cell in above) < len(names):
            # One column has no delimiter, so a comma in it is text.
            chosen = delimiter if delimiter in sample[-1] else "\n"
            return Layout(chosen, names, columns.locate(tuple(names)), len(sample))
    return None


def _given_header(line: str, names: Sequence[str], columns: Columns) -> Layout:
    columns.adopt(dict.fromkeys(names, UNREAD))
    fitting = (d for d in DELIMITERS if len(split_line(line, d)) == len(names))
    present = (d for d in DELIMITERS if d in line)
    delimiter = next(fitting, None) or next(present, ",") if len(names) > 1 else "\n"
    return Layout(delimiter, list(names), columns.locate(tuple(names)), 0)


def _with_fields(layout: Layout, columns: Columns) -> Layout:
    if missing := columns.missing(layout.places):
        raise InvalidDocument(no_column(missing, map(str.strip, layout.names)))
    return layout


def _label_then_text(lines: Sequence[str]) -> str | None:
    """Return the delimiter of a table with no header, whose rows are a label and a text."""
    for delimiter in DELIMITERS:
        rows = [line.partition(delimiter) for line in lines]
        rows = [row for row in rows if row[1] and _LABEL.fullmatch(row[0])]
        labels = [fold(label.strip('"')) for label, _, _ in rows]
        # A header's first cell would not come again further down.
        if (
            len(rows) > len(lines) / 2
            and lines[0].startswith(rows[0][0] + delimiter)
            and (labels[0] in labels[1:] or labels[0] in ("ham", "spam"))
            and any(" " in text.strip() for _, _, text in rows)
        ):
            return delimiter
    return None
