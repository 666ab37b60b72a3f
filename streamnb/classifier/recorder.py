"""What is remembered of a batch's verdicts, and who writes it."""

import logging
import time
from collections.abc import Iterator, Sequence
from itertools import batched, chain, compress, count, groupby
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from streamnb.classifier.batch import Batch
from streamnb.classifier.change import numbers_of
from streamnb.classifier.precedence import as_learned, identity_of
from streamnb.classifier.scorer import Scorer, Scores
from streamnb.connection import connect
from streamnb.features.identity import digests
from streamnb.processes.batcher import Batcher
from streamnb.protocols.headers import header_of
from streamnb.protocols.scores import score_of
from streamnb.protocols.trace import message_id_of, queue_id_of
from streamnb.store.keys import Keys
from streamnb.store.ledger import encode_retained
from streamnb.store.remembered import (
    LARGEST_SHARE,
    NOT_REMEMBERED,
    Entries,
    RememberedVerdicts,
    encode_kept,
)
from streamnb.store.wire import Wire
from streamnb.values.config import Config
from streamnb.values.document import Document
from streamnb.values.remembered import Remembered
from streamnb.values.verdict import Verdict

log = logging.getLogger("streamnb")

_DECIDING_FEATURES = 10
# Well within the 100 ms in which a server sees what other processes did.
_BATCH_SECONDS = 0.04
_MOST_WAITING, _LARGEST_COUNTED = 10_000, 1024 * 1024
_CLOSE_SECONDS = 3
_MOST_JOINED = 64


class _Scan(NamedTuple):
    """How a verdict came to be given.

    Attributes:
        at: When, in microseconds since 1970.
        is_whole: False if it is on only the start of a mail, which must never be learned.
        queue_id: The mail server's word on that, which may be empty; None if it gave none.
    """

    at: int
    is_whole: bool = True
    queue_id: str | None = None


class Scored(NamedTuple):
    """Some verdicts, with all that they came from."""

    scorer: Scorer
    batch: Batch
    verdicts: list[Verdict]
    scores: Scores
    scans: list[_Scan]


def record(
    remembered: RememberedVerdicts | None,
    scorer: Scorer,
    batch: Batch,
    verdicts: list[Verdict],
    scores: Scores,
) -> None:
    """Remember some verdicts before their caller gets them."""
    if remembered and _has_identities(batch):
        scans = [_Scan(_now())] * len(verdicts)
        remembered.add(batch.state, _entries(Scored(scorer, batch, verdicts, scores, scans)))


class BackgroundRecorder:
    """Remembers a server's verdicts from a thread. Those that do not fit, or fail, are dropped."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._batcher: Batcher[Scored] | None = None
        self._wire: Wire | None = None
        self._remembered: RememberedVerdicts | None = None

    def record(
        self,
        is_whole: bool,
        queue_id: str | None,
        scorer: Scorer,
        batch: Batch,
        verdicts: list[Verdict],
        scores: Scores,
    ) -> None:
        if not _has_identities(batch):
            return
        if self._batcher is None:
            self._batcher = Batcher(self._write, _BATCH_SECONDS, _MOST_WAITING, log, NOT_REMEMBERED)
        batch.detach()
        scans = [_Scan(_now(), is_whole, queue_id)] * len(verdicts)
        scored = Scored(scorer, batch, verdicts, scores, scans)
        self._batcher.offer(scored, min(sum(batch.documents.sizes), _LARGEST_COUNTED))

    def flush(self) -> None:
        """Write what is waiting. It blocks, so call it from a thread."""
        if self._batcher:
            self._batcher.flush()

    def close(self) -> None:
        if self._batcher:
            self._batcher.close(_CLOSE_SECONDS)
        if self._wire:
            self._wire.close()

    def _write(self, waiting: list[Scored]) -> None:
        if self._remembered is None:
            self._wire = Wire(connect(self._config))
            self._remembered = RememberedVerdicts(self._wire, Keys(self._config.model))
        for _, group in groupby(
            _joined_where_alike(waiting), lambda each: each.batch.state.generation
        ):
            entries = Entries([], [])
            for scored in group:
                verdicts, documents = _entries(self._explained(scored))
                entries.verdicts.extend(verdicts)
                entries.documents.extend(documents)
            self._remembered.add(scored.batch.state, entries)

    def _explained(self, scored: Scored) -> Scored:
        """Add a mail's deciding features, as they were under the counts that it met."""
        batch = scored.batch
        if scored.verdicts[0].explanations or not isinstance(batch.documents.contents[0], bytes):
            return scored
        if not (judged := next((each for each in scored.verdicts if not each.listed), None)):
            return scored
        # No feature decided a list's verdict, whose label the model may not even know.
        asked = [judged if each.listed else each for each in scored.verdicts]
        explained = scored.scorer.completed(batch, asked, scored.scores, _DECIDING_FEATURES)
        verdicts = [
            given if given.listed else replace(given, explanations=again.explanations)
            for given, again in zip(scored.verdicts, explained, strict=True)
        ]
        return scored._replace(verdicts=verdicts)


