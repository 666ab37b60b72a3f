"""A document's terms to explanations."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from streamnb.arrays.jit import Array
from streamnb.values.verdict import Explanation, Verdict

# Without smoothing a term can be infinite, which JSON cannot hold.
_HUGE = 1e6


class Terms(NamedTuple):
    """All that makes up one document's scores, by name and label."""

    names: list[str]
    values: Array


def explain(
    verdict: Verdict, labels: Sequence[str], scores: Array, terms: Terms, most: int
) -> list[Explanation]:
    values = np.nan_to_num(terms.values, posinf=_HUGE, neginf=-_HUGE)
    best, *others = np.argsort(-scores, kind="stable").tolist()
    if verdict.labels is not None:
        chosen = [labels.index(label) for label in verdict.labels] or [best]
        return [
            _explanation(labels[each], None, terms.names, values[:, each], most) for each in chosen
        ]
    differences = values[:, best] - values[:, others[0]]
    return [_explanation(labels[best], labels[others[0]], terms.names, differences, most)]


def _explanation(
    label: str, against: str | None, names: list[str], values: Array, most: int
) -> Explanation:
    order = np.argsort(-np.abs(values), kind="stable")
    order = order[np.abs(values[order]) > 1e-12]
    contributions = [(names[place], float(values[place])) for place in order[:most]]
    if len(order) > most:
        contributions.append(("(other features)", float(values[order[most:]].sum())))
    return Explanation(label, against, float(values.sum()), contributions)
