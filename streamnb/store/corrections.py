"""A word's corrections as Redis holds them: one value for all classes.

A document corrects many classes at once, so a hash for each class would take several times the
writes and the memory. The value has an int64 for each class that has a correction:
(correction << 16 | CORRECTIONS + low) ^ high << 48, where high, low = divmod(class id, 64,512).
Ids are never used twice. A dropped class's corrections are passed over, and go when their word is
next written.
"""

from collections.abc import Sequence

import numpy as np

from streamnb.arrays import strings
from streamnb.arrays.jit import Array, kernel
from streamnb.arrays.machine import PADDING
from streamnb.arrays.sparse import Rows, cell_at, places
from streamnb.arrays.strings import Strings
from streamnb.store.keys import CORRECTIONS
from streamnb.values.errors import IncompatibleFormat

_LOW_IDS = (1 << 16) - CORRECTIONS


def pack_corrections(corrections: Rows, rows: Array, class_ids: Sequence[int]) -> Strings:
    """Return the value for each of some rows. It may be empty."""
    cells = np.empty(len(corrections.cells) + PADDING, "<i8")
    bounds = np.zeros(len(rows) + 1, np.int64)
    high, low = np.divmod(np.array(class_ids, np.int64), _LOW_IDS)
    _pack(corrections, rows, high << 48 | CORRECTIONS + low, cells, bounds)
    return Strings(cells.view(np.uint8)[: bounds[-1] + PADDING], bounds)


def unpack_corrections(
    values: Sequence[bytes | None], class_ids: tuple[int, ...]
) -> tuple[Array, Array]:
    """Return the values' corrections as `table` cells, after the place of each one's value."""
    packed = strings.from_list([value or b"" for value in values])
    cells = packed.data[: packed.bounds[-1] // 8 * 8].view("<i8")
    low = (cells & 0xFFFF) - CORRECTIONS
    if (packed.bounds % 8).any() or (low < 0).any():
        raise IncompatibleFormat("The model's corrections are damaged. Import a backup of it.")
    plain = cells << 16 >> 16
    ids = ((cells ^ plain) >> 48) * _LOW_IDS + low
    known = np.array((*class_ids, -1))  # Ids rise with the columns.
    columns = known[:-1].searchsorted(ids)
    owners = np.arange(len(values)).repeat(packed.lengths() // 8)
    is_known = known[columns] == ids
    return owners[is_known], (plain - low + columns)[is_known]


@kernel
def _pack(corrections: Rows, rows: Array, ids: Array, cells: Array, bounds: Array) -> None:
    size = 0
    for index in range(len(rows)):
        for place in places(corrections, rows[index]):
            label, correction = cell_at(corrections, place)
            cells[size] = correction << 16 ^ ids[label]
            size += correction != 0
        bounds[index + 1] = 8 * size
