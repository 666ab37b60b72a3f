"""Runs of characters mean little to a person, so what is shown to one speaks of whole words."""

import numpy as np

from streamnb.classifier.explanations import Terms

GRAM = "gram:"
_LENGTH = 4
_FIRST_HAN, _LAST_HAN = "\u4000", "\u9fff"


def credited_to_words(terms: Terms) -> Terms:
    """Add each gram's term to its word's. Words that have the same gram share it equally.

    A gram stays if its word is no feature, as a stop word is not.
    """
    names = terms.named(np.arange(len(terms.values)))
    grams = {name[len(GRAM) :]: row for row, name in enumerate(names) if name.startswith(GRAM)}
    owners: dict[int, list[int]] = {}
    for row, name in enumerate(names):
        # Only the first words give grams. A later one may have some of theirs, but seldom all.
        if " " not in name and (own := _grams_of(name)) <= grams.keys():
            for gram in own:
                owners.setdefault(grams[gram], []).append(row)
    if not owners:
        return terms
    sources, targets, shares = map(
        np.array,
        zip(
            *((gram, row, 1 / len(rows)) for gram, rows in owners.items() for row in rows),
            strict=True,
        ),
    )
    values = terms.values.copy()
    with np.errstate(invalid="ignore"):
        np.add.at(values, targets, shares[:, None] * terms.values[sources])
    kept = [row for row in range(len(names)) if row not in owners]
    return Terms([names[row] for row in kept], values[kept])


def _grams_of(word: str) -> set[str]:
    """Return what `features.text` writes for a word."""
    if _FIRST_HAN <= word[:1] <= _LAST_HAN:
        return set(word)
    marked = f"<{word}>"
    return {marked[start : start + _LENGTH] for start in range(len(marked) - _LENGTH + 1)}
