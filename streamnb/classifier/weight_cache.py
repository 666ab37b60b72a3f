"""Words' finished weights under the default rule, kept so that each is worked out only once.

Any commit changes every weight, since N_c is in them all. So a word's key is its hash mixed with a
number that stands for one state of one model, and old entries just fall out of use. Each thread has
one cache for all models. When that fills up it is emptied, and until it is large it also grows.
"""

import threading

import numpy as np

from streamnb.arrays.jit import Array, inlined, inner
from streamnb.arrays.machine import either, prefetch, unsigned
from streamnb.arrays.records import Record
from streamnb.arrays.strings import SEEDS, hash_of
from streamnb.features.buffer import FeatureBuffer
from streamnb.features.names import search
from streamnb.rules.passages import LEAST_SPAMS, PITCH
from streamnb.rules.weights import EVIDENCE, MASS, NORM, YES_OR_NO, weigh_rates, weigh_yes_or_no
from streamnb.store.keys import CORRECTIONS, COUNTERS_PER_KIND, SELECTED
from streamnb.store.table import Cells, cell_at, cells_of, prefetch_word

# An entry is one line of the processor's cache. Of two classes it has the columns that `passages`
# names. Of more it has MASS and NORM, the evidence of any class that it does not list, and where
# its terms start and stop. Then come two whole numbers.
UNLISTED, START, STOP = 2, 3, 4
KEY, VISIT = 6, 7
_COLUMNS = 8

# The places in `state`. An entry is in use if its VISIT is at least OLDEST.
DOCUMENT, OLDEST, _ENTRIES, _TERMS = range(4)

_FEWEST_ENTRIES, _MOST_ENTRIES = 1 << 12, 1 << 18
_TERMS_PER_ENTRY = 16
# A word's terms are an evidence for every class, and then a correction. A word with few cells has
# only a pair for each: which of those terms it is, and the value. Summing them is bound by memory,
# so they are 32-bit, which is still finer than the logarithm that they come from.
_DENSE_FROM = 1 / 3  # Cells to a class.


class Model(Record):
    """What weighing takes from a state. Classes go by their places among the scores.

    Attributes:
        salt: It stands for the state in keys.
        documents: N.
        per_document: 1/N_c.
        places: Each column's place, or -1.
        stop_hashes: Sorted.
    """

    salt: int
    documents: int
    per_document: Array
    places: Array
    stop_hashes: Array


class Cache(Record):
    """`weights` and `numbers` are the same entries, as fractions and as whole numbers.

    `rows` has the entry of each feature of the latest document. The rest is working space.
    """

    weights: Array
    numbers: Array
    terms: Array
    state: Array
    seeds: Array
    rows: Array
    distinct: Array
    missing: Array
    spare: Array


