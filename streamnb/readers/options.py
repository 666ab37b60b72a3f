"""What the user may say about the input, where a file does not say it itself."""

from collections.abc import Mapping
from typing import Literal, get_args

import msgspec

Format = Literal["mail", "mbox", "index", "jsonl", "csv", "fasttext", "text"]
FORMATS: tuple[Format, ...] = get_args(Format)
NAMEABLE_COLUMNS = ("label", "id", "title")
_GROUPS = {"text": "texts", "category": "categories", "number": "numbers"}


class Options(msgspec.Struct, frozen=True):
    """How to read.

    Attributes:
        format: The format of every file. None tells each from its name and its first lines.
        encoding: The encoding of text that has no byte-order mark. Mail names its own.
        header: The column names of a table that has no header row.
        columns: The file's own name for any of NAMEABLE_COLUMNS. Any name may be a dotted path.
        texts: The columns that hold text, in place of `text`.
        categories: The columns that hold categories.
        numbers: The columns that hold numeric features.
        taught: The `named` of the files that the model was taught from. They serve a file that
            has them, in the roles for which the user names none.
        decimal: Their decimal mark. None tells it from each file's numbers.
        labels: The labels that the user gives to every document. Junk and Trash mailboxes inside
            a PATH are then passed over, unless a label names them.
        kept_labels: Labels such as `NA` that are classes, though they look like missing values.
        keys: Give each text with no id a `key`. Only learning and unlearning need one.
    """

    format: Format | None = None
    encoding: str = "utf-8"
    header: tuple[str, ...] = ()
    columns: Mapping[str, str] = {}
    texts: tuple[str, ...] = ()
    categories: tuple[str, ...] = ()
    numbers: tuple[str, ...] = ()
    taught: Mapping[str, tuple[str, ...]] = {}
    decimal: Literal[".", ","] | None = None
    labels: tuple[str, ...] = ()
    kept_labels: tuple[str, ...] = ()
    keys: bool = True

    @property
    def named(self) -> dict[str, tuple[str, ...]]:
        """The columns that the user names, by role, as in `--ROLE-column`."""
        groups = {role: getattr(self, field) for role, field in _GROUPS.items()}
        single = {role: (name,) for role, name in self.columns.items()}
        return {role: names for role, names in (groups | single).items() if names}

    def naming(self, named: Mapping[str, tuple[str, ...]]) -> Options:
        """Return the options with these columns named instead."""
        groups = {field: named.get(role, ()) for role, field in _GROUPS.items()}
        columns = {role: named[role][0] for role in NAMEABLE_COLUMNS if role in named}
        return msgspec.structs.replace(self, columns=columns, **groups)
