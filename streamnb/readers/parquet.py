"""Parquet files, through pyarrow. That is an extra, so it is imported only when one is met."""

import datetime
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from streamnb.readers.blocks import Blocks, Progress, seekable
from streamnb.readers.columns import UNREAD, Columns, Row, no_column
from streamnb.readers.problems import Item, problem
from streamnb.readers.rows import Rows
from streamnb.values.errors import InvalidDocument
from streamnb.values.fields import native

_ROWS_AT_A_TIME = 512
_BUFFER_BYTES = 2**20  # Without one, a column of a whole row group is read at once.


def read_parquet(
    source: str | Blocks, origin: str, rows: Rows, progress: Progress
) -> Iterator[Item]:
    """Yield a Document for each row of a file on disk, by its path, or of any other."""
    try:
        import pyarrow.parquet
    except ImportError:
        raise InvalidDocument(
            "A Parquet file needs the package pyarrow. Install streamnb with its `parquet` extra: "
            "in a checkout, `pip install '.[parquet]'`."
        ) from None
    with seekable(source) as file:  # The index comes last, so a stream will not do.
        try:
            table = pyarrow.parquet.ParquetFile(file, buffer_size=_BUFFER_BYTES, pre_buffer=False)
            progress.done, progress.total = 0, table.metadata.num_rows or 1
            yield from _documents(table, origin, rows, progress)
        except InvalidDocument:
            raise
        except (pyarrow.ArrowException, OSError, ValueError, OverflowError) as error:
            # Its text might quote a row.
            raise InvalidDocument(
                "A Parquet file that is damaged, cut short or encrypted, or has a value that "
                f"cannot be read ({type(error).__name__})."
            ) from None


def _documents(table: Any, origin: str, rows: Rows, progress: Progress) -> Iterator[Item]:
    rows.columns.adopt(dict.fromkeys(table.schema_arrow.names, UNREAD))
    names = _wanted(tuple(table.schema_arrow.names), rows.columns)
    places = rows.columns.locate(names)
    for batch in table.iter_batches(_ROWS_AT_A_TIME, columns=names, use_threads=False):
        columns = [batch.column(name).to_pylist(maps_as_pydicts="lossy") for name in names]
        for values in zip(*columns, strict=True):
            progress.done += 1
            name = f"{origin}#{progress.done}"
            try:
                row: Row = {k: _as_in_json(v) for k, v in rows.columns.pick(places, values).items()}
                yield rows.from_object(row, name)
            except InvalidDocument as error:
                yield problem(name, error)


def _wanted(names: tuple[str, ...], columns: Columns) -> tuple[str, ...]:
    """Return the columns that hold a field. The others, such as images, are never read."""
    places = columns.locate(names)
    missing = columns.missing(places)
    if missing and not (missing == "text" and places.keys() & {"features", "texts", "title"}):
        raise InvalidDocument(
            f"{no_column(missing, names)} Name the columns, with --text-column and the like."
        )
    return tuple(dict.fromkeys(names[position] for position, _ in places.values()))


def _as_in_json(value: Any) -> Any:
    match value:
        case str() | int() | None:
            return value
        case dict():  # A struct has every member in every row.
            return {
                str(k): plain for k, v in value.items() if (plain := _as_in_json(v)) is not None
            }
        case list():
            return list(map(_as_in_json, value))
        case Decimal():
            return int(value) if value == int(value) else float(value)
        case datetime.date() | datetime.time():
            return value.isoformat()
        case bytes():  # Some writers do not mark their strings as such.
            try:
                return value.decode()
            except UnicodeDecodeError:
                raise InvalidDocument("A column holds bytes that are not UTF-8 text.") from None
    return native(value)
