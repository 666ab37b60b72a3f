"""Personal corrections: a few numbers per user, added to the shared model's scores.

A user's hash maps a word to its corrections by label, as JSON. They sit mostly on rare words, so
that a report moves mail like it and little else.
"""

import zlib
from collections import defaultdict
from itertools import compress

import msgspec
import numpy as np

from streamnb.arrays import strings
from streamnb.arrays.bags import Bags, Words
from streamnb.arrays.counts import DOCUMENTS, Counts
from streamnb.arrays.jit import Array
from streamnb.classifier.batch import Batch
from streamnb.rules.sums import sum_words
from streamnb.store.interface import ReadOnlyStore
from streamnb.store.keys import personal_names
from streamnb.store.state import ModelState

UNIT = 10_000
_USER_BUCKETS = 512
# A reported copy has these and a scanned one may not. They are also alike in all of a user's mail.
_ABOUT_DELIVERY = strings.from_list(
    b"received: delivered-to: x-original-to: return-path: to: order:".split()
)
decode_corrections = msgspec.json.Decoder(dict[str, int]).decode


def bucket_of(user: str) -> int:
    """Return a small number for a user. Most never report, and an unused one spares a read."""
    return zlib.crc32(user.encode()) % _USER_BUCKETS


def may_have_corrections(state: ModelState, user: str) -> bool:
    return bucket_of(user) in state.user_buckets


def shares(counts: Counts, words: Words, bags: Bags) -> Array:
    """Return how much of its document's correction each entry of the bags carries.

    A document's shares make a unit vector.
    """
    rarity = np.log((counts.overall[DOCUMENTS] + 2) / (counts.totals + 1)) ** 2
    rarity[words.text().start_with(_ABOUT_DELIVERY)] = 0
    norms = np.sqrt(
        sum_words(bags._replace(counts=np.ones_like(bags.counts)), rarity[:, None] ** 2)
    )
    unit: Array = rarity[bags.rows] / np.maximum(norms[:, 0], 1e-9).repeat(np.diff(bags.bounds))
    return unit


def personal_scores(source: ReadOnlyStore, batch: Batch) -> Array | None:
    """Return what each document's user adds to its scores, by document and class, if anything."""
    state, users, places = batch.state, batch.documents.users, defaultdict(list)
    for place, user in enumerate(users):
        if user and may_have_corrections(state, user):
            places[personal_names(user)[0]].append(place)
    if not places:
        return None
    words, bags = batch.words, batch.bags
    bounds, owners = bags.bounds.tolist(), np.repeat(np.arange(len(users)), np.diff(bags.bounds))
    asked = {}
    for name, own in places.items():
        entries = np.concatenate([np.arange(bounds[place], bounds[place + 1]) for place in own])
        asked[name] = entries, *np.unique(bags.rows[entries], return_inverse=True)
    wanted = {name: words.text(rows).to_list() for name, (_, rows, _) in asked.items()}
    columns = {label.casefold(): column for column, label in enumerate(state.labels)}
    scores, carried = np.zeros((len(users), len(columns))), shares(batch.counts, words, bags)
    for name, values in source.fetch(state, wanted).items():
        entries, _, which = asked[name]
        for column, corrections in _by_column(values, columns).items():
            terms = carried[entries] * corrections[which] / UNIT
            scores[:, column] += np.bincount(owners[entries], terms, len(users))
    return scores


def _by_column(values: list[bytes | None], columns: dict[str, int]) -> dict[int, Array]:
    """Return some words' stored corrections, for each class that has any."""
    found: dict[int, Array] = defaultdict(lambda: np.zeros(len(values)))
    for place, value in compress(enumerate(values), values):
        for label, correction in decode_corrections(value or b"").items():
            if label in columns:
                found[columns[label]][place] = correction
    return found
