import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from streamnb.arrays import strings
from streamnb.arrays.sparse import Rows
from streamnb.store.commands import (
    pack,
    pack_hash_command,
    pack_words,
    parse_numbers,
    spell_numbers,
)
from streamnb.store.corrections import pack_corrections
from streamnb.store.keys import CORRECTIONS
from streamnb.store.state import ModelState
from streamnb.store.table import WordTable
from streamnb.values.errors import IncompatibleFormat
from streamnb.values.settings import PRESETS


def test_the_table_keeps_every_value_as_it_grows():
    chance = np.random.default_rng(0)
    words, classes = 20_000, 9
    hashes = strings.from_list([b"word%d" % n for n in range(words)]).hashes()
    state = ModelState(PRESETS["text"], class_documents=(1,) * classes, class_tokens=(1,) * classes)
    table, expected = WordTable(), np.zeros((2, words, classes), np.int64)
    for _ in range(60):
        plane, label = chance.integers(2), chance.integers(classes)
        rows = chance.choice(words, 3000, replace=False)
        values = chance.integers(-(2**40) * plane, 2**40, len(rows)) * chance.integers(
            0, 2, len(rows)
        )
        table.put(hashes[rows], plane * CORRECTIONS + label, values)
        expected[plane, rows, label] = values
    counts = table.counts(state, hashes)
    assert np.array_equal([counts.words, counts.corrections], expected)
    assert np.array_equal(counts.totals, expected[0].sum(axis=1))


@given(st.sets(st.binary(max_size=40)))
def test_different_words_have_different_hashes_wherever_they_stand(words):
    words = [*words, *(word + b"\0" for word in words if word + b"\0" not in words)]
    hashes = strings.from_list(words).hashes().tolist()
    assert len(set(hashes)) == len(words)
    assert strings.from_list(words[::-1]).hashes().tolist() == hashes[::-1]


@given(st.lists(st.tuples(st.binary(max_size=80), st.integers(0, 2**46)), min_size=1))
def test_kernels_pack_commands_as_hiredis_does(pairs):
    words, values = zip(*pairs, strict=True)
    rows = np.arange(len(pairs), dtype=np.int32)
    packed = pack_words(strings.from_list(words), rows, spell_numbers(np.array(values)))
    arguments = [each for word, value in pairs for each in (word, b"%d" % value if value else b"")]
    assert pack_hash_command("HSET", "k", len(arguments), packed) == pack("HSET", "k", *arguments)
    assert parse_numbers([*arguments[1::2], None]).tolist() == [*values, 0]


@given(st.lists(st.lists(st.just(0) | st.integers(-(2**31), 2**31 - 1), min_size=3, max_size=3)))
def test_packed_corrections_load_as_they_were(rows):
    corrections = np.array(rows, np.int64).reshape(-1, 3)
    ids = 7, 64_511, 10**9
    bounds = np.arange(len(rows) + 1) * 3
    full = Rows(bounds, bounds[1:], (corrections << 16 | np.arange(3)).ravel())
    packed = pack_corrections(full, np.arange(len(rows)), ids).to_list()
    hashes = strings.from_list([b"%d" % n for n in range(len(rows))]).hashes()
    table, state = (
        WordTable(),
        ModelState(PRESETS["text"], class_documents=(1,) * 3, class_tokens=(1,) * 3),
    )
    table.load(
        replace(state, class_ids=ids), hashes, CORRECTIONS, [value or None for value in packed]
    )
    assert table.counts(state, hashes).corrections.tolist() == rows


@pytest.mark.parametrize("value", [b"12", bytes(8)])
def test_damaged_corrections_are_named(value):
    with pytest.raises(IncompatibleFormat, match="corrections are damaged"):
        WordTable().load(
            ModelState(PRESETS["text"]), strings.from_list([b"word"]).hashes(), CORRECTIONS, [value]
        )
