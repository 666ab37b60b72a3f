"""Score by the default rule, from written features to probabilities in one kernel call."""

import math
import random
from collections.abc import Sequence

import numpy as np

from streamnb.arrays.jit import Array, inlined, inner, kernel_of_fixed_types
from streamnb.arrays.machine import prefetch, unsigned
from streamnb.arrays.records import Record
from streamnb.arrays.segments import BEYOND
from streamnb.classifier.verdicts import ANSWERS, NO_KNOWN_WORD, SURE, UNFAMILIAR, UNSURE, normalize
from streamnb.classifier.weight_cache import (
    DOCUMENT,
    START,
    STOP,
    UNLISTED,
    VISIT,
    Cache,
    Model,
    has_count,
    look_up,
    this_thread,
)
from streamnb.features.workspace import Workspace
from streamnb.rules.familiarity import share_known
from streamnb.rules.passages import odds_of, padded_class, plus, worst_passage
from streamnb.rules.weights import EVIDENCE, MASS, NORM, finish
from streamnb.store.state import ModelState
from streamnb.store.table import Cells

_TERMS_PER_LINE, _LOADED_AHEAD = 16, 160


class Results(Record):
    """Each has a row for each document. `added` is given: what else adds to each class's score.

    Attributes:
        answers: See `verdicts.ANSWERS`.
        spans, discounts: Of the passage that stands for a mail, as in `Segments.documents`.
        is_corrected: Given too: whether a user's corrections are in `added`.
    """

    added: Array
    is_corrected: Array
    scores: Array
    probabilities: Array
    answers: Array
    spans: Array
    discounts: Array


def new_results(documents: int, classes: int) -> Results:
    added, scores, probabilities = np.zeros((3, documents, classes))
    answers, spans = np.empty(documents, np.int64), np.zeros((documents, 2), np.int64)
    is_corrected = np.zeros(documents, np.bool_)
    return Results(added, is_corrected, scores, probabilities, answers, spans, np.zeros(documents))


class _Rule(Record):
    """What the kernel takes from a state.

    Attributes:
        yes: Of two classes, the place of the one whose log-odds the weights give.
        cut: The log-odds that a passage must pass. At minus infinity, none is looked for.
        guess: The scores of a document that has no known word.
        enough: The probability that an unfamiliar document needs to be sure.
    """

    model: Model
    yes: int
    cut: float
    scale: float
    priors: Array
    guess: Array
    threshold: float
    enough: float
    least_familiar: float


class DefaultRule:
    """For one state of a single-label model. Its scores go by `labels`, which are two or more."""

    def __init__(
        self, state: ModelState, labels: Sequence[str], priors: Array, guess: Array, stops: Array
    ) -> None:
        spam = padded_class(state.settings, labels) if len(labels) == 2 else -1
        yes = 1 if spam < 0 else spam
        order = list(labels) if yes else labels[::-1]
        places = {label: place for place, label in enumerate(order)}
        sizes = dict(zip(state.labels, state.class_documents, strict=True))
        model = Model(
            _SALTS.getrandbits(63),
            state.documents,
            np.array([1 / sizes[label] for label in order]),
            np.array([places.get(label, -1) for label in state.labels]),
            stops,
        )
        threshold, calibration = float(state.settings.threshold), state.calibration
        # Below even odds a low threshold would let passages flag ordinary mail.
        least = min(max(threshold, 0.5), 1 - 1e-12)
        self._rule = _Rule(
            model,
            yes,
            -math.inf if spam < 0 else math.log(least / (1 - least)),
            float(calibration.scale),
            priors,
            guess,
            threshold,
            threshold**2 / (threshold**2 + (1 - threshold) ** 2),  # Twice the log-odds.
            float(calibration.least_familiar) if len(labels) > 2 else 0.0,
        )
        self.spam = spam

    def score(self, work: Workspace, table: Cells, results: Results, documents: int) -> None:
        cache, done, was_empty = this_thread.cache, 0, False
        while (
            reached := _score(work, table, cache, self._rule, results, done, documents)
        ) < documents:
            cache = this_thread.make_room(was_empty and reached == done)
            done, was_empty = reached, True


_SALTS = random.Random()  # A program's own seeding must not make two states alike.


