"""What the user may say about the input, where a file does not say it itself."""

from collections.abc import Iterable, Mapping
from typing import Any, Literal, get_args

import msgspec

Format = Literal["mail", "mbox", "index", "jsonl", "csv", "fasttext", "text"]
FORMATS: tuple[Format, ...] = get_args(Format)
Named = Mapping[str, tuple[str, ...]]
"""Columns by role, as in `--ROLE-column`. Any name may be a dotted path."""

SINGLE_ROLES = ("label", "id", "title")
"""These have one column. `text`, `category` and `number` may have several."""


class Options(msgspec.Struct, frozen=True):
    """How to read.

    Attributes:
        format: The format of every file. None tells each from its name and its first lines.
        encoding: The encoding of text that has no byte-order mark. Mail names its own.
        header: The column names of a table that has no header row.
        named: The columns that the user names.
        taught: The `named` of the files that the model was taught from. They serve a file that
            has them, in the roles for which the user names none.
        decimal: The numbers' decimal mark. None tells it from each file's numbers.
        labels: The labels that the user gives to every document. Junk and Trash mailboxes inside
            a PATH are then passed over, unless a label names them.
        kept_labels: Labels such as `NA` that are classes, though they look like missing values.
        keys: Give each text with no id a `key`. Only learning and unlearning need one.
    """

    format: Format | None = None
    encoding: str = "utf-8"
    header: tuple[str, ...] = ()
    named: Named = {}
    taught: Named = {}
    decimal: Literal[".", ","] | None = None
    labels: tuple[str, ...] = ()
    kept_labels: tuple[str, ...] = ()
    keys: bool = True


def named_columns(**given: str | Iterable[object] | None) -> dict[str, tuple[str, ...]]:
    """Return the columns of each role that is given a name, or several."""
    return {role: found for role, names in given.items() if (found := as_names(names))}


def as_names(given: str | Iterable[object] | None) -> tuple[str, ...]:
    if isinstance(given, str):
        return (given,) if given else ()
    return () if given is None else tuple(map(str, given))


def flagged_columns(flags: Any) -> dict[str, tuple[str, ...]]:
    """Return the columns that a command's flags name, or the settings of the same names."""
    return named_columns(
        text=flags.text_column,
        category=listed_names(flags.category_columns),
        number=listed_names(flags.number_columns),
        **{role: getattr(flags, f"{role}_column") for role in SINGLE_ROLES},
    )


def listed_names(given: str | Iterable[str] | None) -> tuple[str, ...]:
    """Return the names in a list, or in a text that parts them with commas."""
    names = given.split(",") if isinstance(given, str) else given or ()
    return tuple(name.strip() for name in names if name.strip())
