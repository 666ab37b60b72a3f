"""Column names, and dotted paths such as `ticket.body` that lead into a column."""

import unicodedata
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import msgspec

from streamnb.values.errors import InvalidDocument
from streamnb.values.fields import native
from streamnb.values.nesting import TooDeep, shallow

ABSENT: Any = object()
"""Where a path leads nowhere. A null is there, and blank."""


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
    while path:
        members = value if type(value) is dict else _members(value, whole)
        if not (step := first_step(tuple(members), path)):
            return ABSENT
        value, path = tuple(members.values())[step[0]], step[1]
    return value


@lru_cache(256)
def _positions(names: tuple[Any, ...]) -> dict[str, list[int]]:
    positions: dict[str, list[int]] = {}
    for position, name in enumerate(names):
        positions.setdefault(fold(str(name)), []).append(position)
    return positions


def _members(value: Any, whole: str) -> Mapping[Any, Any]:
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
