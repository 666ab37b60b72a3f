"""A model's counters, for people and monitors."""

import msgspec

from streamnb.values.class_change import ClassChange, Drift
from streamnb.values.settings import Settings


class ClassStats(msgspec.Struct, frozen=True):
    """N_c and count(c)."""

    documents: int
    tokens: int


class Stats(msgspec.Struct, frozen=True):
    """N, |V| and each class's counters. `settings` is None until the model exists.

    Attributes:
        restricted: Whether scoring uses only the best features.
        rules: How many handwritten rules it has.
        numbers: The names of its numeric features.
        unlisted_until: Up to this time, in microseconds since 1970, some documents are known only
            by their identities, so `taught` does not list them.
        forgotten: How many identities the memory budget had no room for. Learning one of those
            documents again counts it twice.
        class_changes: What `relabel` and `retire` have done, oldest first.
        drifts: The latest moves that the model has made to follow its lessons, oldest first.
        columns: What the column flags were when it was taught, by role, such as `text`.
    """

    documents: int
    vocabulary: int
    classes: dict[str, ClassStats]
    settings: Settings | None
    restricted: bool = False
    rules: int = 0
    numbers: tuple[str, ...] = ()
    unlisted_until: int | None = None
    forgotten: int = 0
    class_changes: tuple[ClassChange, ...] = ()
    drifts: tuple[Drift, ...] = ()
    columns: dict[str, tuple[str, ...]] = {}
