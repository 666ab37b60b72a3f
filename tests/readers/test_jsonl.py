import json

import pytest

from streamnb.values.document import Document
from tests.readers.samples import contents, rows


def lines(*objects):
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in objects)


def test_every_field_is_read(read):
    data = lines(
        {"id": 7, "Text": "a\u2028b", "Label": 1, "title": "T", "metadata": {"n": [1]}, "other": 0},
        {"id": 8.0, "features": {"free": 2}, "labels": ["A ", "a", 2.0]},
        {"id": "9"},
    )
    assert read({"a.jsonl": data}) == [
        Document("a\u2028b", "7", ("1",), "T", {"n": [1]}, "a.jsonl:1"),
        Document({"free": 2}, "8", ("A", "2"), origin="a.jsonl:2"),
        Document(None, "9", origin="a.jsonl:3"),
    ]


OBJECTS = [{"text": "é", "label": "ham"}, {"text": "win", "label": "spam"}]


@pytest.mark.parametrize("name", ["a.json", "export"])
@pytest.mark.parametrize(
    "data",
    [
        lines(*OBJECTS).replace("\n", "\r\n  \r\n"),
        lines(*OBJECTS).encode("utf-16"),
        b"".join(lines(row).encode("utf-8-sig") for row in OBJECTS),
        json.dumps(OBJECTS),
        json.dumps(OBJECTS, indent=2),
    ],
)
def test_json_reads_the_same_however_it_was_saved(read, name, data):
    assert rows(read({name: data})) == [("ham", "é"), ("spam", "win")]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b'{"text": "cut', "Not valid JSON"),
        (b'{"metadata": ' + b"[" * 50_000, "Not valid JSON: it is nested over 100"),
        (b'"text"', "Expected an object"),
        (b'{"body": "x"}', "--text-column"),
        (b'{"text": ["x"]}', "`text` must be text"),
        (b'{"text": "x", "labels": [null]}', "`label` must be text"),
        (b'{"text": "x", "label": "a", "labels": ["b"]}', "both `label` and `labels`"),
        (b'{"text": "x", "features": {}}', "both `text` and `features`"),
        (b'{"features": "x"}', "counts by name"),
        (b'{"text": "\xe9"}', "--encoding"),
        (b'{"text": "' + b"x" * 300_000 + b'"}', "Larger than the limit"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_line_is_named_and_the_rest_is_read(read, small_limit, line, cause):
    first, error, last = read({"a.jsonl": b'{"text": "a"}\n' + line + b'\n{"text": "b"}'})
    assert str(error).startswith("a.jsonl:2: ")
    assert cause in str(error)
    assert contents([first, last]) == ["a", "b"]


def test_a_file_in_another_format_is_given_up(read):
    errors = read({"a.jsonl": "nonsense\n" * 1000})
    assert len(errors) == 101
    assert "the rest was not read" in str(errors[-1])


def test_equal_rows_each_count_and_keep_their_keys_when_relabelled_or_added_to(read):
    def keys(*objects):
        return [document.key for document in read({"a.jsonl": lines(*objects)})]

    row = {"text": "ok", "label": "ham"}
    before = keys(row, row, {**row, "title": "T"}, {"features": {"a": 1, "b": 2}})
    after = keys(
        {**row, "label": "x"}, row, {**row, "title": "T"}, {"features": {"b": 2, "a": 1}}, row
    )
    assert len(set(after)) == 5
    assert after[:4] == before


def test_keys_are_stored_so_they_never_change(read):
    [document] = read({"a.jsonl": lines({"text": "ok"})})
    assert document.key == "29210cc4a133d8256c7147d241614fa8-1"


def test_a_pile_of_combining_marks_is_left_as_it_is(read):
    pile = "a" + "\u0301\u0316" * 1000
    documents = read({"a.jsonl": lines({"text": pile}, {"text": "a\u0301"})})
    assert [document.content for document in documents] == [pile, "á"]
