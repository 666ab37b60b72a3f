"""Documents to verdicts: read their features, get those words' counts, and score."""

import math
from collections.abc import Callable

from msgspec.structs import replace

from streamnb.arrays.bags import BATCH_BYTES
from streamnb.classifier.batch import Batch
from streamnb.classifier.inputs import DocumentBatch
from streamnb.classifier.personal import may_have_corrections, personal_scores
from streamnb.classifier.scorer import Scorer, Scores
from streamnb.classifier.senders import listed, with_lists
from streamnb.classifier.users import user_named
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
    """It keeps the featurizer and scorer of the model as last seen, and serves one thread."""

    def __init__(
        self,
        source: ReadOnlyStore,
        load_encoder: Loader = encoder_of,
        model: str | None = None,
        authserv: str | None = None,
    ) -> None:
        self._store, self._load_encoder, self._model = source, load_encoder, model
        self._authserv = authserv
        self.featurizer: Featurizer | None = None
        self._scorer: Scorer | None = None

    def __call__(
        self,
        documents: DocumentBatch,
        max_age: float,
        explain: int,
        perplexity: bool,
        remember: Remember | None = None,
    ) -> list[Verdict]:
        """Without `remember` it is a trial, which the tally leaves out too."""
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
                    given = with_lists(given, some, lists, self._authserv)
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

    def plain(
        self, content: str | bytes, max_age: float, is_counted: bool, user: str | None = None
    ) -> Verdict | None:
        """Return the verdict on one text or mail, with no batch made for it.

        None means that it is no such plain case, or that the model has changed since the last call.
        """
        scorer = self._scorer
        if not (scorer and scorer.is_plain and len(content) <= MAX_DOCUMENT_BYTES):
            return None
        state = scorer.state
        if (is_counted and state.settings.remember) or (user and may_have_corrections(state, user)):
            return None
        view = self._store.mirrored(max_age)  # Only now, since it may ask Redis.
        if not view or view[0] is not state:
            return None
        if not (work := scorer.featurizer.write_one(content, scorer.in_blocks)):
            return None
        verdict = scorer.verdict(work, view[1])
        if state.senders_stamp and isinstance(content, bytes):
            verdict = listed(verdict, content, user, self._store.senders(state), self._authserv)
        if is_counted:
            self._store.count_verdicts(state, (verdict,))
        return verdict

    def plain_document(
        self, document: Document, config: Config, max_age: float, is_counted: bool
    ) -> Verdict | None:
        """As `plain`, for a document that may also have a user, an id and metadata."""
        content = document.content
        if not isinstance(content, (bytes, str)):
            return None
        document.check()
        if document.title or document.numbers or document.texts or document.categories:
            return None
        user = document.user and user_named(document.user, config)
        verdict = self.plain(content, max_age, is_counted, user)
        if verdict and (document.name is not None or document.metadata is not None):
            return replace(verdict, id=document.name, metadata=document.metadata)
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
                batch.personal = personal_scores(self._store, batch)
            if state.settings.encoder:
                batch.vectors = vectors_of(featurizer, batch.parsed, self._load_encoder)
            return self._scorer, batch
        return None
