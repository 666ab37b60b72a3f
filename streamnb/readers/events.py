"""Events from the user's own stream, queue or topic, each read as a row of a file would be."""

import codecs
import re
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

import msgpack
import msgspec

from streamnb.readers.columns import OBJECT_FIELDS, TAUGHT, Places, Row, first_step, has_path
from streamnb.readers.labels import LabelCleaner
from streamnb.readers.options import Options
from streamnb.readers.rows import Rows
from streamnb.values.document import Document
from streamnb.values.errors import InvalidDocument
from streamnb.values.nesting import TooDeep, shallow

_decode_json = msgspec.json.Decoder().decode
_MSGPACK_MAPS = frozenset([*range(0x80, 0x90), 0xDE, 0xDF])
_JSON_OBJECT = re.compile(rb'\s*+\{\s*+["}]')
_MOST_LISTED = 10
_MOST_SHAPES = 256

Names = tuple[Any, ...]


def parse_object(data: bytes) -> dict[Any, Any] | None:
    """Return the object that some JSON or MessagePack holds, or None if it holds none.

    Raises InvalidDocument if it is nested too deep.
    """
    value = None
    try:
        if data and data[0] in _MSGPACK_MAPS:
            value = msgpack.unpackb(data, strict_map_key=False)
        elif _JSON_OBJECT.match(data := data.removeprefix(codecs.BOM_UTF8)):
            value = _decode_json(shallow(data))
    except TooDeep, msgpack.StackError:
        raise InvalidDocument(f"The event cannot be read: {TooDeep()}.") from None
    except ValueError, TypeError, msgspec.DecodeError, msgpack.UnpackException:
        return None
    return value if type(value) is dict else None


class Events:
    """Makes Documents of events. Unlike a row, an event must have every column that the user names.

    The model's own columns serve each event as they would a file that held just that one.

    Args:
        only: Read just these fields, and insist on `id`. By default, all that classifying uses.
        on_lacking: Is told of a column of the model's that an event is read without.
    """

    def __init__(
        self,
        options: Options,
        only: tuple[str, ...] = (),
        on_lacking: Callable[[str], None] = lambda name: None,
    ) -> None:
        self._options, self._only, self._on_lacking = options, only, on_lacking
        given = options.named
        self.names_columns = bool(given)
        self._taught = [n for role, own in options.taught.items() if role not in given for n in own]
        self._shapes: dict[tuple[bool, ...], _Shape] = {}
        self._starts = lru_cache(256)(self._starts_of_taught)

    def of_object(self, event: Mapping[Any, Any]) -> Document:
        return self._document(tuple(event), list(event.values()))

    def of_entry(self, fields: list[bytes]) -> Document:
        """Read a stream entry's names and values, in turn."""
        return self._document(tuple(fields[::2]), fields[1::2])

    def _document(self, names: Names, values: list[Any]) -> Document:
        row: Row = {}
        has: tuple[bool, ...] = ()
        if self._taught:
            row = {name: _opened(values[at]) for name, at in self._starts(names).items()}
            has = tuple([has_path(row, path) for path in self._taught])
        if not (shape := self._shapes.get(has)):
            if len(self._shapes) >= _MOST_SHAPES:
                self._shapes.clear()
            shape = self._shapes[has] = _Shape(self._options, self._only, row)
            for name in shape.lacking:
                self._on_lacking(name)
        return shape.document(names, values)

    def _starts_of_taught(self, names: Names) -> dict[str, int]:
        """Return the fields in which the model's columns start, with their positions."""
        texts = _distinct(names)
        steps = (first_step(texts, path) for path in self._taught)
        return {texts[at]: at for at, _ in filter(None, steps)}


class _Shape:
    """Reads the events that have the same of the model's columns as the `first` did."""

    def __init__(self, options: Options, only: tuple[str, ...], first: Row) -> None:
        self._rows = Rows(LabelCleaner(options.kept_labels), options)
        self._columns, self._only = self._rows.columns, only
        self._columns.adopt(first)
        self.lacking = [
            name for field, name in self._columns.unseen.items() if field.startswith(TAUGHT)
        ]
        self._needed = ({"id": "id"} if only else {}) | self._columns.named
        self._locate = lru_cache(256)(self._places)

    def document(self, names: Names, values: list[Any]) -> Document:
        places, nested = self._locate(names)
        for position in nested:  # Once each, however many paths lead into it.
            values[position] = _opened(values[position])
        row = self._columns.pick(places, values)
        for field, name in self._needed.items():
            if field not in row or (field == "id" and row[field] in (None, "", b"")):
                raise InvalidDocument(f"The event has no {name!r}. {_listed(names)}")
        self._tidy(row)
        if row.keys() <= {"id"} and not self._only:
            cure = "If it has another name, give that to --text-column."
            raise InvalidDocument(f"The event has no `text`. {cure} {_listed(names)}")
        return self._rows.from_object(row, None)

    def _tidy(self, row: Row) -> None:
        for field, value in list(row.items()):
            if field in OBJECT_FIELDS:
                # An event's own `features` or `numbers` is most often not meant for us.
                if type(value) is not dict or (field == "features" and "text" in row):
                    del row[field]
            elif type(value) is bytes:
                try:
                    row[field] = value.decode()
                except UnicodeDecodeError:
                    name = self._columns.named.get(field, field)
                    raise InvalidDocument(f"The event's {name!r} is not text in UTF-8.") from None

    def _places(self, names: Names) -> tuple[Places, set[int]]:
        """Return where the fields are, and the positions of the values that should be objects."""
        found = self._columns.locate(_distinct(names))
        places = {field: place for field, place in found.items() if self._reads(field)}
        return places, {
            at for field, (at, path) in places.items() if path or field in OBJECT_FIELDS
        }

    def _reads(self, field: str) -> bool:
        return field in self._only if self._only else field not in ("label", "labels", "metadata")


def _opened(value: Any) -> Any:
    """Return the object that a stream field holds, or else the value as it is."""
    return (parse_object(value) or value) if type(value) is bytes else value


def _distinct(names: Names) -> tuple[str, ...]:
    """A stream entry may repeat a name. The last stands, as it does in most clients."""
    texts = list(map(_name, names))
    last = {name: place for place, name in enumerate(texts)}
    return tuple(name if last[name] == place else "" for place, name in enumerate(texts))


def _name(name: Any) -> str:
    return name.decode(errors="replace") if type(name) is bytes else str(name)


def _listed(names: Names) -> str:
    shown = ", ".join(f"{_name(name):.40}" for name in names[:_MOST_LISTED])
    return f"Its fields are: {shown or 'none'}{' and more' * (len(names) > _MOST_LISTED)}."
