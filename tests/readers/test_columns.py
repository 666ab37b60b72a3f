import csv
import io
import json

import pandas as pd
import pytest

from streamnb import InvalidDocument, read_rows
from tests.readers.test_jsonl import lines

TICKET = {"subject": "Refund", "body": "I paid twice", "n": 7, "team": "billing", "sum": 1.5}
PATHS = {
    "text": ("ticket.subject", "ticket.body"),
    "category": ("plan",),
    "number": ("ticket.sum",),
    "label": "ticket.team",
}


def table(*rows):
    writer = csv.DictWriter(text := io.StringIO(), rows[0])
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


FLAT = {f"ticket.{name}": value for name, value in TICKET.items()}
FORMS = {
    "reordered.jsonl": lines({"PLAN": " 3 ", "Ticket": dict(reversed(TICKET.items()))}),
    "encoded.jsonl": lines({"ticket": json.dumps(TICKET), "plan": 3.0}),
    "dotted.jsonl": lines(FLAT | {"plan": "3", "ticket": "not looked into"}),
    "encoded.csv": table({"ticket": json.dumps(TICKET), "plan": "3.0"}),
    "dotted": table(FLAT | {"plan": 3}),
}


@pytest.mark.parametrize("name", FORMS)
def test_a_record_is_one_document_however_it_is_nested(read, name):
    [expected] = read({"a.jsonl": lines({"ticket": TICKET, "plan": 3})}, **PATHS)
    assert expected.full_content == ("", ("Refund", "I paid twice"), ("plan=3",))
    [found] = read({name: FORMS[name]}, **PATHS)
    assert (found.full_content, found.key) == (expected.full_content, expected.key)
    assert (found.labels, found.numbers) == (("billing",), {"ticket.sum": 1.5})


def test_keys_with_fields_are_stored_so_they_never_change(read):
    row = {"texts": {"a": "x", "b": "y"}, "categories": {"plan": "pro"}}
    assert read({"a.jsonl": lines(row)})[0].key == "d1947fdc1fc1d1dedea7c0d54b8db892-1"


def test_blank_fields_and_a_file_s_own_categories_leave_a_row_as_it_was(read):
    [plain] = read({"a.jsonl": lines({"text": "ok"})})
    row = {"a": "ok", "b": " ", "plan": "N/A", "categories": ["news"]}
    assert read({"a.jsonl": lines(row)}, text=("a", "b"), category=("plan",))[0].key == plain.key


@pytest.mark.parametrize("texts", [("bdy",), ("ticket.bdy", "note")])
def test_titles_do_not_hide_a_text_column_that_no_row_has(read, texts):
    [error] = read({"a.jsonl": lines(*[{"title": "T", "ticket": TICKET}] * 3)}, text=texts)
    assert f"No row has the text column {texts[0]!r}" in str(error)


def test_some_rows_may_have_only_a_title(read):
    data = lines({"title": "T"}, {"body": "a"}, {"title": "U"})
    assert [each.title for each in read({"a.jsonl": data}, text=("body",))] == ["T", "", "U"]


def test_an_id_beside_blank_cells_is_a_bare_id(read):
    [document] = read({"a.csv": "id,a,b,plan\n7,,,\n"}, text=("a", "b"), category=("plan",))
    assert (document.id, document.content) == ("7", None)


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ({"ticket": "{cut"}, "'ticket.subject' leads into text that is not valid JSON"),
        ({"ticket": [1]}, "not an object"),
        ({"ticket": None}, "No 'ticket.subject' or 'ticket.body'"),
        ({"ticket": {"body": {}}}, "`ticket.body` must be text"),
        ({"ticket": TICKET, "plan": ["a"]}, "'plan' must be text, a number"),
        ({"ticket": TICKET, "plan": "a" * 250}, "'plan' is too long"),
    ],
)
def test_a_bad_field_is_named_and_the_rest_is_read(read, row, cause):
    error, good = read({"a.jsonl": lines(row, {"ticket": TICKET})}, **PATHS)
    assert cause in str(error)
    assert good.labels == ("billing",)


@pytest.mark.parametrize("convert", [lambda frame: frame, pd.DataFrame.convert_dtypes])
def test_a_data_frame_reads_as_the_file_that_it_came_from(read, convert):
    data = "id,text,title,tier,label\n1,a,,3,1\n,b,T,,2\n,,,4,\n"
    frame = convert(pd.read_csv(io.StringIO(data)))
    expected, *others = (
        [(d.id, d.key, d.title, d.full_content, d.labels) for d in documents]
        for documents in (
            read({"a.csv": data}, category=("tier",)),
            read_rows(frame, categories="tier"),
            read_rows(frame.to_dict("records"), categories="tier"),
        )
    )
    assert others == [expected, expected]


def test_a_data_frame_must_have_the_columns_that_are_named():
    with pytest.raises(InvalidDocument, match="No column is named 'pln', only: text, plan"):
        list(read_rows(pd.DataFrame({"text": ["a"], "plan": ["b"]}), categories="pln"))
