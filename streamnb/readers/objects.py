"""Rows that a program already holds, as dicts or in a DataFrame. It imports no such library."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from streamnb.readers.columns import UNREAD, Row, fold, no_column
from streamnb.readers.labels import LabelCleaner
from streamnb.readers.options import Named, Options, as_names, named_columns
from streamnb.readers.problems import Item
from streamnb.readers.rows import Rows
from streamnb.values.document import Document
from streamnb.values.errors import InvalidDocument
from streamnb.values.fields import native

Names = str | Sequence[str]


def read_rows(
    rows: Any,
    *,
    text: Names = (),
    categories: Names = (),
    numbers: Names = (),
    title: str | None = None,
    id: str | None = None,
    label: str | None = None,
    keep_labels: Names = (),
) -> Iterator[Document]:
    """Yield a Document for each row of a DataFrame, or for each dict, as a file's would be read.

    The keywords take what the flags `--text-column` and so on take: names or dotted paths.
    """
    named = named_columns(
        text=text, category=categories, number=numbers, title=title, id=id, label=label
    )
    yield from _documents(rows, Options(named=named, kept_labels=as_names(keep_labels)))


def is_frame(value: Any) -> bool:
    """Say if this is a DataFrame, such as pandas' or Polars'. Iterating one gives no rows."""
    return hasattr(value, "columns") and hasattr(value, "shape")


def documents_of(inputs: Any, taught: Named | None = None) -> Iterable[Any]:
    """Return the documents that a caller passed as several: in a DataFrame, or as they are.

    `taught` has the model's own columns, as in `Options`.
    """
    if isinstance(inputs, str | bytes | Mapping | Document):
        raise InvalidDocument("A method named `*_many` takes a list of several, not a single item.")
    if not is_frame(inputs):
        return inputs  # type: ignore[no-any-return]
    names = [fold(str(name)) for name in inputs.columns]
    if len(names) == 1 and names != ["id"]:
        return values_of(inputs)
    return list(_documents(inputs, Options(taught=taught or {})))


def values_of(column: Any) -> Iterable[Any]:
    """Return the labels or ids that a caller passed, which may be a DataFrame's only column."""
    if not is_frame(column):
        return column  # type: ignore[no-any-return]
    if len(column.columns) != 1:
        raise InvalidDocument(f"Expected one column, not {len(column.columns)}.")
    return [value for _, (value,) in _named_values(column)]


def _documents(rows: Any, options: Options) -> Iterator[Document]:
    maker = Rows(LabelCleaner(options.kept_labels), options)
    if is_frame(rows):
        maker.columns.adopt(dict.fromkeys(rows.columns, UNREAD))
        _check_columns(rows, maker)
    for item in maker.once_text_is_seen(_items(_named_values(rows), maker)):
        if isinstance(item, InvalidDocument):
            raise item
        yield item


def _check_columns(frame: Any, maker: Rows) -> None:
    places = maker.columns.locate(tuple(frame.columns))
    if missing := maker.columns.missing(places):
        raise InvalidDocument(
            f"{no_column(missing, frame.columns)} "
            "Name the columns, as in read_rows(frame, text=['subject', 'body'])."
        )


def _named_values(rows: Any) -> Iterator[tuple[tuple[Any, ...], Sequence[Any]]]:
    if is_frame(rows):
        names = tuple(rows.columns)
        is_pandas = hasattr(rows, "itertuples")
        for values in rows.itertuples(index=False, name=None) if is_pandas else rows.iter_rows():
            yield names, values
        return
    for row in rows:
        if not isinstance(row, Mapping):
            raise InvalidDocument("read_rows takes a DataFrame, or a list of dicts.")
        yield tuple(row), tuple(row.values())


def _items(rows: Iterable[tuple[tuple[Any, ...], Sequence[Any]]], maker: Rows) -> Iterator[Item]:
    columns = maker.columns
    for index, (names, values) in enumerate(rows):
        try:
            row = _plain(columns.pick(columns.locate(names), values))
            yield maker.from_object(row, None)
        except InvalidDocument as error:
            yield InvalidDocument(f"The row at index {index}: {error}")


def _plain(row: Row) -> Row:
    plain = {field: native(value) for field, value in row.items()}
    if isinstance(labels := plain.get("labels", plain.get("label")), tuple | set):
        plain["labels" if "labels" in plain else "label"] = list(labels)
    # pandas reads a blank cell as NaN, where a file's reader finds an empty text.
    if plain.get("text", "") is None and plain.get("features") is None:
        plain["text"] = ""
    return plain
