"""Events from the user's own stream, queue or topic, each read as a row of a file would be."""

import codecs
import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import msgpack
import msgspec

from streamnb.readers.columns import OBJECT_FIELDS, Places, Row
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
    """Makes Documents of events. Unlike a row, an event must have every column that is named.

    Args:
        only: Read just these fields, such as `id` and `label`. By default, all that classifying
            uses.
    """

    def __init__(self, options: Options, only: tuple[str, ...] = ()) -> None:
        self._rows = Rows(LabelCleaner(options.kept_labels), options)
        self._columns, self._only = self._rows.columns, only
        self._locate = lru_cache(256)(self._places)

    @property
    def names_columns(self) -> bool:
        return bool(self._columns.named)

    def of_object(self, event: Mapping[Any, Any]) -> Document:
        return self._document(tuple(event), list(event.values()))

    def of_entry(self, fields: list[bytes]) -> Document:
        """Read a stream entry's names and values, in turn."""
        return self._document(tuple(fields[::2]), fields[1::2])

    def _document(self, names: Names, values: list[Any]) -> Document:
        places, nested = self._locate(names)
        for position in nested:  # Once each, however many paths lead into it.
            if type(values[position]) is bytes:
                values[position] = parse_object(values[position]) or values[position]
        row = self._columns.pick(places, values)
        for field, name in self._columns.named.items():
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
        texts = list(map(_name, names))
        # A stream entry may repeat a name. The last stands, as it does in most clients.
        last = {name: place for place, name in enumerate(texts)}
        found = self._columns.locate(tuple(n * (last[n] == at) for at, n in enumerate(texts)))
        places = {field: place for field, place in found.items() if self._reads(field)}
        return places, {
            at for field, (at, path) in places.items() if path or field in OBJECT_FIELDS
        }

    def _reads(self, field: str) -> bool:
        return field in self._only if self._only else field not in ("label", "labels", "metadata")


def _name(name: Any) -> str:
    return name.decode(errors="replace") if type(name) is bytes else str(name)


def _listed(names: Names) -> str:
    shown = ", ".join(f"{_name(name):.40}" for name in names[:_MOST_LISTED])
    return f"Its fields are: {shown or 'none'}{' and more' * (len(names) > _MOST_LISTED)}."
