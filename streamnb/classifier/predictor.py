"""Documents to verdicts: read their features, get those words' counts, and score."""

import math
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager

from msgspec.structs import replace

from streamnb.arrays.bags import BATCH_BYTES
from streamnb.classifier.batch import Batch
from streamnb.classifier.inputs import DocumentBatch, Input, batch_of
from streamnb.classifier.personal import PersonalScorer
from streamnb.classifier.scorer import Scorer, Scores
from streamnb.classifier.senders import listed, with_lists
from streamnb.classifier.users import user_named, with_users_named
from streamnb.classifier.vectors import Loader, vectors_of
from streamnb.classifier.verdicts import NOTHING_LEARNED, without_scores
from streamnb.encoders import encoder_of
from streamnb.features.featurizer import Featurizer
from streamnb.store.interface import ReadOnlyStore
from streamnb.values.config import Config
from streamnb.values.document import Document
from streamnb.values.limits import MAX_DOCUMENT_BYTES
from streamnb.values.settings import Settings
from streamnb.values.verdict import USUAL_EXPLAINED, Verdict

Remember = Callable[[Scorer, Batch, list[Verdict], Scores], None]
"""Takes some verdicts of a model that has `remember` on."""


class Predictor:
    """It keeps the featurizer and scorer of the model as last seen.

    A call holds `lock` while it uses those or the store. Callers of its other methods hold it.
    """

    def __init__(
        self,
        source: ReadOnlyStore,
        config: Config,
        lock: AbstractContextManager[object],
        model: str | None = None,
        load_encoder: Loader = encoder_of,
    ) -> None:
        self._store, self._config, self._lock = source, config, lock
        self._model, self._load_encoder = model, load_encoder
        self.featurizer: Featurizer | None = None
        self._scorer: Scorer | None = None
        self._personal = PersonalScorer(source, config.mirror)

    def __call__(
        self,
        inputs: Iterable[Input],
        max_age: float,
        explain: int,
        perplexity: bool,
        remember: Remember | None,
    ) -> list[Verdict]:
        """Without `remember` it is a trial, which the tally leaves out too."""
        if type(inputs) is list and len(inputs) == 1 and not (explain or perplexity):
            with self._lock:
                if verdict := self._alone(inputs[0], max_age, remember is not None):
                    return [verdict]
        documents = with_users_named(batch_of(inputs), self._config)
        with self._lock:
            return self._in_batches(documents, max_age, explain, perplexity, remember)

    def _in_batches(
        self,
        documents: DocumentBatch,
        max_age: float,
        explain: int,
        perplexity: bool,
        remember: Remember | None,
    ) -> list[Verdict]:
        explained = USUAL_EXPLAINED if explain is True else max(explain, 0)
        # A batch's arrays grow with its words times the model's classes.
        state = self._scorer.state if self._scorer else self._store.state()
        classes = len(state.labels) if state else 0
        verdicts: list[Verdict] = []
        for some in documents.split(BATCH_BYTES // max(classes // 16, 1)):
            if found := self.prepare(some, math.inf if verdicts else max_age):
                scorer, batch = found
                given, scores = scorer.verdicts(batch, explained, perplexity)
                if scorer.state.senders_stamp:
                    lists = self._store.senders(scorer.state)
                    given = with_lists(given, some, lists, self._config.trusted_authserv)
                if remember:
                    if scorer.state.settings.remember:
                        remember(scorer, batch, given, scores)
                    self._store.count_verdicts(scorer.state, given)
                verdicts += given
            else:
                verdicts += without_scores(
                    None, {}, NOTHING_LEARNED, some.names, some.metadata, self._model
                )
        return verdicts

    def _alone(self, given: Input, max_age: float, is_counted: bool) -> Verdict | None:
        """Return the verdict on one text or mail, with no batch made for it.

        None means that it is no such plain case, or that the model has changed since the last call.
        """
        scorer, user = self._scorer, None
        if not (scorer and scorer.is_plain) or (is_counted and scorer.state.settings.remember):
            return None
        state, content = scorer.state, given.content if isinstance(given, Document) else given
        if not isinstance(content, (bytes, str)) or len(content) > MAX_DOCUMENT_BYTES:
            return None
        if isinstance(given, Document):
            given.check()
            user = given.user and user_named(given.user, self._config)
            if given.title or given.numbers or given.texts or given.categories:
                return None
        view = self._store.mirrored(max_age)  # Only now, since it may ask Redis.
        if not view or view[0] is not state:
            return None
        if not (work := scorer.featurizer.write_one(content, scorer.in_blocks)):
            return None
        personal = None
        if user and state.user_buckets:
            personal = self._personal.scores(view, work, scorer.featurizer.stop_hashes, (user,))
        verdict = scorer.verdict(work, view[1], personal)
        if state.senders_stamp and isinstance(content, bytes):
            lists = self._store.senders(state)
            verdict = listed(verdict, content, user, lists, self._config.trusted_authserv)
        if is_counted:
            self._store.count_verdicts(state, (verdict,))
        if isinstance(given, Document) and (given.name is not None or given.metadata is not None):
            return replace(verdict, id=given.name, metadata=given.metadata)
        return verdict

    def use(self, settings: Settings) -> Featurizer:
        if not (self.featurizer and self.featurizer.settings == settings):
            self.featurizer = Featurizer(settings)
        return self.featurizer

    def prepare(self, documents: DocumentBatch, max_age: float) -> tuple[Scorer, Batch] | None:
        """Return all that scoring needs; None if there is no model."""
        featurizer = self.featurizer
        if featurizer is None and (state := self._store.state()):
            featurizer = self.use(state.settings)
        while featurizer:
            batch = Batch(documents, featurizer)
            if not (
                view := self._store.mirrored(max_age) or self._store.read(batch.words, max_age)
            ):
                break
            batch.state, batch.table = state, _ = view
            if not (
                self._scorer
                and self._scorer.state is state
                and self._scorer.featurizer is featurizer
            ):
                if state.settings != featurizer.settings:  # The model was replaced.
                    featurizer = self.use(state.settings)
                    continue
                self._scorer = Scorer(state, featurizer, self._model)
            if state.user_buckets and any(documents.users):
                stops = featurizer.stop_hashes
                batch.personal = self._personal.scores(view, batch.work, stops, documents.users)
            if state.settings.encoder:
                batch.vectors = vectors_of(featurizer, batch.parsed, self._load_encoder)
            return self._scorer, batch
        return None