@kernel_of_fixed_types
def _score(
    work: Workspace,
    table: Cells,
    cache: Cache,
    rule: _Rule,
    results: Results,
    start: int,
    stop: int,
) -> int:
    """Score some documents until the cache is full. Return which is next."""
    for document in range(start, stop):
        first, last = work.first_segments[document], work.first_segments[document + 1]
        bounds = work.buffer.segment_bounds[first : last + 1]
        if not look_up(cache, work.buffer, bounds[0], bounds[-1], rule.model, table):
            return document
        kinds, scores = work.buffer.segment_kinds[first:last], results.scores[document]
        words = cache.distinct[: _list_distinct(cache, bounds, kinds)]
        if len(scores) == 2:
            sums = 0.0, 0.0, 0.0, 0.0, 0.0
            for row in words:
                sums = plus(sums, cache.weights, unsigned(row), 1.0)
            tail, head, odds, discount = worst_passage(
                cache.weights, cache.rows, bounds, kinds, sums, rule.cut
            )
            # Every feature of a mail that was taught as ham is known from ham, and that stands.
            if head and _known(cache, words, 0, rule.model, table) < _counted(cache, words):
                results.spans[document, 0], results.spans[document, 1] = first + tail, first + head
                results.discounts[document] = discount
            else:
                odds = odds_of(sums)
                results.spans[document, 0] = results.spans[document, 1] = 0
            scores[rule.yes], scores[1 - rule.yes] = odds, 0
        else:
            sums_by_class = cache.spare[: EVIDENCE + 2 * len(scores)]
            _sum_terms(cache, words, sums_by_class)
            finish(sums_by_class, sums_by_class, scores)
        results.answers[document] = _answer(cache, words, rule, table, results, document)
    return stop


@inlined
def _list_distinct(cache: Cache, bounds: Array, kinds: Array) -> int:
    """List a document's distinct words, less those that only passages have. Return how many."""
    numbers, words, count = cache.numbers, cache.distinct, unsigned(0)
    visit = cache.state[DOCUMENT]
    for segment in range(len(kinds)):
        if kinds[segment] != BEYOND:
            first, stop = bounds[segment] - bounds[0], bounds[segment + 1] - bounds[0]
            for place in range(unsigned(first), unsigned(stop)):
                words[count] = row = cache.rows[place]
                count += unsigned(numbers[unsigned(row), VISIT] == visit)
                numbers[unsigned(row), VISIT] = visit + 1
    return int(np.int64(count))


@inner
def _sum_terms(cache: Cache, words: Array, sums: Array) -> None:
    """Sum some words' weights, of more than two classes."""
    classes, terms, numbers = (len(sums) - EVIDENCE) // 2, cache.terms, cache.numbers
    for column in range(len(sums)):
        sums[column] = 0
    mass = squares = unlisted = 0.0
    for row in words:
        entry = cache.weights[unsigned(row)]
        mass, squares, unlisted = (
            mass + entry[MASS],
            squares + entry[NORM],
            unlisted + entry[UNLISTED],
        )
        start, stop = numbers[unsigned(row), START], numbers[unsigned(row), STOP]
        for ahead in range(start, min(stop, start + _LOADED_AHEAD), _TERMS_PER_LINE):
            prefetch(terms, ahead)
    by_class = sums[EVIDENCE:]
    for row in words:
        own = terms[numbers[unsigned(row), START] : numbers[unsigned(row), STOP]]
        if len(own) == len(by_class):
            for column in range(len(by_class)):
                by_class[column] += own[column]
        else:
            for pair in range(len(own) // 2):
                by_class[unsigned(np.int32(own[2 * pair]))] += own[2 * pair + 1]
    sums[MASS], sums[NORM] = mass, squares
    for place in range(classes):
        by_class[place] += unlisted


@inlined
def _answer(
    cache: Cache, words: Array, rule: _Rule, table: Cells, results: Results, document: int
) -> int:
    scores, added, probabilities = (
        results.scores[document],
        results.added[document],
        results.probabilities[document],
    )
    has_evidence = False
    for place in range(len(scores)):
        scores[place] = rule.scale * scores[place] + added[place]
        has_evidence |= scores[place] != 0
    is_unknown = not (has_evidence or _known(cache, words, -1, rule.model, table))
    for place in range(len(scores)):
        scores[place] += rule.guess[place] if is_unknown else rule.priors[place]
    best = normalize(scores, probabilities)
    if is_unknown:
        return ANSWERS * best + NO_KNOWN_WORD
    is_sure = probabilities[best] > rule.threshold
    # A user's correction is meant to be just enough, so it needs no more.
    if (
        is_sure
        and probabilities[best] < rule.enough
        and rule.least_familiar > 0
        and not results.is_corrected[document]
    ):
        known = _known(cache, words, best, rule.model, table)
        if share_known(known, _counted(cache, words)) < rule.least_familiar:
            return ANSWERS * best + UNFAMILIAR
    return ANSWERS * best + (SURE if is_sure else UNSURE)


@inner
def _known(cache: Cache, words: Array, place: int, model: Model, table: Cells) -> int:
    known = 0
    for row in words:
        known += has_count(cache, row, place, model, table)
    return known


@inlined
def _counted(cache: Cache, words: Array) -> int:
    """Return how many of some words are no stop words."""
    count = 0
    for row in words:
        count += cache.weights[row, NORM] > 0
    return count
