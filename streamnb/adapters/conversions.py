"""Other libraries' documents and labels, as a Classifier takes them."""

from collections.abc import Hashable
from typing import Any

from streamnb.classifier.inputs import document_of
from streamnb.values.document import Document


def learnable(item: Any) -> Document:
    """Return a document as it is, but a blank one as one that has no features.

    Other libraries count an empty text towards its class, where a Classifier refuses it.
    """
    document = document_of(item)
    return Document({}) if document.is_blank else document


class Classes:
    """Other libraries' labels may be any value, where a model's are text."""

    def __init__(self) -> None:
        self._names: dict[Hashable, str] = {}
        self._labels: dict[str, Hashable] = {}

    def name(self, label: Hashable) -> str:
        """Return the model's name for a label. `a` and `A` stay two classes."""
        if label not in self._names:
            name = str(label).strip()
            while not name or name.casefold() in self._labels:
                name += "'"
            self._names[label], self._labels[name.casefold()] = name, label
        return self._names[label]

    def probabilities(self, by_name: dict[str, float]) -> dict[Hashable, float]:
        """Return a verdict's probabilities by label. A class learned elsewhere keeps its name."""
        return {self._labels.get(name.casefold(), name): each for name, each in by_name.items()}
