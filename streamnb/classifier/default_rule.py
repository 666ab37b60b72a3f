"""Score by the default rule, from written features to probabilities in one kernel call."""

import math
import random
from collections.abc import Sequence

import numpy as np

from streamnb.arrays.jit import Array, inlined, inner, kernel_of_fixed_types
from streamnb.arrays.machine import add_four, prefetch, unsigned
from streamnb.arrays.records import Record
from streamnb.classifier.verdicts import ANSWERS, NO_KNOWN_WORD, SURE, UNFAMILIAR, UNSURE, normalize
from streamnb.classifier.weight_cache import (
    START,
    STOP,
    TURN,
    UNLISTED,
    Cache,
    Model,
    dense_terms,
    has_count,
    look_up,
    this_thread,
)
from streamnb.features.workspace import Workspace
from streamnb.rules.passages import odds_of, padded_class, plus, worst_passage
from streamnb.rules.weights import EVIDENCE, MASS, NORM, finish, share_known
from streamnb.store.state import ModelState
from streamnb.store.table import Cells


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
        kinds, scores = work.buffer.segment_kinds[first:last], results.scores[document]
        count = look_up(cache, work.buffer, bounds, kinds, rule.model, table)
        if count < 0:
            return document
        words = cache.distinct[:count]
        if len(scores) == 2:
            sums = 0.0, 0.0, 0.0, 0.0, 0.0
            for row in words:
                sums = plus(sums, cache.weights, unsigned(row))
            tail, head, odds, discount = worst_passage(
                cache.weights,
                cache.numbers,
                cache.rows,
                bounds,
                kinds,
                cache.state[TURN],
                sums,
                rule.cut,
                cache.by_age,
            )
            # Every feature of a mail that was taught as ham is known from ham, and that stands.
            if head and _known(cache, words, 0) < _counted(cache, words):
                results.spans[document, 0], results.spans[document, 1] = first + tail, first + head
                results.discounts[document] = discount
            else:
                odds = odds_of(sums)
                results.spans[document, 0] = results.spans[document, 1] = 0
            scores[rule.yes], scores[1 - rule.yes] = odds, 0
        else:
            _sum_terms(cache, words, len(scores), cache.spare)
            finish(cache.spare, cache.spare, scores)
        results.answers[document] = _answer(cache, words, rule, results, document)
    return stop


@inner
def _sum_terms(cache: Cache, words: Array, classes: int, sums: Array) -> None:
    """Sum some words' weights, of more than two classes."""
    terms, numbers, width = cache.terms, cache.numbers, dense_terms(classes)
    mass = squares = unlisted = 0.0
    # Each sort of word has its own loop, since which comes next cannot be predicted.
    dense = sparse = unsigned(0)
    lists = cache.ranges
    for row in words:
        entry = cache.weights[unsigned(row)]
        mass, squares = mass + entry[MASS], squares + entry[NORM]
        unlisted += entry[UNLISTED]
        start, stop = numbers[unsigned(row), START], numbers[unsigned(row), STOP]
        prefetch(terms, start)
        prefetch(terms, stop - 1)
        lists[dense, 0], lists[sparse, 1], lists[sparse, 2] = start, start, stop
        dense += unsigned(stop - start == width)
        sparse += unsigned((stop - start != width) & (stop > start))
    sums[MASS], sums[NORM], by_class = mass, squares, sums[EVIDENCE:]
    for column in range(width):
        by_class[column] = unlisted if column < classes else 0.0
    for word in range(sparse):
        for at in range(lists[word, 1], lists[word, 2], 2):
            by_class[unsigned(cache.term_numbers[unsigned(at)])] += terms[unsigned(at + 1)]
    for word in range(dense):
        start, ahead = lists[word, 0], lists[min(word + unsigned(2), dense - unsigned(1)), 0]
        for column in range(0, width, 8):
            prefetch(terms, ahead + column)
            add_four(terms, start + column, by_class, column)
            add_four(terms, start + column + 4, by_class, column + 4)


@inlined
def _answer(cache: Cache, words: Array, rule: _Rule, results: Results, document: int) -> int:
    scores, added, probabilities = (
        results.scores[document],
        results.added[document],
        results.probabilities[document],
    )
    has_evidence = False
    for place in range(len(scores)):
        scores[place] = rule.scale * scores[place] + added[place]
        has_evidence |= scores[place] != 0
    is_unknown = not has_evidence
    for place in range(len(scores) if is_unknown else 0):
        is_unknown &= not _known(cache, words, place)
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
        known = _known(cache, words, best)
        if share_known(known, _counted(cache, words)) < rule.least_familiar:
            return ANSWERS * best + UNFAMILIAR
    return ANSWERS * best + (SURE if is_sure else UNSURE)


@inner
def _known(cache: Cache, words: Array, place: int) -> int:
    known = 0
    for row in words:
        known += has_count(cache, row, place)
    return known


@inlined
def _counted(cache: Cache, words: Array) -> int:
    """Return how many of some words are no stop words."""
    count = 0
    for row in words:
        count += cache.weights[row, NORM] > 0
    return count
