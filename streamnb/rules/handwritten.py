"""What handwritten rules add to a score. They fade as their classes learn."""

from collections.abc import Mapping

import numpy as np

from streamnb.arrays.jit import Array
from streamnb.values.handwritten import HandRules


class Handwriting:
    """`sizes` gives N_c for the classes that have learned anything.

    Attributes:
        labels: Those classes and the rules' own, sorted.
        effects: What each rule adds to each label's score when it matches.
    """

    def __init__(
        self, rules: HandRules, sizes: Mapping[str, int], is_trained: bool, multi_label: bool
    ) -> None:
        self._is_trained, self._multi_label = is_trained, multi_label
        named = [*sizes, *(rule.label for rule in rules.rules), *rules.classes]
        spellings = {label.casefold(): label for label in reversed(named)}
        self.labels = sorted(spellings.values())
        self.names = [f"(rule {rule.name or rule.pattern})" for rule in rules.rules]
        self._learned = [self.labels.index(label) for label in sorted(sizes)]
        self.effects = np.zeros((len(rules.rules), len(self.labels)))
        for effects, rule in zip(self.effects, rules.rules, strict=True):
            label = spellings[rule.label.casefold()]
            learned = sizes.get(label, 0) if is_trained else 0
            effects[self.labels.index(label)] = rule.weight / (1 + learned / rules.half_life)

    def scores(self, learned: Array | None, matches: Array) -> Array:
        """Return scores by document and label, from the model's and the rules that match."""
        added: Array = matches @ self.effects
        if not (self._is_trained or self._multi_label):
            return added
        scores = np.where(added != 0, 0.0, -np.inf)
        if self._is_trained:
            assert learned is not None
            if not self._multi_label:
                scores += learned.max(axis=1, keepdims=True)
            scores[:, self._learned] = learned
        result: Array = scores + added
        return result

    def widened(self, terms: Array, best: int) -> Array:
        """Return the model's terms by label, as `scores` counts them.

        A class that only the rules know starts level with the model's `best`.
        """
        wide = np.zeros((len(terms), len(self.labels)))
        if self._is_trained:
            wide += 0 if self._multi_label else terms[:, [best]]
            wide[:, self._learned] = terms
        return wide
