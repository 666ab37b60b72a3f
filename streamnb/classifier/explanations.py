"""The terms of a document's scores, and the few that decided its verdict."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from streamnb.arrays import strings
from streamnb.arrays.bags import Words
from streamnb.arrays.jit import Array
from streamnb.values.verdict import Explanation, Verdict

# Without smoothing a term can be infinite, which JSON cannot hold.
_HUGE = 1e6
_NO_WORDS = Words(np.empty(0, np.uint64), strings.from_list([]), np.empty(0, np.int32))


class Terms(NamedTuple):
    """All that makes up one document's scores: a row by label for each word, then for each name."""

    names: list[str]
    values: Array
    words: Words = _NO_WORDS

    def named(self, rows: Array) -> list[str]:
        """Return some rows' names. Decoding every word would take longer than scoring them."""
        words = len(self.words.hashes)
        texts = iter(self.words.text(rows[rows < words]).to_list())
        return [
            next(texts).decode(errors="backslashreplace")
            if row < words
            else self.names[row - words]
            for row in rows.tolist()
        ]


def explain(
    verdict: Verdict, labels: Sequence[str], scores: Array, terms: Terms, most: int
) -> list[Explanation]:
    values = terms.values
    if not np.isfinite(values).all():
        values = np.nan_to_num(values, posinf=_HUGE, neginf=-_HUGE)
    best, *others = (-scores).argsort(kind="stable").tolist()
    if verdict.labels is not None:
        chosen = [labels.index(label) for label in verdict.labels] or [best]
        return [_explanation(labels[each], None, terms, values[:, each], most) for each in chosen]
    differences = values[:, best] - values[:, others[0]]
    return [_explanation(labels[best], labels[others[0]], terms, differences, most)]


def _explanation(
    label: str, against: str | None, terms: Terms, values: Array, most: int
) -> Explanation:
    sizes = abs(values)
    order = (-sizes).argsort(kind="stable")[: np.count_nonzero(sizes > 1e-12)]
    contributions = list(zip(terms.named(order[:most]), values[order[:most]].tolist(), strict=True))
    if len(order) > most:
        contributions.append(("(other features)", float(values[order[most:]].sum())))
    return Explanation(label, against, float(values.sum()), contributions)
