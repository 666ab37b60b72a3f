"""Which column of a table, or member of a JSON object, holds which field of a document."""

import unicodedata
from collections.abc import Mapping, Sequence
from operator import itemgetter
from typing import Any

from streamnb.readers.options import Options
from streamnb.values.errors import InvalidDocument

FIELDS = ("text", "id", "label", "labels", "title", "metadata", "features", "numbers")
NUMBER = "number:"
"""With a name after it, the field of a column that holds a numeric feature."""


def fold(name: str) -> str:
    """Return what two spellings of one column name or label have in common."""
    return unicodedata.normalize("NFKC", name).strip("\ufeff \t\n").casefold().removesuffix(".")


def column_names(options: Options) -> dict[str, str]:
    """Map each column name that means something, folded, to its field."""
    replaced = {*options.columns, *(["labels"] if "label" in options.columns else [])}
    names = {field: field for field in FIELDS if field not in replaced}
    return names | {fold(name): field for field, name in named_columns(options).items()}


def named_columns(options: Options) -> dict[str, str]:
    """Map each field whose column the user named to that name."""
    return {**options.columns, **{NUMBER + name: name for name in options.numbers}}


def number_positions(positions: Mapping[str, int]) -> dict[str, int]:
    """Return the position of each numeric feature's column."""
    return {f.removeprefix(NUMBER): at for f, at in positions.items() if f.startswith(NUMBER)}


def locate(names: Sequence[str], meanings: Mapping[str, str]) -> dict[str, int]:
    """Return the position of each field that is among these column names."""
    positions: dict[str, int] = {}
    for position, name in enumerate(names):
        field = meanings.get(fold(name))
        if field and positions.setdefault(field, position) != position:
            raise InvalidDocument(f"Two columns are named {name.strip()!r}. Rename one.")
    return positions


def picker(positions: Mapping[str, int]) -> "itemgetter[Any]":
    """Return a function from a row, with None appended, to its FIELDS."""
    return itemgetter(*(positions.get(field, -1) for field in FIELDS))
