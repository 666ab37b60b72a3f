"""Personal corrections: a few numbers per user, added to the shared model's scores.

A user's hash maps a word to its corrections by label, as JSON. They sit mostly on rare words, so
that a report moves mail like it and little else.
"""

import zlib
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise

import msgspec
import numpy as np

from streamnb.arrays.bags import Bags, Words
from streamnb.arrays.counts import DOCUMENTS, Counts
from streamnb.arrays.jit import Array
from streamnb.store.head import Head
from streamnb.store.interface import Source
from streamnb.store.keys import personal_names

UNIT = 10_000
_MARKS = 512
# A reported copy has these and a scanned one may not. They are also alike in all of a user's mail.
_ABOUT_DELIVERY = (
    b"received:",
    b"delivered-to:",
    b"x-original-to:",
    b"return-path:",
    b"to:",
    b"order:",
)
decode_corrections = msgspec.json.Decoder(dict[str, int]).decode


def scope_of(user: str) -> str:
    return user.casefold()


def mark_of(scope: str) -> int:
    """Return a small number for a user. Most users never report, and their marks spare a read."""
    return zlib.crc32(scope.encode()) % _MARKS


def shares(counts: Counts, rows: Array, texts: Sequence[bytes]) -> Array:
    """Return how much of one document's correction each of its words carries: a unit vector."""
    rarity = np.log((counts.overall[DOCUMENTS] + 2) / (counts.totals[rows] + 1)) ** 2
    rarity *= [not text.startswith(_ABOUT_DELIVERY) for text in texts]
    unit: Array = rarity / max(np.linalg.norm(rarity), 1e-9)
    return unit


def personal_scores(
    source: Source,
    head: Head,
    users: Sequence[str | None],
    words: Words,
    bags: Bags,
    counts: Counts,
) -> Array | None:
    """Return what each document's user adds to its scores, by document and class, if anything."""
    places = defaultdict(list)
    for place, user in enumerate(users):
        if user and mark_of(scope_of(user)) in head.books.user_marks:
            places[personal_names(scope_of(user))[0]].append(place)
    if not places:
        return None
    rows = [bags.rows[first:stop] for first, stop in pairwise(bags.bounds.tolist())]
    texts = {place: words.text(rows[place]).to_list() for own in places.values() for place in own}
    wanted = {
        name: [text for place in own for text in texts[place]] for name, own in places.items()
    }
    columns = {label.casefold(): column for column, label in enumerate(head.books.labels)}
    scores = np.zeros((len(users), len(columns)))
    for name, values in source.fetch(head, wanted).items():
        found = iter(values)
        for place in places[name] if any(values) else ():
            own_shares = shares(counts, rows[place], texts[place]).tolist()
            for share, value in zip(own_shares, found, strict=False):
                for label, correction in decode_corrections(value).items() if value else ():
                    if label in columns:
                        scores[place, columns[label]] += share * correction / UNIT
    return scores
