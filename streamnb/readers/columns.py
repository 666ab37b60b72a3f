"""Which column, JSON member or dotted path such as `ticket.body` holds which field."""

import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any

import msgspec

from streamnb.readers.options import SINGLE_ROLES, Named, Options
from streamnb.values.errors import InvalidDocument
from streamnb.values.fields import native
from streamnb.values.nesting import TooDeep, shallow

Places = dict[str, tuple[int, str]]
"""By field, the position of its column, and the path to follow inside that."""
Row = dict[str, Any]
"""The values of the fields that a row has. One of a group's is under `GROUP:NAME`."""

_FIELDS = ("text", "id", "label", "labels", "title", "metadata")
OBJECT_FIELDS = ("features", "numbers", "texts", "categories")
"""Those that hold an object, which a table's cell does not."""
TAUGHT = "taught:"
"""Starts the key in `Columns.unseen` of a column that only the model names."""
ABSENT: Any = object()
"""Where a path leads nowhere. A null is there, and blank."""
UNREAD: Any = object()
"""Stands for a cell below a header, in which any path may lead somewhere."""


class Columns:
    """Finds fields in the rows of one source. It needs no row but the one at hand.

    Attributes:
        named: By field, the name or path that the user gave for it.
        texts, numbers, categories: The same, for the fields of that group alone.
        unseen: The same, for the fields that no row so far has had.
        text_names: The names of the text columns, be they one or several.
    """

    def __init__(self, options: Options) -> None:
        self._options = options
        self._use(options.named)

    def adopt(self, row: Mapping[Any, Any], is_sparse: bool = False) -> None:
        """Add the model's own columns, given a source's first row, whose cells may be UNREAD.

        A source that lacks the model's text column is of another shape, and is read as usual.

        Args:
            is_sparse: Later rows may have columns that this one lacks.
        """
        given, taught = self._options.named, self._options.taught
        if not taught:
            return
        taken = {fold(name) for names in given.values() for name in names}
        wanted = {
            role: tuple(name for name in names if fold(name) not in taken)
            for role, names in taught.items()
            if role not in given
        }
        found = {
            role: tuple(n for n in names if has_path(row, n)) for role, names in wanted.items()
        }
        if "text" in wanted and not found["text"]:
            wanted = found = {}
        if is_sparse and any(found.values()):
            found = {r: names for r, names in wanted.items() if found[r] or not has_path(row, r)}
        self._use({role: names for role, names in found.items() if names} | dict(given))
        for role in ("text", "title", "category", "number"):
            lacking = (name for name in wanted.get(role, ()) if name not in found.get(role, ()))
            self.unseen |= {TAUGHT + name: name for name in lacking}

    def _use(self, named: Named) -> None:
        texts = _group("texts", named.get("text", ()))
        # One text column is the plain text, so naming it changes no document's identity.
        self.texts = texts if len(texts) > 1 else {}
        self.numbers = _group("numbers", named.get("number", ()))
        self.categories = _group("categories", named.get("category", ()))
        text = {"text": named["text"][0]} if len(texts) == 1 else texts
        single = {role: named[role][0] for role in SINGLE_ROLES if role in named}
        self.named = {**text, **single, **self.numbers, **self.categories}
        self.unseen = dict(self.named)
        if self.categories and not text:  # Most likely there is a text, under another name.
            self.unseen["text"] = "text"
        self._text, self.text_names = text, list(text.values())
        taken = {*self.named, *map(fold, self.named.values())}
        taken |= {"text", "texts"} if text else set()
        taken |= {"labels"} if "label" in self.named else set()
        usual = {field: field for field in _FIELDS + OBJECT_FIELDS if field not in taken}
        self._paths = usual | self.named
        self.locate = lru_cache(256)(self._locate)

    @property
    def lacks_text(self) -> bool:
        """Whether the user named text columns, and no row so far has had any of them."""
        return bool(self._text) and self._text.keys() <= self.unseen.keys()

    def missing(self, places: Places) -> str | None:
        """Return a column that a table with these places lacks, and must have."""
        usual = None if "id" in places or has_content(places) else "text"
        return next((name for field, name in self.named.items() if field not in places), usual)

    def pick(self, places: Places, values: Sequence[Any]) -> Row:
        """Return the fields of a row whose names `locate` gave these places."""
        row = {}
        for field, (position, path) in places.items():
            if not path:
                row[field] = values[position]
            elif (value := follow(values[position], path, self._paths[field])) is not ABSENT:
                row[field] = value
        if self.unseen:
            self.unseen = {field: name for field, name in self.unseen.items() if field not in row}
        return row

    def _locate(self, names: tuple[Any, ...]) -> Places:
        steps = ((field, first_step(names, path)) for field, path in self._paths.items())
        return {field: step for field, step in steps if step}


def members(row: Row, group: dict[str, str]) -> dict[str, Any]:
    """Return a row's values for one of the groups of `Columns`, by name."""
    return {name: row[field] for field, name in group.items() if field in row}


def no_column(name: str, found: Iterable[Any]) -> str:
    return f"No column is named {name!r}, only: {', '.join(map(str, found))}."


def has_content(fields: Iterable[str]) -> bool:
    return any(field == "text" or ":" in field for field in fields)


def fold(name: str) -> str:
    """Return what two spellings of one column name or label have in common."""
    return unicodedata.normalize("NFKC", name).strip("\ufeff \t\n").casefold().removesuffix(".")


@lru_cache(1024)
def first_step(names: tuple[Any, ...], path: str) -> tuple[int, str] | None:
    """Return the position of the name that a path starts with, and the rest of the path.

    The longest name wins, so one that has a dot of its own is found.
    """
    positions = _positions(names)
    head = whole = fold(path)
    while head:
        if found := positions.get(head):
            if len(found) > 1:
                name = str(names[found[1]]).strip()
                raise InvalidDocument(f"Two columns are named {name!r}. Rename one.")
            return found[0], whole[len(head) + 1 :]
        head = head.rpartition(".")[0]
    return None


def follow(value: Any, path: str, whole: str) -> Any:
    """Return what is at a path in an object, or in its JSON. Errors name the `whole` path."""
    while path and value is not UNREAD:
        inner = value if type(value) is dict else _as_object(value, whole)
        if not (step := first_step(tuple(inner), path)):
            return ABSENT
        value, path = tuple(inner.values())[step[0]], step[1]
    return value


def has_path(row: Mapping[Any, Any], path: str) -> bool:
    try:
        return follow(row, path, path) is not ABSENT
    except InvalidDocument:
        return False


@lru_cache(256)
def _positions(names: tuple[Any, ...]) -> dict[str, list[int]]:
    positions: dict[str, list[int]] = {}
    for position, name in enumerate(names):
        positions.setdefault(fold(str(name)), []).append(position)
    return positions


def _as_object(value: Any, whole: str) -> Mapping[Any, Any]:
    if isinstance(value, str | bytes):
        try:
            value = msgspec.json.decode(shallow(value)) if value.strip() else None
        except TooDeep as error:
            raise InvalidDocument(f"{whole!r} leads into unusable JSON: {error}.") from None
        except msgspec.DecodeError, UnicodeError:
            raise InvalidDocument(f"{whole!r} leads into text that is not valid JSON.") from None
    if isinstance(value, Mapping):
        return value
    if native(value) is not None:
        raise InvalidDocument(f"{whole!r} leads into a value that is not an object.")
    return {}


def _group(group: str, names: Sequence[str]) -> dict[str, str]:
    return {f"{group}:{fold(name)}": name for name in names}
