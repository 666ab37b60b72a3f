"""Words' finished weights under the default rule, kept so that each is worked out only once.

Any commit changes every weight, since N_c is in them all. So a word's key is its hash mixed with a
number that stands for one state of one model, and old entries just fall out of use. Each thread has
one cache for all models. It starts small and grows once. After that, it is emptied when full.
"""

import threading

import numpy as np

from streamnb.arrays.jit import Array, inlined, inner
from streamnb.arrays.machine import either, prefetch, unsigned
from streamnb.arrays.records import Record
from streamnb.arrays.segments import BEYOND
from streamnb.arrays.strings import SEEDS, hash_of
from streamnb.features.buffer import FeatureBuffer
from streamnb.features.names import search
from streamnb.rules.passages import BLOCKS, COLUMNS, LEAST_SPAMS, PITCH, VISIT, turns_for
from streamnb.rules.weights import EVIDENCE, MASS, NORM, YES_OR_NO, weigh_rates, weigh_yes_or_no
from streamnb.store.keys import CORRECTIONS, COUNTERS_PER_KIND, SELECTED
from streamnb.store.table import Cells, cell_at, cells_of, prefetch_word

# An entry is one line of the processor's cache. Of two classes it starts with the columns that
# `passages` names. Of more it has MASS and NORM, and the evidence of any class that it does not
# list. The rest are whole numbers: where its terms START and STOP, its KEY, and its VISIT.
UNLISTED, STOP, START, KEY = 2, 4, 5, 6

# The places in `state`: the latest document's turn, the last that it may take, and how many
# entries, terms and slots are in use.
TURN, _LAST_TURN, _ENTRIES, _TERMS, _SLOTS = range(5)

