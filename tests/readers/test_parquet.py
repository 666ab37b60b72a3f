"""A Parquet file gives the documents that the same rows give as JSON Lines."""

import datetime
import gzip
import io
import json
import sys
from decimal import Decimal

import pyarrow
import pyarrow.parquet
import pytest
from msgspec.structs import replace

from streamnb.values.errors import InvalidDocument

PLAIN = [{"Text": f"büy {number % 700}", "label": number % 3} for number in range(1200)]
NESTED = [
    {"id": 7, "ticket": {"body": "a", "price": 1.5}, "tags": ["x", "y"], "a.b": "shop"},
    {"id": None, "ticket": {"body": "b", "price": None}, "tags": [], "a.b": None},
]
NESTED_OPTIONS = {
    "text": ("ticket.body",),
    "number": ("ticket.price",),
    "category": ("a.b",),
    "label": "tags",
}
FEATURES = [{"features": {"a": 1}}, {"features": {"b": 2}}]


def parquet(rows, **options):
    table = pyarrow.Table.from_pylist(rows) if isinstance(rows, list) else pyarrow.table(rows)
    file = io.BytesIO()
    pyarrow.parquet.write_table(table, file, **options)
    return file.getvalue()


def nameless(documents):
    return [replace(document, origin=None) for document in documents]


@pytest.mark.parametrize(
    ("rows", "options"), [(PLAIN, {}), (NESTED, NESTED_OPTIONS), (FEATURES, {})]
)
def test_rows_mean_what_they_mean_in_json(read, rows, options):
    expected = nameless(read({"a.jsonl": "\n".join(map(json.dumps, rows))}, **options))
    data = parquet(rows, row_group_size=500, compression="zstd")
    assert nameless(read({"a.parquet": data}, **options)) == expected
    assert nameless(read({"misnamed.csv.gz": gzip.compress(data)}, **options)) == expected
    parts = {"set/part-0.parquet": data, "set/_SUCCESS": b"", "set/.part-0.crc": b"crc\0\1"}
    assert nameless(read(parts, "set", **options)) == expected


def test_parquets_own_types_are_read_and_unused_columns_are_not(read):
    columns = {
        "text": [b"caf\xc3\xa9", b"caf\xe9", None],
        "label": pyarrow.array(["a", "b", "c"]).dictionary_encode(),
        "price": [Decimal("1.50")] * 3,
        "weight": [float("nan")] * 3,
        "day": [datetime.date(2020, 1, 2)] * 3,
        "metadata": pyarrow.array([[("k", 1)]] * 3, pyarrow.map_("string", "int8")),
        "never": pyarrow.array([2**62] * 3, pyarrow.timestamp("ms")),
    }
    options = {"number": ("price", "weight"), "category": ("day",)}
    good, bad, blank = read({"a.parquet": parquet(columns)}, **options)
    assert (good.content, good.labels, good.origin) == ("café", ("a",), "a.parquet#1")
    assert (good.numbers, good.metadata) == ({"price": 1.5}, {"k": 1})
    assert good.categories == {"day": "2020-01-02"}
    assert str(bad).startswith("a.parquet#2: A column holds bytes")
    assert blank.content == ""


@pytest.mark.parametrize(
    ("data", "options", "cause"),
    [
        (parquet([{"body": "a", "label": "b"}]), {}, "'text', only: body, label"),
        (parquet(PLAIN), {"text": ("body",)}, "'body', only: Text, label"),
        (parquet(PLAIN)[:-20], {}, "cut short"),
        (parquet(PLAIN), {"format": "mail"}, "Leave out --format"),
    ],
    ids=["no text", "misspelt", "cut", "claimed"],
)
def test_a_file_that_cannot_be_read_is_one_problem(read, data, options, cause):
    (item,) = read({"a.parquet": data}, **options)
    assert isinstance(item, InvalidDocument)
    assert cause in str(item)


def test_without_pyarrow_the_extra_is_named(read, monkeypatch):
    data = parquet(PLAIN)
    monkeypatch.setitem(sys.modules, "pyarrow.parquet", None)
    assert ".[parquet]" in str(*read({"a.parquet": data}))
