"""Other libraries' labels, which may be any value, as a model's, which are text."""

from collections.abc import Hashable


class Classes:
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