_FEWEST_ENTRIES, _MOST_ENTRIES = 1 << 12, 1 << 18
_TERMS_PER_ENTRY = 16
# A word's terms are an evidence for every class, and then a correction. A word with few cells has
# only a pair for each: which of those terms it is, and the value. Summing them is bound by memory,
# so they are 32-bit, which is still finer than the logarithm that they come from. Before its terms
# comes a bit for each class that has had the word.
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

    They are in order of arrival, which keeps common words together, and `slots` is a hash table of
    their rows, each under some bits of its key. Row 0 stands for none. `terms` and `term_numbers`
    are also the same. `rows` has the entry of each feature of the latest document, and `distinct`
    those of its words. The rest is working space.
    """

    slots: Array
    weights: Array
    numbers: Array
    terms: Array
    term_numbers: Array
    state: Array
    seeds: Array
    rows: Array
    distinct: Array
    ranges: Array
    spare: Array
    by_age: Array


def _new_cache(entries: int, terms: int) -> Cache:
    memory, term_memory = np.zeros((entries + 1) * COLUMNS), np.empty(terms, np.float32)
    weights = memory[-memory.ctypes.data // 8 % COLUMNS :][: entries * COLUMNS]
    weights = weights.reshape(entries, COLUMNS)
    return Cache(
        np.empty(2 * entries, np.uint32),
        weights,
        weights.view(np.int64),
        term_memory,
        term_memory.view(np.int32),
        np.array((0, 0, 1, 0, 0)),
        SEEDS,
        np.empty(entries, np.int64),
        np.empty(entries, np.int64),
        np.empty((entries, 3), np.int64),
        np.empty(EVIDENCE + max(YES_OR_NO * entries, 2 * COUNTERS_PER_KIND + 8)),
        np.empty((BLOCKS + 1, COLUMNS)),
    )


class _PerThread(threading.local):
    def __init__(self) -> None:
        self.shrink()

    def shrink(self) -> None:
        self.cache = _new_cache(_FEWEST_ENTRIES, _FEWEST_ENTRIES * _TERMS_PER_ENTRY)

    def make_room(self, was_empty: bool) -> Cache:
        """Return an empty cache. One that grew for a huge document shrinks again after it."""
        cache = self.cache
        if was_empty:
            self.cache = _new_cache(2 * len(cache.weights), 2 * len(cache.terms))
        elif len(cache.weights) != _MOST_ENTRIES:
            self.cache = _new_cache(_MOST_ENTRIES, _MOST_ENTRIES * _TERMS_PER_ENTRY)
        else:
            cache.slots[:], cache.state[_ENTRIES], cache.state[_TERMS] = 0, 1, 0
        return self.cache


this_thread = _PerThread()


@inlined
def look_up(
    cache: Cache, buffer: FeatureBuffer, bounds: Array, kinds: Array, model: Model, table: Cells
) -> int:
    """Fill in `rows` and `distinct` for a document's segments, at a new TURN.

    Return how many distinct words it has, less those that only passages have; -1 if it did not fit.
    """
    state, known = cache.state, cache.state[_ENTRIES]
    most_entries = known + bounds[-1] - bounds[0]
    if most_entries > len(cache.numbers):
        return -1
    if state[_SLOTS] < 2 * most_entries:
        _spread(cache, 2 * most_entries)
    state[TURN] = state[_LAST_TURN] + 2  # Words that only passages have get the turn before.
    state[_LAST_TURN] = state[TURN] + turns_for(kinds)
    # Three passes, each loading what the next will need.
    _hash_features(cache, buffer, bounds[0], bounds[-1], model)
    _guess_rows(cache, bounds[-1] - bounds[0])
    words = start = 0
    for segment in range(len(kinds)):
        is_beyond = kinds[segment] == BEYOND
        # Neighbours that are alike go together, since short loops are slow.
        if segment + 1 == len(kinds) or is_beyond != (kinds[segment + 1] == BEYOND):
            stop = bounds[segment + 1] - bounds[0]
            words, start = _visit(cache, start, stop, is_beyond, words, model, table), stop
    is_weighed = state[_ENTRIES] == known or _weigh_new(cache, known, model, table)
    return words if is_weighed else -1


@inlined
def _hash_features(
    cache: Cache, buffer: FeatureBuffer, start: int, stop: int, model: Model
) -> None:
    """Put each feature's key where its row will be."""
    keys, ends, mask = cache.rows, buffer.bounds[start:], cache.state[_SLOTS] - 1
    for place in range(unsigned(stop - start)):
        hashed = hash_of(buffer.data, ends[place], ends[place + unsigned(1)], cache.seeds)
        keys[place] = key = np.int64(hashed) ^ model.salt
        prefetch(cache.slots, key & mask)


@inlined
def _guess_rows(cache: Cache, features: int) -> None:
    """Put in `distinct` the row of whichever of a key's first two slots has its tag, or else 0."""
    keys, guesses, slots, mask = cache.rows, cache.distinct, cache.slots, cache.state[_SLOTS] - 1
    for place in range(unsigned(features)):
        key = keys[place]
        tag = _tag(cache, key)
        row = min(slots[unsigned(key & mask)] ^ tag, slots[unsigned(key + 1 & mask)] ^ tag)
        guesses[place] = row = either(row < len(cache.numbers), row, 0)
        prefetch(cache.numbers, row * COLUMNS)


@inlined
def _visit(
    cache: Cache, start: int, stop: int, is_beyond: bool, words: int, model: Model, table: Cells
) -> int:
    """Replace some features' keys with their rows, and list new ones after so many distinct words.

    Return how many are listed by then. They only ever overwrite guesses that have been read.
    """
    numbers, mask, listed = cache.numbers, cache.state[_SLOTS] - 1, unsigned(words)
    turn = cache.state[TURN] - is_beyond
    new_before = 0 if is_beyond else turn
    for place in range(unsigned(start), unsigned(stop)):
        key, row = cache.rows[place], cache.distinct[place]
        if numbers[unsigned(row), KEY] != key:
            prefetch_word(table, key ^ model.salt)
            row = _row_of(cache, key, mask)
        last = numbers[unsigned(row), VISIT]
        numbers[unsigned(row), VISIT] = max(last, turn)
        cache.rows[place] = cache.distinct[listed] = row
        listed += unsigned(last < new_before)
    return int(np.int64(listed))


