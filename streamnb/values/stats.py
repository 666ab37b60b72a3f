"""A model's counters, for people and monitors."""

import msgspec

from streamnb.values.settings import Settings


class ClassStats(msgspec.Struct, frozen=True):
    """N_c and count(c)."""

    documents: int
    tokens: int


class Stats(msgspec.Struct, frozen=True):
    """N, |V| and each class's counters. `settings` is None until the model exists."""

    documents: int
    vocabulary: int
    classes: dict[str, ClassStats]
    settings: Settings | None