def _joined_where_alike(waiting: list[Scored]) -> Iterator[Scored]:
    """Mails come one by one, and take half the time together."""
    for scorer, run in groupby(waiting, lambda each: _is_plain_mail(each) and each.scorer):
        for alike in batched(run, _MOST_JOINED if scorer else 1, strict=False):
            yield alike[0] if len(alike) == 1 else _joined(alike)


def _joined(alike: Sequence[Scored]) -> Scored:
    (scorer, *_), (batch, *others), verdicts, scores, scans = zip(*alike, strict=True)
    batch.join(others)
    joined = _joined_scores(scores, batch)
    return Scored(scorer, batch, list(chain(*verdicts)), joined, list(chain(*scans)))


def _joined_scores(scores: Sequence[Scores], batch: Batch) -> Scores:
    values, unknown, by_mail, discounts = zip(*scores, strict=True)
    spans = np.concatenate(by_mail)
    if spans.any():  # Each counted its own mail's segments from zero.
        spans += batch.segments.bounds[:-1, None] * (spans[:, 1:] > 0)
    places = list(compress(count(), unknown))
    return Scores(np.concatenate(values), places, spans, np.concatenate(discounts))


def _is_plain_mail(scored: Scored) -> bool:
    documents = scored.batch.documents
    is_one_mail = len(documents.whole) == 1 and isinstance(documents.contents[0], bytes)
    return is_one_mail and scored.scorer.is_plain and not scored.verdicts[0].explanations


def _has_identities(batch: Batch) -> bool:
    if documents := batch.documents.whole:
        return any(each.id is not None or isinstance(each.content, bytes) for each in documents)
    return bytes in map(type, batch.documents.contents)


def _entries(scored: Scored) -> Entries:
    """Return the entries of the documents that have an id, and of all mail."""
    scorer, batch, verdicts, scores, scans = scored
    state = batch.state
    given = batch.documents.whole or list(map(Document, batch.documents.contents))
    documents = list(map(as_learned, given))
    features = encode_retained(
        batch.words, batch.bags, [[]] * len(given), list(map(numbers_of, given)), batch.vectors
    )
    largest = state.settings.remember_budget * LARGEST_SHARE
    users = batch.documents.users or [None] * len(given)
    passages, entries = scorer.passage_odds(batch, scores), Entries([], [])
    for document, original, digest, encoded, verdict, user, passage, scan in zip(
        documents,
        given,
        digests(documents),
        features,
        verdicts,
        users,
        passages,
        scans,
        strict=True,
    ):
        at, is_whole, queue_id = scan
        if document.id is None and not isinstance(document.content, bytes):
            continue
        # A wrapper is classified as it came, but only the mail inside may be learned.
        can_learn = (
            is_whole and document is original and not document.is_blank and len(encoded) <= largest
        )
        remembered = Remembered(
            at,
            identity_of(document, digest) or "",
            verdict.label,
            verdict.outcome,
            verdict.probability,
            user,
            verdict.labels,
            verdict.reason,
            verdict.explanations,
            can_learn,
        )
        if isinstance(document.content, bytes):
            header = header_of(document.content)
            score = score_of(verdict, state.settings.threshold)
            points = None if score.kind == "untrained" else score.points
            remembered = replace(
                remembered,
                message_id=message_id_of(header),
                score=points,
                queue_id=queue_id_of(header, queue_id),
            )
        entries.verdicts.append(remembered)
        kept = encode_kept(digest, verdict.label, passage, encoded)
        entries.documents.append(kept if can_learn else None)
    return entries


def _now() -> int:
    return time.time_ns() // 1000