@inner
def _row_of(cache: Cache, key: int, mask: int) -> int:
    """Return the row of a key's entry. A new one is yet to be weighed."""
    slot, tag = key & mask, _tag(cache, key)
    while cache.slots[unsigned(slot)]:
        row = int(cache.slots[unsigned(slot)] ^ tag)
        if row < len(cache.numbers) and cache.numbers[unsigned(row), KEY] == key:
            return row
        slot = slot + 1 & mask
    row = int(cache.state[_ENTRIES])
    cache.slots[unsigned(slot)], cache.numbers[unsigned(row), KEY] = tag | row, key
    cache.state[_ENTRIES] += 1
    return row


@inlined
def _tag(cache: Cache, key: int) -> int:
    """Return the bits of a slot that no row needs. They spare loading another key's entry."""
    return key >> 31 & 0xFFFFFFFF & -len(cache.numbers)


@inner
def _spread(cache: Cache, least: int) -> None:
    """Use more slots. The fewer there are, the more of them stay in the processor's cache."""
    size = len(cache.slots)
    while size // 4 >= least:
        size //= 4
    for slot in range(size):
        cache.slots[slot] = 0
    entries, cache.state[_ENTRIES], cache.state[_SLOTS] = cache.state[_ENTRIES], 1, size
    for row in range(1, entries):
        _row_of(cache, cache.numbers[row, KEY], size - 1)


@inlined
def has_count(cache: Cache, row: int, place: int) -> int:
    """Return 1 if the class at a place has had an entry's word; else 0."""
    bits = cache.term_numbers[unsigned(cache.numbers[unsigned(row), START] - 1 - (place >> 5))]
    return int(bits >> (place & 31) & 1)


@inlined
def dense_terms(classes: int) -> int:
    """Return how many terms a word has if it has them all. Zeros pad them to a multiple of 8."""
    return 2 * classes + 7 & ~7


@inner
def _weigh_new(cache: Cache, known: int, model: Model, table: Cells) -> bool:
    """Weigh the entries from row `known` on. Return whether their terms fit."""
    ranges, classes, count = cache.ranges, len(model.per_document), cache.state[_ENTRIES] - known
    for word in range(count):
        hashed = cache.numbers[known + word, KEY] ^ model.salt
        ranges[word, 0], ranges[word, 1] = cells_of(table, hashed)
    for word in range(count):
        row, first, last = known + word, ranges[word, 0], ranges[word, 1]
        start = cache.state[_TERMS] + (classes + 31 >> 5)
        if start + dense_terms(classes) > len(cache.terms):
            return False
        for bits in range(cache.state[_TERMS], start):
            cache.term_numbers[unsigned(bits)] = 0
        cache.numbers[row, START] = cache.state[_TERMS] = start
        if classes == 2:
            cache.weights[row, PITCH] = _read_for_two(cache, word, first, last, model, table)
        elif last - first < classes * _DENSE_FROM:
            _keep_pairs(cache, row, first, last, model, table)
        else:
            _keep_all_terms(cache, row, first, last, model, table)
    if classes == 2:
        weigh_yes_or_no(cache.spare[: count * YES_OR_NO], model.documents)
    for word in range(count):
        row = known + word
        for column in range(YES_OR_NO if classes == 2 else 0):
            cache.weights[row, column] = cache.spare[word * YES_OR_NO + column]
        hashed = cache.numbers[row, KEY] ^ model.salt
        if len(model.stop_hashes) and search(model.stop_hashes, hashed) >= 0:
            cache.weights[row, NORM] = 0  # It has no counts, so its other weights are zero.
    return True


