"""Personal corrections: a few numbers per user, added to the shared model's scores.

A user's hash maps a word to its corrections by label, as JSON. They sit mostly on rare words, so
that a report moves mail like it and little else.
"""

from collections import defaultdict
from collections.abc import Sequence

import msgspec
import numpy as np

from streamnb.arrays.bags import Bags, Words
from streamnb.arrays.counts import DOCUMENTS, Counts
from streamnb.arrays.jit import Array
from streamnb.store.head import Head
from streamnb.store.interface import Source
from streamnb.store.keys import personal_names

UNIT = 10_000
decode_corrections = msgspec.json.Decoder(dict[str, int]).decode


def scope_of(user: str) -> str:
    return user.casefold()


def shares(counts: Counts, rows: Array) -> Array:
    """Return how much of one document's correction each of its words carries: a unit vector."""
    rarity = np.log((counts.overall[DOCUMENTS] + 2) / (counts.totals[rows] + 1)) ** 2
    unit: Array = rarity / max(np.linalg.norm(rarity), 1e-9)
    return unit


def personal_scores(
    source: Source,
    head: Head,
    users: Sequence[str | None],
    words: Words,
    bags: Bags,
    counts: Counts,
) -> Array:
    """Return what each document's user adds to its scores, by document and class."""
    rows = np.split(bags.rows, bags.bounds[1:-1])
    places = defaultdict(list)
    for place, user in enumerate(users):
        if user:
            places[personal_names(scope_of(user))[0]].append(place)
    wanted = {
        name: words.text(np.concatenate([rows[place] for place in own])).to_list()
        for name, own in places.items()
    }
    columns = {label.casefold(): column for column, label in enumerate(head.books.labels)}
    scores = np.zeros((len(users), len(columns)))
    for name, values in source.fetch(head, wanted).items():
        found = iter(values)
        for place in places[name] if any(values) else ():
            for share, value in zip(shares(counts, rows[place]).tolist(), found, strict=False):
                for label, correction in decode_corrections(value).items() if value else ():
                    if label in columns:
                        scores[place, columns[label]] += share * correction / UNIT
    return scores
