"""Documents to verdicts: read their features, get those words' counts, and score."""

import math

from streamnb.arrays.bags import BATCH_BYTES, collect
from streamnb.classifier.inputs import Columns
from streamnb.classifier.personal import personal_scores
from streamnb.classifier.readiness import NOTHING_LEARNED, without_scores
from streamnb.classifier.scoring import Batch, Scorer
from streamnb.features.featurizer import Featurizer
from streamnb.store.interface import Source
from streamnb.values.settings import Settings
from streamnb.values.verdict import USUAL_EXPLAINED, Verdict


class Classifying:
    """It keeps the featurizer and scorer of the model as last seen, and serves one thread."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self.featurizer: Featurizer | None = None
        self._scorer: Scorer | None = None

    def __call__(
        self, documents: Columns, max_age: float, explain: int, perplexity: bool
    ) -> list[Verdict]:
        explained = USUAL_EXPLAINED if explain is True else max(explain, 0)
        # A batch's arrays grow with its words times the model's classes.
        head = self._scorer.head if self._scorer else self._source.head()
        classes = len(head.books.labels) if head else 0
        verdicts: list[Verdict] = []
        for some in documents.split(BATCH_BYTES // max(classes // 16, 1)):
            if found := self.prepare(some, math.inf if verdicts else max_age):
                verdicts += found[0].verdicts(found[1], explained, perplexity)
            else:
                verdicts += without_scores(None, {}, NOTHING_LEARNED, some.names, some.metadata)
        return verdicts

    def use(self, settings: Settings) -> Featurizer:
        if not (self.featurizer and self.featurizer.settings == settings):
            self.featurizer = Featurizer(settings)
        return self.featurizer

    def prepare(self, documents: Columns, max_age: float) -> tuple[Scorer, Batch] | None:
        """Return all that scoring needs; None if there is no model."""
        featurizer = self.featurizer
        if featurizer is None and (head := self._source.head()):
            featurizer = self.use(head.settings)
        while featurizer:
            cut = featurizer.cut(documents.contents, documents.titles)
            words, bags = collect(featurizer.features(cut), featurizer.settings.count == "presence")
            if not (found := self._source.read(words, max_age)):
                break
            head, counts = found
            if head.settings != featurizer.settings:  # The model was replaced.
                featurizer = self.use(head.settings)
                continue
            if not (self._scorer and self._scorer.head is head):
                self._scorer = Scorer(head, featurizer.visible_text)
            personal = None
            if head.books.user_marks and any(documents.users):
                personal = personal_scores(self._source, head, documents.users, words, bags, counts)
            return self._scorer, Batch(documents, cut, words, bags, counts, personal)
        return None
