"""The answer to "what is this document?"."""

from abc import ABCMeta
from collections.abc import Iterator, Mapping, Sequence
from enum import Enum, EnumType
from functools import cached_property
from typing import Any, Literal

import msgspec

from streamnb.values.senders import Listing

Outcome = Literal["sure", "unsure", "untrained"]
USUAL_EXPLAINED = 15


class Explanation(msgspec.Struct, frozen=True):
    """Why a label beat another.

    Attributes:
        against: The next likeliest class; None for a multi-label model's yes against no.
        score: The log-odds of `label` against that.
        contributions: The deciding features, strongest first. They add up to `score`. Names in
            brackets, such as `(prior)` and `(other features)`, are not features.
    """

    label: str
    against: str | None
    score: float
    contributions: list[tuple[str, float]]


class LanguageScore(msgspec.Struct, frozen=True):
    """How likely one class, as a unigram language model, is to produce a text's `words`.

    The logarithm is natural. With no words there is no perplexity.
    """

    log_probability: float
    perplexity: float | None
    words: int


class Verdict(msgspec.Struct, frozen=True, omit_defaults=True, gc=False, eq=False):
    """A classification. `msgspec.json.encode` gives the documented JSON form.

    Attributes:
        id: The document's id, or else where it was read.
        label: The likeliest class; None while untrained.
        outcome: Whether to act on the label.
        probabilities: One per known class. They sum to 1, unless the model is multi-label, or
            only the likeliest few were asked for.
        reason: Why the outcome is not `sure`, unless it is just a close call; or what the
            sender lists had to say.
        metadata: The document's metadata.
        labels: From a multi-label model, every class that is likelier than not.
        explanations: If asked for: one, or one for each of `labels`.
        language: If asked for: each class's score as a language model.
        model: The name of the model that gave it; None for a scratch model.
        listed: The sender list that decided it, in place of the model.
    """

    id: str | None
    label: str | None
    outcome: Outcome
    probabilities: dict[str, float]
    reason: str | None = None
    metadata: Any = None
    labels: list[str] | None = None
    explanations: list[Explanation] | None = None
    language: dict[str, LanguageScore] | None = None
    model: str | None = None
    listed: Listing | None = None

    def __eq__(self, other: object) -> bool:
        """Two models that say the same give equal verdicts, whatever their names."""
        if not isinstance(other, Verdict):
            return NotImplemented
        names = (name for name in self.__struct_fields__ if name != "model")
        return all(getattr(self, name) == getattr(other, name) for name in names)

    __ne__ = object.__ne__  # msgspec's own would ignore `__eq__`.

    @property
    def probability(self) -> float | None:
        """The probability of `label`."""
        return None if self.label is None else self.probabilities[self.label]


class _EnumAndMapping(EnumType, ABCMeta):
    pass


class _Packed(Mapping[str, float], Enum, metaclass=_EnumAndMapping):
    """Stands in a verdict for its probabilities, until they are first read.

    It is an Enum with no members because msgspec encodes any Enum as its `_value_`, and a Mapping
    because `msgspec.structs.asdict` gives it out as it is.
    """

    __slots__ = ("doubles", "labels")

    @cached_property
    def as_dict(self) -> dict[str, float]:
        return _unpacked(self)

    def __getitem__(self, label: str) -> float:
        return self.as_dict[label]

    def __iter__(self) -> Iterator[str]:
        return iter(self.as_dict)

    def __len__(self) -> int:
        return len(self.as_dict)

    def __repr__(self) -> str:
        return repr(self.as_dict)

    def __reduce_ex__(self, _: object) -> tuple[Any, ...]:
        return dict, (self.as_dict,)


def packed_probabilities(labels: Sequence[str], doubles: bytes) -> dict[str, float]:
    """Return what a `Verdict` takes for a dict. Of 77 classes, one would double a text's time."""
    packed: Any = object.__new__(_Packed)
    packed.labels, packed.doubles = labels, doubles
    return packed  # type: ignore[no-any-return]


def _unpacked(packed: Any) -> dict[str, float]:
    return dict(zip(packed.labels, memoryview(packed.doubles).cast("d"), strict=True))


def _probabilities(verdict: Verdict) -> Any:
    if type(held := _SLOT.__get__(verdict)) is _Packed:
        _SLOT.__set__(verdict, held := _unpacked(held))
    return held


_SLOT = vars(Verdict)["probabilities"]
_Packed._value_ = property(_unpacked)
Verdict.probabilities = property(_probabilities)  # type: ignore[assignment]
