"""Personal corrections: a few numbers per user, added to the shared model's scores.

A user's hash maps a word to its corrections by label, as JSON.
"""

import secrets
import zlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import compress

import msgspec
import numpy as np
from msgspec.structs import replace

from streamnb.arrays import strings
from streamnb.arrays.bags import Words
from streamnb.arrays.jit import Array
from streamnb.classifier.shares import Shares, shares_of
from streamnb.features.workspace import Workspace
from streamnb.store.interface import ReadOnlyStore, View
from streamnb.store.keys import personal_names
from streamnb.store.state import ModelState
from streamnb.store.table import WordTable
from streamnb.values.errors import StreamnbError

_USER_BUCKETS, _LISTED_REPORTS = 512, 16
_LOAD_STEP = 2000  # Words. A server's other mail waits about 2 ms for that.
_MOST_COPIED = 500_000  # Words of all users, which take up to 40 MB.
_WORDS_PER_USER = 20  # What it costs just to keep track of one.
decode_corrections = msgspec.json.Decoder(dict[str, int]).decode


def with_report_by(state: ModelState, user: str) -> ModelState:
    """Return the state for a commit that changes a user's corrections."""
    bucket = _bucket_of(user)
    return replace(
        state,
        user_buckets=tuple(sorted({*state.user_buckets, bucket})),
        latest_reports=(*state.latest_reports, (bucket, secrets.token_hex(4)))[-_LISTED_REPORTS:],
    )


def _bucket_of(user: str) -> int:
    """Return a small number for a user. Most never report, and an unused one spares a read."""
    return zlib.crc32(user.encode()) % _USER_BUCKETS


@dataclass(slots=True)
class _Copy:
    """One user's corrections, as far as they are loaded.

    Each word that is wanted of them meanwhile pays for loading one. So a user who seldom gets mail
    costs little, and a busy one soon costs no round trip.
    """

    table: WordTable | None = None
    cursor: int = 0
    paid: int = 0
    is_whole: bool = False


class PersonalScorer:
    """Reads users' corrections. If it `keeps_copies`, each serves until its user next reports."""

    def __init__(self, store: ReadOnlyStore, keeps_copies: bool) -> None:
        self._store, self._keeps_copies = store, keeps_copies
        self._state: ModelState | None = None
        self._copies: dict[str, _Copy] = {}
        self._copied = 0

    def scores(
        self, view: View, work: Workspace, stops: Array, users: Sequence[str | None]
    ) -> Array | None:
        """Return what each written document's user adds to its scores, by column, if anything."""
        state, table = view
        by_user: dict[str, dict[int, Shares]] = defaultdict(dict)
        for place, user in enumerate(users):
            if user and _bucket_of(user) in state.user_buckets:
                by_user[user][place] = shares_of(work, place, table.cells, state.documents, stops)
        if not by_user:
            return None
        scores = np.zeros((len(users), len(state.labels)))
        for user, corrections in self._corrections(state, by_user).items():
            for place, shares in by_user[user].items():
                shares.add_to(scores[place], corrections.cells)
        return scores

    def _corrections(
        self, state: ModelState, by_user: dict[str, dict[int, Shares]]
    ) -> dict[str, WordTable]:
        """Return each user's corrections, of at least these documents' words."""
        self._drop_outdated(state)
        tables, wanted = {}, {}
        for user, documents in by_user.items():
            if table := self._whole_copy(state, user, sum(len(v) for _, v in documents.values())):
                tables[user] = table
            else:
                wanted[user] = _all_words([words for words, _ in documents.values()])
        if wanted:
            asked = {personal_names(u)[0]: words.text().to_list() for u, words in wanted.items()}
            found = self._store.fetch(state, asked).values()
            for (user, words), values in zip(wanted.items(), found, strict=True):
                places = list(compress(range(len(values)), values))
                tables[user] = WordTable(len(places))
                _put(tables[user], state, words.hashes.take(places), filter(None, values))
        return tables

    def _whole_copy(self, state: ModelState, user: str, words: int) -> WordTable | None:
        """Load as much more as so many words pay for, and return the copy if that is all."""
        if not self._keeps_copies:
            return None
        if not (copy := self._copies.get(user)):
            copy = self._copies[user] = _Copy()
            self._copied += _WORDS_PER_USER
        copy.paid += words
        with suppress(StreamnbError):  # The direct read deals with any trouble.
            while copy.paid >= _LOAD_STEP and not copy.is_whole:
                name, copy.paid = personal_names(user)[0], copy.paid - _LOAD_STEP
                cursor, found = self._store.scan(state, name, copy.cursor, _LOAD_STEP)
                copy.table = copy.table or WordTable(len(found) // 2)
                _put(copy.table, state, strings.from_list(found[::2]).hashes(), found[1::2])
                copy.cursor, copy.is_whole = cursor, cursor == 0
                self._copied += len(found) // 2
        return copy.table if copy.is_whole else None

    def _drop_outdated(self, state: ModelState) -> None:
        known, self._state = self._state, state
        changed = _buckets_changed(known, state) if known else None
        if changed is None or self._copied > _MOST_COPIED:
            self._copies, self._copied = {}, 0
        elif changed:
            self._copies = {u: c for u, c in self._copies.items() if _bucket_of(u) not in changed}


def _buckets_changed(old: ModelState, new: ModelState) -> set[int] | None:
    """Return those whose users' corrections may differ in two states; None if any may."""
    if old is new:
        return set()
    before, after = ((each.generation, each.labels, each.class_changes) for each in (old, new))
    seen, reports = old.latest_reports, new.latest_reports
    if before != after or not seen or seen[-1] not in reports:
        return None
    return {bucket for bucket, _ in reports[reports.index(seen[-1]) + 1 :]}


def _all_words(documents: list[Words]) -> Words:
    """Return the distinct words of some documents that were written together."""
    if len(documents) == 1:
        return documents[0]
    hashes, sources, places = zip(*documents, strict=True)
    distinct, firsts = np.unique(np.concatenate(hashes), return_index=True)
    return Words(distinct, sources[0], np.concatenate(places)[firsts])


def _put(table: WordTable, state: ModelState, hashes: Array, values: Iterable[bytes]) -> None:
    """Take some words' stored corrections, each class's under its column."""
    by_label = list(map(decode_corrections, values))
    labels = set().union(*by_label)
    for column, label in enumerate(map(str.casefold, state.labels)):
        if label in labels:
            table.put(hashes, column, np.array([each.get(label, 0) for each in by_label]))
