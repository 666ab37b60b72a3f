"""CSV and TSV, as spreadsheets, scripts and corpora write them."""

import math
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from itertools import chain

from streamnb.readers.blocks import Blocks
from streamnb.readers.columns import OBJECT_FIELDS, Columns, Row, members
from streamnb.readers.labels import split_labels
from streamnb.readers.layout import Layout, find_layout
from streamnb.readers.lines import Lines, check_decoded, split_lines
from streamnb.readers.numbers import Numbers
from streamnb.readers.options import Options
from streamnb.readers.problems import Item, problem
from streamnb.readers.records import Record, Records
from streamnb.readers.rows import Rows
from streamnb.values import limits
from streamnb.values.errors import InvalidDocument

_TOTAL = re.compile(r"(?i)(?:(?:grand |sub)?totals?|sum|summe|gesamt|totale|totaal|合計|合计):?")
_BESIDE_AN_ID = ("text", "title", "label", "labels")
_LOOK_AHEAD_BYTES = 8 * 1024 * 1024


def read_table(blocks: Blocks, origin: str, rows: Rows, options: Options) -> Iterator[Item]:
    """Yield a Document for each row that is not empty."""
    layout, lines = _open(split_lines(blocks, options.encoding), options, rows.columns)
    width = len(layout.names)
    header = [name.strip() for name in layout.names]
    columns = rows.columns
    places = {field: place for field, place in layout.places.items() if field not in OBJECT_FIELDS}
    whole_cells = {field: position for field, (position, path) in places.items() if not path}
    numbers_at = members(whole_cells, columns.numbers)
    # Where commas part the cells, a point is as a rule the decimal mark.
    reading = Numbers(options.decimal, "." if layout.delimiter == "," else None)
    label_at = whole_cells.get("label")
    labels_seen: set[str] = set()
    sums: defaultdict[str, float] = defaultdict(float)
    quotes_are_text = layout.delimiter == "\t" and not layout.lines_before

    def is_row(cells: list[str]) -> bool:
        if len(cells) != width or width == 1:
            return False
        label = "" if label_at is None else cells[label_at].strip()
        return label in labels_seen or (quotes_are_text and '"' not in label)

    records: Iterable[Record] = Records(lines, layout.delimiter, quotes_are_text, is_row)
    if numbers_at:
        records = _looking_ahead(iter(records), reading, numbers_at.values(), width)
    for number, cells in records:
        name = f"{origin}:{number}"
        if isinstance(cells, InvalidDocument):
            yield problem(name, cells)
            continue
        cells = [cell.strip() for cell in cells]
        if not any(cells):
            continue
        if len(cells) != width and (len(cells) < width or any(cells[width:])):
            yield problem(name, _wrong_width(len(cells), layout))
            continue
        # Joining files leaves their headers in the middle.
        if cells[1:width] == header[1:] and width > 1 and cells[0].lstrip("\ufeff") == header[0]:
            continue
        if label_at is not None and cells[label_at] and len(labels_seen) < limits.MAX_CLASSES:
            labels_seen.add(cells[label_at])
        try:
            row = _as_in_json(columns.pick(places, cells), columns)
            if columns.numbers:
                row["numbers"] = numbers = reading.read(members(row, columns.numbers))
                if numbers and _is_total(cells, row["text"], numbers, sums):
                    continue
            yield rows.document(row, name)
        except InvalidDocument as error:
            yield problem(name, error)


def _as_in_json(row: Row, columns: Columns) -> Row:
    """A table has no way to leave a field out, or to write a list or an object."""
    if row.get("id") and not (columns.numbers or any(map(row.get, _BESIDE_AN_ID))):
        row["text"] = None
    elif columns.texts or columns.numbers or columns.categories:
        row.setdefault("text", "")
    if (labels := row.get("labels")) is not None:
        row["labels"] = None if row.get("label") and not labels else split_labels(labels)
    if row.get("metadata") == "":
        del row["metadata"]
    return row


def _is_total(
    cells: list[str], text: str | None, numbers: dict[str, float], sums: defaultdict[str, float]
) -> bool:
    """Say if a row adds up those above it. If not, add it to `sums`."""
    first = next(filter(None, cells))
    if text in ("", first) and _TOTAL.fullmatch(first):
        # The cells may have been rounded for display.
        if any(math.isclose(sums[name], total, rel_tol=0.01) for name, total in numbers.items()):
            return True
        if not text:
            raise InvalidDocument("Looks like a row of totals. Remove it, or rename its class.")
    for name, number in numbers.items():
        sums[name] += number
    return False


def _looking_ahead(
    records: Iterator[Record], reading: Numbers, columns: Collection[int], width: int
) -> Iterator[Record]:
    """Hold back a row with a number like `1,234` until a later one shows the decimal mark."""
    held: list[Record] = []
    size = 0
    try:
        for record in records:
            cells = record[1] if isinstance(record[1], list) else []
            is_whole = len(cells) >= width and not any(cells[width:])
            must_wait = (is_whole and reading.preview(cells[at] for at in columns)) or held
            held.append(record)
            size += 200 + sum(50 + len(cell) for cell in cells)
            if reading.is_settled:
                break
            if not must_wait or size > _LOOK_AHEAD_BYTES:
                yield from held
                held, size = [], 0
    except InvalidDocument:
        yield from held
        raise
    yield from chain(held, records)


def _open(lines: Lines, options: Options, columns: Columns) -> tuple[Layout, Lines]:
    """Return the layout, and the lines below the header."""
    read: list[tuple[int, str | None]] = []

    def first_lines() -> Iterator[str]:
        for entry in lines:
            read.append(entry)
            yield entry[1] or ""

    try:
        layout = find_layout(first_lines(), options.header, columns)
    except InvalidDocument:
        # In the wrong encoding, no column name can match.
        for _, line in read[:1]:
            check_decoded(line or "")
        raise
    return layout, chain(read[layout.lines_before :], lines)


def _wrong_width(count: int, layout: Layout) -> str:
    return (
        f"Expected {len(layout.names)} cells, found {count}. "
        f"A text that holds {layout.delimiter!r} or a line break needs quotes around it."
    )