@inlined
def _read_cell(cache: Cache, at: int, model: Model, table: Cells) -> tuple[int, float, int]:
    """Return which term a cell is for, or -1; its rate or correction; and its count, if any.

    A count also sets its class's bit, before the terms that are about to be written.
    """
    counter, value = cell_at(table, at)
    column = counter % COUNTERS_PER_KIND
    if counter >= SELECTED or column >= len(model.places) or model.places[column] < 0:
        return -1, 0.0, 0
    place, is_count = model.places[column], counter < CORRECTIONS
    bits = unsigned(cache.state[_TERMS] - 1 - (place >> 5))
    cache.term_numbers[bits] |= (is_count & (value > 0)) << (place & 31)
    scaled = value * (model.per_document[place] if is_count else 1.0)
    term = either(is_count, place, len(model.per_document) + place)
    return term, scaled, either(is_count, value, 0)


@inlined
def _read_cells(
    cache: Cache, weights: Array, first: int, last: int, model: Model, table: Cells
) -> int:
    """Put a word's rates and corrections where its weights will be. Return its total count."""
    seen = 0
    for column in range(len(weights)):
        weights[column] = 0
    for at in range(first, last):
        term, scaled, count = _read_cell(cache, at, model, table)
        if term >= 0:
            weights[EVIDENCE + term], seen = scaled, seen + count
    return seen


@inlined
def _read_for_two(
    cache: Cache, word: int, first: int, last: int, model: Model, table: Cells
) -> bool:
    """Put a word's row of `weigh_yes_or_no`'s table in `spare`. Return whether it is of a pitch."""
    row = cache.spare[word * YES_OR_NO :]
    weights = row[: EVIDENCE + 4]
    seen = _read_cells(cache, weights, first, last, model, table)
    no, yes = weights[EVIDENCE], weights[EVIDENCE + 1]
    row[0], row[1], row[2], row[3] = no, yes, seen, weights[EVIDENCE + 3] - weights[EVIDENCE + 2]
    return bool(no == 0 and seen >= LEAST_SPAMS)


@inlined
def _keep_all_terms(
    cache: Cache, row: int, first: int, last: int, model: Model, table: Cells
) -> None:
    classes, start = len(model.per_document), cache.state[_TERMS]
    weights = cache.spare[: EVIDENCE + dense_terms(classes)]
    seen = _read_cells(cache, weights, first, last, model, table)
    weigh_rates(weights[: EVIDENCE + 2 * classes], seen, classes, model.documents)
    for term in range(dense_terms(classes)):
        cache.terms[unsigned(start + term)] = weights[EVIDENCE + term]
    _fill_entry(cache, row, weights, 0.0, dense_terms(classes))


@inlined
def _keep_pairs(cache: Cache, row: int, first: int, last: int, model: Model, table: Cells) -> None:
    """Weigh each cell as a class of its own, beside one more that stands for all the rest."""
    classes, width = len(model.per_document), last - first + 1
    weights, pairs = cache.spare[: EVIDENCE + 2 * width], cache.terms[cache.state[_TERMS] :]
    rates, corrections = weights[EVIDENCE:], weights[EVIDENCE + width :]
    rates[width - 1] = corrections[width - 1] = seen = 0
    for cell in range(width - 1):
        term, scaled, count = _read_cell(cache, first + cell, model, table)
        rates[cell], corrections[cell] = scaled * (term < classes), scaled * (term >= classes)
        cache.term_numbers[cache.state[_TERMS] + 2 * cell], seen = max(term, 0), seen + count
    weigh_rates(weights, seen, classes, model.documents)
    unlisted = rates[width - 1]
    for cell in range(width - 1):  # Each has an evidence or a correction, and not both.
        pairs[2 * cell + 1] = rates[cell] - unlisted + corrections[cell]
    _fill_entry(cache, row, weights, unlisted, 2 * (width - 1))


@inlined
def _fill_entry(cache: Cache, row: int, weights: Array, unlisted: float, terms: int) -> None:
    entry = cache.weights[row]
    entry[MASS], entry[NORM], entry[UNLISTED] = weights[MASS], weights[NORM], unlisted
    cache.numbers[row, STOP] = cache.state[_TERMS] = cache.state[_TERMS] + terms