def _new_cache(entries: int, terms: int) -> Cache:
    memory = np.zeros((entries + 1) * _COLUMNS)
    weights = memory[-memory.ctypes.data // 8 % _COLUMNS :][: entries * _COLUMNS]
    weights = weights.reshape(entries, _COLUMNS)
    most = entries // 2
    return Cache(
        weights,
        weights.view(np.int64),
        np.empty(terms, np.float32),
        np.array((2, 1, 0, 0)),
        SEEDS,
        np.empty(most, np.int64),
        np.empty(most + 1, np.int64),
        np.empty((most, 3), np.int64),
        np.empty(max(YES_OR_NO * most, EVIDENCE + 2 * COUNTERS_PER_KIND)),
    )


class _PerThread(threading.local):
    def __init__(self) -> None:
        self.cache = _new_cache(_FEWEST_ENTRIES, _FEWEST_ENTRIES * _TERMS_PER_ENTRY)

    def make_room(self, was_empty: bool) -> Cache:
        """Return an empty cache. One that grew for a huge document shrinks again after it."""
        cache, state = self.cache, self.cache.state
        entries = min(4 * len(cache.weights), _MOST_ENTRIES)
        if was_empty:
            self.cache = _new_cache(2 * len(cache.weights), 2 * len(cache.terms))
        elif entries != len(cache.weights):
            self.cache = _new_cache(entries, entries * _TERMS_PER_ENTRY)
        else:
            state[OLDEST], state[_ENTRIES], state[_TERMS] = state[DOCUMENT] + 2, 0, 0
        return self.cache


this_thread = _PerThread()


@inlined
def look_up(
    cache: Cache, buffer: FeatureBuffer, first: int, stop: int, model: Model, table: Cells
) -> bool:
    """Put the entries of a document's features in `cache.rows`. Return whether there was room.

    Each entry's VISIT is then the state's DOCUMENT, which is even and new with every call.
    """
    numbers, rows, state, missing = cache.numbers, cache.rows, cache.state, cache.missing
    if 2 * (state[_ENTRIES] + stop - first) > len(numbers):
        return False
    state[DOCUMENT] += 2
    visit, oldest, mask, count = state[DOCUMENT], state[OLDEST], len(numbers) - 1, 0
    # Two passes, so that the entries load while the other words are hashed.
    for place in range(unsigned(stop - first)):
        start, end = (
            buffer.bounds[unsigned(first) + place],
            buffer.bounds[unsigned(first + 1) + place],
        )
        rows[place] = key = np.int64(hash_of(buffer.data, start, end, cache.seeds)) ^ model.salt
        prefetch(numbers, (key & mask) * _COLUMNS)
    for place in range(unsigned(stop - first)):
        key = rows[place]
        row = unsigned(key & mask)
        while (numbers[row, KEY] != key) & (numbers[row, VISIT] >= oldest):
            row = unsigned(np.int64(row) + 1 & mask)
        if numbers[row, VISIT] < oldest:
            numbers[row, KEY], missing[count, 0] = key, row
            prefetch_word(table, key ^ model.salt)
            count += 1
        rows[place], numbers[row, VISIT] = row, visit
    state[_ENTRIES] += count
    return count == 0 or _weigh_missing(cache, count, model, table)


@inlined
def has_count(cache: Cache, row: int, place: int, model: Model, table: Cells) -> bool:
    """Whether the class at a place has had an entry's word; with -1, whether any has."""
    start, stop = cells_of(table, cache.numbers[row, KEY] ^ model.salt)
    for at in range(start, stop):
        counter, value = cell_at(table, at)
        if counter < len(model.places) and value > 0 and place in (-1, model.places[counter]):
            return True
    return False


@inner
def _weigh_missing(cache: Cache, count: int, model: Model, table: Cells) -> bool:
    missing, classes = cache.missing, len(model.per_document)
    for word in range(count):
        key = cache.numbers[missing[word, 0], KEY]
        missing[word, 1], missing[word, 2] = cells_of(table, key ^ model.salt)
    if classes == 2:
        _weigh_for_two(cache, count, model, table)
    for word in range(count):
        row = missing[word, 0]
        if classes > 2:
            first, last = missing[word, 1], missing[word, 2]
            if cache.state[_TERMS] + 2 * classes > len(cache.terms):
                return False
            if last - first < classes * _DENSE_FROM:
                _keep_pairs(cache, row, first, last, model, table)
            else:
                _keep_all_terms(cache, row, first, last, model, table)
        hashed = cache.numbers[row, KEY] ^ model.salt
        if len(model.stop_hashes) and search(model.stop_hashes, hashed) >= 0:
            cache.weights[row, NORM] = 0  # It has no counts, so its other weights are zero.
    return True


@inlined
def _read_cell(at: int, model: Model, table: Cells) -> tuple[int, float, int]:
    """Return which term a cell is for, or -1; its rate or correction; and its count, if any."""
    counter, value = cell_at(table, at)
    column = counter % COUNTERS_PER_KIND
    if counter >= SELECTED or column >= len(model.places) or model.places[column] < 0:
        return -1, 0.0, 0
    place, is_count = model.places[column], counter < CORRECTIONS
    scaled = value * (model.per_document[place] if is_count else 1.0)
    term = either(is_count, place, len(model.per_document) + place)
    return term, scaled, either(is_count, value, 0)


@inlined
def _read_cells(weights: Array, first: int, last: int, model: Model, table: Cells) -> int:
    """Put a word's rates and corrections where its weights will be. Return its total count."""
    seen = 0
    for column in range(len(weights)):
        weights[column] = 0
    for at in range(first, last):
        term, scaled, count = _read_cell(at, model, table)
        if term >= 0:
            weights[EVIDENCE + term], seen = scaled, seen + count
    return seen


@inlined
def _weigh_for_two(cache: Cache, count: int, model: Model, table: Cells) -> None:
    missing, spare = cache.missing, cache.spare
    for word in range(count):
        entry, at = cache.weights[missing[word, 0]], word * YES_OR_NO
        seen = _read_cells(entry[:KEY], missing[word, 1], missing[word, 2], model, table)
        no, yes = entry[EVIDENCE], entry[EVIDENCE + 1]
        spare[at], spare[at + 1], spare[at + 2] = no, yes, seen
        spare[at + 3] = entry[EVIDENCE + 3] - entry[EVIDENCE + 2]
        entry[PITCH], entry[PITCH + 1] = no == 0 and seen >= LEAST_SPAMS, 0
    weigh_yes_or_no(spare[: count * YES_OR_NO], model.documents)
    for word in range(count):
        for column in range(YES_OR_NO):
            cache.weights[missing[word, 0], column] = spare[word * YES_OR_NO + column]


@inlined
def _keep_all_terms(
    cache: Cache, row: int, first: int, last: int, model: Model, table: Cells
) -> None:
    classes, start = len(model.per_document), cache.state[_TERMS]
    weights = cache.spare[: EVIDENCE + 2 * classes]
    weigh_rates(weights, _read_cells(weights, first, last, model, table), classes, model.documents)
    for term in range(2 * classes):
        cache.terms[unsigned(start + term)] = weights[EVIDENCE + term]
    _fill_entry(cache, row, weights, 0.0, 2 * classes)


@inlined
def _keep_pairs(cache: Cache, row: int, first: int, last: int, model: Model, table: Cells) -> None:
    """Weigh each cell as a class of its own, beside one more that stands for all the rest."""
    classes, width = len(model.per_document), last - first + 1
    weights, pairs = cache.spare[: EVIDENCE + 2 * width], cache.terms[cache.state[_TERMS] :]
    rates, corrections = weights[EVIDENCE:], weights[EVIDENCE + width :]
    rates[width - 1] = corrections[width - 1] = seen = 0
    for cell in range(width - 1):
        term, scaled, count = _read_cell(first + cell, model, table)
        rates[cell], corrections[cell] = scaled * (term < classes), scaled * (term >= classes)
        pairs[2 * cell], seen = max(term, 0), seen + count
    weigh_rates(weights, seen, classes, model.documents)
    unlisted = rates[width - 1]
    for cell in range(width - 1):  # Each has an evidence or a correction, and not both.
        pairs[2 * cell + 1] = rates[cell] - unlisted + corrections[cell]
    _fill_entry(cache, row, weights, unlisted, 2 * (width - 1))


@inlined
def _fill_entry(cache: Cache, row: int, weights: Array, unlisted: float, terms: int) -> None:
    entry, start = cache.weights[row], cache.state[_TERMS]
    entry[MASS], entry[NORM], entry[UNLISTED] = weights[MASS], weights[NORM], unlisted
    cache.numbers[row, START], cache.numbers[row, STOP] = start, start + terms
    cache.state[_TERMS] += terms
