"""Put a model's parts together: its rule, priors, numbers, vectors and handwritten rules."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from streamnb.arrays import histogram
from streamnb.arrays.bags import Bags
from streamnb.arrays.counts import Counts
from streamnb.arrays.jit import Array
from streamnb.classifier.batch import Batch
from streamnb.classifier.default_rule import DefaultRule, Results, new_results
from streamnb.classifier.explanations import Terms, explain
from streamnb.classifier.grams import credited_to_words
from streamnb.classifier.verdicts import (
    ANSWERS,
    NO_KNOWN_WORD,
    Judge,
    doubt,
    shortfall,
    unready_labels,
    without_scores,
)
from streamnb.features.featurizer import Featurizer
from streamnb.features.matcher import Matcher
from streamnb.features.workspace import Workspace
from streamnb.rules import meaning, multinomial, rule_of
from streamnb.rules.gaussian import Gaussians
from streamnb.rules.handwritten import Handwriting
from streamnb.rules.priors import log_priors
from streamnb.rules.sums import sum_words
from streamnb.store.state import ModelState
from streamnb.store.table import WordTable
from streamnb.values.verdict import LanguageScore, Verdict

_UNDECODABLE = "Nothing in the mail could be read as a header or as text."
_MOST_CELLS = 1 << 19  # Words times classes, in the arrays of counts.
# States change with each commit, and their rules seldom do.
matcher_for = lru_cache(8)(Matcher)


class Scores(NamedTuple):
    """Some documents' scores by label, and what their explanations need to know of them.

    Attributes:
        unknown: The documents that have only the priors to go by.
        spans, discounts: Of the passages that stand for mails; see `default_rule.Results`.
    """

    values: Array
    unknown: Sequence[int] = ()
    spans: Array | None = None
    discounts: Array | None = None


class Scorer:
    """Gives verdicts for the model as one state describes it."""

    def __init__(self, state: ModelState, featurizer: Featurizer, model: str | None) -> None:
        self.state, self.featurizer, self._model = state, featurizer, model
        settings = self._settings = state.settings
        self._rule = rule_of(settings)
        if state.restricted and self._rule.keeps_corrections:
            # Corrections balance each other over all words, so a few of them alone mislead.
            self._rule = rule_of(replace(settings, rule="multinomial"))
        columns = {label: column for column, label in enumerate(state.labels)}
        self._labels = sorted(label for label in columns if state.class_documents[columns[label]])
        self._columns = np.array([columns[label] for label in self._labels], np.int64)
        sizes = np.array(state.class_documents)[self._columns]
        self._sizes = dict(zip(self._labels, sizes.tolist(), strict=True))
        self._can_score = len(self._labels) > (0 if settings.multi_label else 1)
        self._shortfall = shortfall(settings, self._sizes, state.documents)
        unready = unready_labels(settings, self._sizes)
        if self._shortfall:
            unready = dict.fromkeys(self._labels, self._shortfall)
        self._judge = Judge(settings, self._labels, unready, model)
        self._priors = log_priors(
            settings, self._labels, sizes, state.documents, self._rule.uses_priors
        )
        self._guess, self._scale, self._default = None, 1.0, None
        if self._rule.keeps_corrections:
            self._guess = log_priors(settings, self._labels, sizes, state.documents, True)
            self._scale = state.calibration.scale
            if self._can_score and not settings.multi_label:
                self._default = DefaultRule(
                    state, self._labels, self._priors, self._guess, featurizer.stop_hashes
                )
        self.in_blocks = bool(self._default and self._default.spam >= 0)
        """Whether mail must be read in blocks, for its passages."""
        self.is_plain = bool(self._default) and not (state.handwritten.rules or settings.encoder)
        """Whether `verdict` can serve."""
        self._results = new_results(1, len(self._labels))
        self._probabilities, self._answers = (
            self._results.probabilities[0].data,
            self._results.answers.data,
        )
        self._gaussians = None
        if state.moments:
            pooled = settings.rule == "corrected"
            self._gaussians = Gaussians(state.moments, self._labels, settings.multi_label, pooled)
        self._handwriting = None
        if state.handwritten.rules:
            self._handwriting = Handwriting(
                state.handwritten, self._sizes, not self._shortfall, settings.multi_label
            )

    def verdict(self, work: Workspace, table: WordTable, personal: Array | None) -> Verdict:
        """Return the verdict on one written text or mail that has nothing beside it."""
        assert self._default
        if personal is None:
            self._default.score(work, table.cells, self._results, 1)
            return self._judge.verdict(self._probabilities, self._answers[0])
        results = self._results_with(personal, 1)
        self._default.score(work, table.cells, results, 1)
        return self._judge.verdict(results.probabilities[0].data, results.answers.item())

    def verdicts(
        self, batch: Batch, explained: int, perplexity: bool
    ) -> tuple[list[Verdict], Scores]:
        """Return verdicts, each explained by that many features if any, and the learned scores."""
        verdicts, scores = self._judged(batch)
        verdicts = self.completed(batch, verdicts, scores, explained)
        if perplexity:
            pairs = zip(verdicts, self._language(batch), strict=True)
            verdicts = [replace(verdict, language=language) for verdict, language in pairs]
        doubt(verdicts, batch.parsed.undecodable, _UNDECODABLE)
        return verdicts, scores

    def completed(
        self, batch: Batch, verdicts: list[Verdict], scores: Scores, explained: int
    ) -> list[Verdict]:
        """Apply any handwritten rules, and explain. The batch may have been detached."""
        terms = list(self._terms(batch, scores)) if explained else []
        if terms and self._can_score:
            verdicts = [
                replace(verdict, explanations=explain(verdict, self._labels, own, each, explained))
                for verdict, own, each in zip(verdicts, scores.values, terms, strict=True)
            ]
        if self._handwriting:
            verdicts = list(verdicts)
            self._apply_handwriting(
                self._handwriting, batch, scores.values, verdicts, terms, explained
            )
        return verdicts

    def first_scores(self, batch: Batch) -> dict[str, float]:
        """Return what the model has learned to give the first document; nothing if untrained."""
        if self._shortfall:
            return {}
        return dict(zip(self._labels, self._judged(batch)[1].values[0].tolist(), strict=True))

    def passage_odds(self, batch: Batch, scores: Scores) -> list[float]:
        """Return the shared model's log-odds of spam where a passage gave them, and otherwise 0."""
        if not (self._default and scores.spans is not None and scores.spans.any()):
            return [0.0] * len(scores.values)
        shared = scores.values - (0 if batch.personal is None else batch.personal[:, self._columns])
        odds = shared[:, self._default.spam] - shared[:, 1 - self._default.spam]
        return list(map(float, odds * (scores.spans[:, 1] > 0)))

    def _judged(self, batch: Batch) -> tuple[list[Verdict], Scores]:
        names, metadata = batch.documents.names, batch.documents.metadata
        if not self._can_score:
            reason, model = self._shortfall or "", self._model
            verdicts = without_scores(self._settings, self._sizes, reason, names, metadata, model)
            return verdicts, Scores(np.zeros((len(names), len(self._labels))))
        if not self._default:
            scores = self._scores_from_counts(batch)
            return self._judge(scores.values, names, metadata, scores.unknown), scores
        results = self._results_with(batch.personal, len(names))
        self._add_to(results.added, batch)
        self._default.score(batch.work, batch.table.cells, results, len(names))
        unknown = (results.answers % ANSWERS == NO_KNOWN_WORD).nonzero()[0].tolist()
        verdicts = self._judge.verdicts(results.probabilities, results.answers, names, metadata)
        spans, discounts = results.spans.copy(), results.discounts.copy()
        return verdicts, Scores(results.scores.copy(), unknown, spans, discounts)

    def _results_with(self, personal: Array | None, documents: int) -> Results:
        """Return results to which only these corrections are added. They last until the next."""
        if documents == 1:
            results = self._reused
            results.added[:] = results.is_corrected[:] = 0
        else:
            results = new_results(documents, len(self._labels))
        if personal is not None:
            personal.take(self._columns, axis=1, out=results.added)
            personal.any(axis=1, out=results.is_corrected)
        return results

    @cached_property
    def _reused(self) -> Results:
        """Making new results would take half as long as a mail's verdict."""
        return new_results(1, len(self._labels))

    def _scores_from_counts(self, batch: Batch) -> Scores:
        """Score by any rule, taking the words in parts if their counts would be large."""
        hashes, step = batch.words.hashes, _MOST_CELLS // len(self.state.labels)
        sums, known = np.zeros(()), np.zeros(len(hashes), np.bool_)
        for start in range(0, max(len(hashes), 1), step):
            bags, counts = self._restricted(*batch.part(start, start + step))
            sums = sums + self._rule.sums(bags, counts, self._settings)
            known[start : start + step] = counts.totals > 0
        scores = self._rule.finished(sums, counts, self._settings).take(self._columns, axis=1)
        self._add_to(scores, batch)
        if batch.personal is not None:
            scores += batch.personal[:, self._columns]
        unknown = []
        if self._guess is not None:
            has_any = np.diff(batch.bags.only(known).bounds) > 0
            unknown = np.flatnonzero(~(has_any | scores.any(axis=1))).tolist()
        if self._settings.multi_label:  # A label that every document had is certain.
            scores[:, np.isposinf(self._priors)] = 0
        scores += self._priors
        if unknown:
            scores[unknown] = self._guess
        return Scores(scores, unknown)

    def _add_to(self, scores: Array, batch: Batch) -> None:
        """Add what the shared model has beside its words."""
        if self._settings.encoder:
            scores += self._meaning(batch)
        if self._gaussians and any(batch.documents.numbers):
            scores += self._gaussians.parts(batch.documents.numbers).sum(axis=1)

    def _meaning(self, batch: Batch) -> Array:
        sums = batch.vector_sums
        if not sums.size:
            return np.zeros((len(batch.vectors), len(self._labels)))
        return self._scale * meaning.scores_of(batch.vectors, sums[self._columns])

    def _restricted(self, bags: Bags, counts: Counts) -> tuple[Bags, Counts]:
        """Return what a restricted model sees, as if it had only ever met the selected words."""
        if not self.state.restricted:
            return bags, counts
        tokens, vocabulary, all_tokens = histogram.sizes(counts.histogram, len(counts.tokens))
        overall = np.array((counts.overall[0], vocabulary, all_tokens))
        return bags.only(counts.selected), counts._replace(tokens=tokens, overall=overall)

    def _terms(self, batch: Batch, scores: Scores) -> Iterator[Terms]:
        documents, personal, (_, unknown, spans, discounts) = (
            batch.documents,
            batch.personal,
            scores,
        )
        if not self._can_score:
            yield from (Terms([], np.zeros((0, len(self._labels)))) for _ in documents.names)
            return
        has_passages = spans is not None and spans.any()
        bags = (
            batch.segments.documents(len(batch.words.hashes), spans) if has_passages else batch.bags
        )
        bags, counts = self._restricted(bags, batch.counts)
        parts = self._scale * self._rule.parts(bags, counts, self._settings)[:, self._columns]
        totals = None
        if not self._rule.keeps_corrections:  # That rule scores only the words that are there.
            totals = self._rule.scores(bags, counts, self._settings)[:, self._columns]
        meanings = self._meaning(batch) if self._settings.encoder else None
        for place, (first, stop) in enumerate(pairwise(bags.bounds.tolist())):
            priors = self._guess if self._guess is not None and place in unknown else self._priors
            names, values = ["(prior)"], [parts[first:stop], priors]
            if totals is not None:
                with np.errstate(invalid="ignore"):
                    absent = totals[place] - parts[first:stop].sum(axis=0)
                names.append("(absent words)")
                values.append(np.where(abs(absent) > 1e-9, absent, 0))
            if self._gaussians and documents.numbers:
                names += (f"number:{name}" for name in self._gaussians.features)
                values.append(self._gaussians.parts([documents.numbers[place]])[0])
            if meanings is not None:
                names.append("(meaning)")
                values.append(meanings[place])
            if personal is not None:
                names.append("(personal corrections)")
                values.append(personal[place, self._columns])
            if self._default and spans is not None and discounts is not None and spans[place, 1]:
                names.append("(one passage)")
                values.append(-discounts[place] * (np.arange(2) == self._default.spam))
            terms = Terms(names, np.vstack(values), batch.words.only(bags.rows[first:stop]))
            yield credited_to_words(terms) if self._settings.character_grams else terms

    def _apply_handwriting(
        self,
        hand: Handwriting,
        batch: Batch,
        learned: Array,
        verdicts: list[Verdict],
        terms: list[Terms],
        explained: int,
    ) -> None:
        """Replace the verdicts of the documents that any rule matches."""
        matcher = matcher_for(self.state.handwritten.rules)
        matches = matcher(batch.parsed.by_document())
        scores = hand.scores(learned, matches)
        judge = Judge(self._settings, hand.labels, {}, self._model)
        ruled = judge(scores, batch.documents.names, batch.documents.metadata)
        for place in np.flatnonzero(matches.any(axis=1)):
            verdicts[place] = ruled[place]
            if explained:
                best = int(learned[place].argmax()) if self._labels else 0
                values = (
                    hand.widened(terms[place].values, best),
                    hand.effects * matches[place, :, None],
                )
                every = Terms(
                    terms[place].names + hand.names, np.vstack(values), terms[place].words
                )
                explanations = explain(ruled[place], hand.labels, scores[place], every, explained)
                verdicts[place] = replace(ruled[place], explanations=explanations)

    def _language(self, batch: Batch) -> Iterator[dict[str, LanguageScore]]:
        bags, counts = self._restricted(batch.bags, batch.counts)
        logs = multinomial.RULE.scores(bags, counts, self._settings)[:, self._columns]
        counted = (counts.totals > 0) | (self._settings.unknown_words == "smooth")
        lengths = sum_words(bags, counted[:, None].astype(float))[:, 0].astype(int)
        for row, words in zip(np.maximum(logs, -1e300).tolist(), lengths.tolist(), strict=True):
            yield {
                label: LanguageScore(
                    log, math.exp(min(-log / words, 700)) if words else None, words
                )
                for label, log in zip(self._labels, row, strict=True)
            }
