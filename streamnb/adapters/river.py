"""A River classifier."""

from collections.abc import Mapping
from math import isnan
from numbers import Integral, Real
from typing import Any

from river import base

from streamnb.adapters.classes import Classes
from streamnb.classifier import Classifier
from streamnb.values.document import Document
from streamnb.values.errors import InvalidDocument
from streamnb.values.limits import MAX_FEATURE_BYTES

_MAX_CATEGORY_CHARACTERS = MAX_FEATURE_BYTES // 4


class StreamNB(base.Classifier):
    """`x` is a text, a raw mail, or a dict.

    In a dict, an int is a count, as `BagOfWords` gives; a float is a measurement; and anything
    else is a category. None and NaN are left out.

    Args:
        preset: By default `text` or `mail`, as the first document suggests.
        settings: Changes to the preset.
        model: The name of a model in Redis. By default the model lives in this object.
        on: The key of each dict that holds the text, as in `BagOfWords`. The rest is ignored.
    """

    def __init__(
        self,
        preset: str | None = None,
        settings: dict[str, Any] | None = None,
        model: str | None = None,
        redis_url: str | None = None,
        on: str | None = None,
    ) -> None:
        self.on = on
        self.preset, self.settings, self.model, self.redis_url = preset, settings, model, redis_url
        wanted = {"preset": preset, **(settings or {})}
        self.classifier = (
            Classifier(model, redis_url, **wanted) if model else Classifier.scratch(**wanted)
        )
        self._classes = Classes()

    @property
    def _multiclass(self) -> bool:
        return True

    def learn_one(self, x: Any, y: Any) -> None:
        self.classifier.learn(self._document(x), self._classes.name(y))

    def predict_proba_one(self, x: Any, **kwargs: Any) -> dict[Any, float]:
        verdict = self.classifier.classify(self._document(x))
        return self._classes.probabilities(verdict.probabilities)

    def _document(self, x: Any) -> Any:
        if not isinstance(x, Mapping):
            return x
        return _features_of(x) if self.on is None else x[self.on]


def _features_of(x: Mapping[Any, Any]) -> Document:
    counts, numbers = {}, {}
    for name, value in x.items():
        if isinstance(value, Integral):
            counts[str(name)] = count = int(value)
            if count < 0:
                raise InvalidDocument(
                    f"{name!r} is a negative int, and an int is a count. "
                    "Give a measurement as a float."
                )
        elif isinstance(value, Real):
            if not isnan(value):
                numbers[str(name)] = float(value)
        elif value is not None:
            if len(category := f"{name}={value}") > _MAX_CATEGORY_CHARACTERS:
                raise InvalidDocument(
                    f"{name!r} is too long for a category. To read it as text, pass on={name!r}."
                )
            counts[category] = 1
    return Document(counts, numbers=numbers or None)
