"""A River classifier."""

from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any

from river import base

from streamnb.adapters.classes import Classes
from streamnb.classifier import Classifier
from streamnb.values.document import Document


class StreamNB(base.Classifier):
    """`x` is a text, a raw mail, or a dict.

    In a dict, an int is a count, as `BagOfWords` gives; a float is a measurement; and anything
    else is a category.

    Args:
        preset: By default `text` or `mail`, as the first document suggests.
        settings: Changes to the preset.
        model: The name of a model in Redis. By default the model lives in this object.
    """

    def __init__(
        self,
        preset: str | None = None,
        settings: dict[str, Any] | None = None,
        model: str | None = None,
        redis_url: str | None = None,
    ) -> None:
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
        self.classifier.learn(_document(x), self._classes.name(y))

    def predict_proba_one(self, x: Any, **kwargs: Any) -> dict[Any, float]:
        return self._classes.probabilities(self.classifier.classify(_document(x)).probabilities)


def _document(x: Any) -> Any:
    if not isinstance(x, Mapping):
        return x
    counts, numbers = {}, {}
    for name, value in x.items():
        if isinstance(value, Integral):
            counts[str(name)] = int(value)
        elif isinstance(value, Real):
            numbers[str(name)] = float(value)
        elif value is not None:
            counts[f"{name}={value}"] = 1
    return Document(counts, numbers=numbers or None)
