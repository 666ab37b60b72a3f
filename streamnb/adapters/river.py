"""A River classifier."""

from collections.abc import Mapping, Sequence
from numbers import Integral, Real
from typing import Any

from river import base

from streamnb.adapters.conversions import Classes, learnable
from streamnb.classifier import Classifier
from streamnb.values.document import Document
from streamnb.values.errors import InvalidDocument
from streamnb.values.fields import native
from streamnb.values.limits import MAX_CATEGORY_CHARACTERS


class StreamNB(base.Classifier):
    """`x` is a text, a raw mail, or a dict.

    In a dict, an int is a count, as `BagOfWords` gives; a float is a measurement; and anything
    else is a category. None and NaN are left out.

    Args:
        preset: By default `text` or `mail`, as the first document suggests.
        settings: Changes to the preset.
        model: The name of a model in Redis. By default the model lives in this object.
        on: The key of each dict that holds the text, or several keys. Beside a text, an int is a
            category, and a value too long for a category is one more text.
    """

    def __init__(
        self,
        preset: str | None = None,
        settings: dict[str, Any] | None = None,
        model: str | None = None,
        redis_url: str | None = None,
        on: str | Sequence[str] | None = None,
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
        self.classifier.learn(learnable(self._document(x)), self._classes.name(y))

    def predict_proba_one(self, x: Any, **kwargs: Any) -> dict[Any, float]:
        verdict = self.classifier.classify(self._document(x))
        return self._classes.probabilities(verdict.probabilities)

    def _document(self, x: Any) -> Any:
        if not isinstance(x, Mapping):
            return x
        if self.on is None:
            return _with_counts(x)
        return _with_texts(x, self.on if isinstance(self.on, list | tuple) else [self.on])


def _with_counts(x: Mapping[Any, Any]) -> Document:
    counts, numbers, categories = _by_kind(x)
    for name, count in counts.items():
        if count < 0:
            raise InvalidDocument(
                f"{name!r} is a negative int, and an int is a count. Give a measurement as a float."
            )
    for name in _too_long(categories):
        raise InvalidDocument(
            f"{name!r} is too long for a category. To read it as text, pass on={name!r}."
        )
    return Document(counts, numbers=numbers or None, categories=categories)


def _with_texts(x: Mapping[Any, Any], on: Sequence[Any]) -> Document:
    if not any(key in x for key in on):
        raise InvalidDocument(f"The dict has no {' or '.join(map(repr, on))}, which `on` names.")
    whole, numbers, categories = _by_kind({key: x[key] for key in x if key not in on})
    texts = {name: categories.pop(name) for name in _too_long(categories)}
    content: Any = ""
    if len(on) == 1 and isinstance(x[on[0]], bytes | Mapping):
        content = x[on[0]]
    else:
        texts |= {str(key): x.get(key) for key in on}
    return Document(content, numbers=numbers or None, texts=texts, categories=categories | whole)


def _by_kind(x: Mapping[Any, Any]) -> tuple[dict[str, Any], dict[str, float], dict[str, Any]]:
    """Return the whole numbers, the other numbers, and the rest as text."""
    whole, numbers, others = {}, {}, {}
    for name, given in x.items():
        value = native(given)
        if isinstance(value, Integral):
            whole[str(name)] = value
        elif isinstance(value, Real):
            numbers[str(name)] = float(value)
        elif value is not None:
            others[str(name)] = str(value)
    return whole, numbers, others


def _too_long(categories: Mapping[str, str]) -> list[str]:
    return [
        name for name, text in categories.items() if len(name + text) >= MAX_CATEGORY_CHARACTERS
    ]
