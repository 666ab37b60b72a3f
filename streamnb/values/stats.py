"""A model's counters, for people and monitors."""

import msgspec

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
    """

    documents: int
    vocabulary: int
    classes: dict[str, ClassStats]
    settings: Settings | None
    restricted: bool = False
    rules: int = 0
    numbers: tuple[str, ...] = ()
