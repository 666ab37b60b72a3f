"""Several texts and categories, and what Python callers may pass for documents."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamnb import Classifier, Document, InvalidDocument, Refused, evaluate, read_rows
from streamnb.features.identity import digests
from streamnb.queues import Delivery
from streamnb.queues.decoder import decode_document
from streamnb.queues.encoder import encode_document
from tests.models import features_of

names = st.text("abc", min_size=1, max_size=3)
texts = st.dictionaries(names, st.none() | st.text(), min_size=1, max_size=4)
values = (
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.text(st.characters(codec="utf-8", min_codepoint=1), max_size=6)
)
categories = st.dictionaries(names, values, max_size=3)


def features(preset="text", **fields):
    return sorted(features_of(Document(**fields).full_content, preset))


@given(texts, categories)
def test_a_record_is_the_same_in_any_order_as_a_row_and_through_a_queue(texts, categories):
    document = Document(title="T", texts=texts, categories=categories)
    row = {"title": "T", "t": dict(reversed(texts.items())), **dict(reversed(categories.items()))}
    [read] = read_rows([row], text=[f"t.{name}" for name in texts], categories=list(categories))
    queued = decode_document(Delivery(b"1-0", encode_document(document)))
    assert read.full_content == queued.full_content == document.full_content
    assert len(set(digests([document, read, queued]))) == 1


@given(texts)
def test_each_text_is_read_as_if_it_were_the_only_one(texts):
    alone = [each for name, text in texts.items() for each in features(texts={name: text})]
    assert features(texts=texts) == sorted(alone)


@pytest.mark.parametrize("preset", ["text", "mail"])
def test_long_texts_leave_each_other_their_budgets(preset):
    found = features(preset, texts={"a": "one " * 5000, "b": "two " * 5000, "c": "three"})
    assert {"one", "two", "three"} <= set(found)
    assert found.count("one") <= 1000


@pytest.mark.parametrize("value", [3, "3", 3.0, " 3.0 ", "３", np.int8(3), np.float32(3)])
def test_a_category_is_one_feature_however_it_is_spelled(value):
    blanks = {"a": None, "b": " ", "c": float("nan"), "d": pd.NA, "e": "NULL", "f": "#REF!"}
    assert features(categories={"Tier ": value, **blanks}) == ["tier=3"]


def test_digests_are_stored_so_they_never_change():
    plain = Document("ok", title="T", numbers={"n": 1})
    blank = Document(title="T", numbers={"n": 1}, texts={"a": "ok", "b": ""}, categories={"c": ""})
    full = Document(texts={"a": "x", "b": "y"}, categories={"plan": "pro"})
    assert digests([plain, blank, full]) == ["141641af2d10941aa97b92d7393ff916"] * 2 + [
        "f7a08a418d75ee3980f3803b4f0c873c"
    ]


@pytest.mark.parametrize("preset", ["text", "mail", "textbook"])
def test_a_category_decides_is_explained_and_is_unlearned(preset):
    model = Classifier.scratch(preset)
    plans = ["Pro", "free"] * 20
    tickets = [Document(texts={"a": "hi", "b": "help"}, categories={"plan": p}) for p in plans]
    receipts = model.learn_many(tickets, plans)
    verdict = model.classify(tickets[0], explain=True)
    assert (verdict.label, verdict.reason) == ("Pro", None)
    assert verdict.explanations[0].contributions[0][0] == "plan=pro"
    with pytest.raises(Refused, match="Another document"):
        model.learn(tickets[1], "Pro", id=receipts[0].id)
    model.unlearn_many(ids=[each.id for each in receipts])
    assert model.stats().vocabulary == 0


@pytest.mark.parametrize("blank", ["", " \n", b"", Document(texts={"a": ""}, categories={"b": ""})])
def test_an_empty_document_is_not_learned(blank):
    with pytest.raises(Refused, match="It is empty"):
        Classifier.scratch().learn(blank, "spam", id="7")


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"texts": ["a"]}, "`texts` must map"),
        ({"texts": {"a": 1}}, "'a' must be text"),
        ({"texts": {str(n): "a" for n in range(101)}}, "up to 100"),
        ({"categories": "pro"}, "`categories` must map"),
        ({"categories": {1: "a"}}, "name must be text"),
        ({"categories": {"a": "\0"}}, "NUL"),
        ({"id": 1.5}, "id must be text"),
        ({"id": True}, "id must be text"),
    ],
)
def test_a_bad_field_is_refused_with_its_cause(fields, cause):
    with pytest.raises(Refused, match=cause):
        Classifier.scratch().learn(Document("a", **fields), "x")


def test_a_data_frame_is_read_by_the_model_s_own_columns():
    tickets = [{"body": "refund"}, {"body": "crash"}]
    frame = pd.DataFrame({"Ref": [1, 2], "ticket": tickets, "plan": ["pro", "free"], 7: [0, 0]})
    columns = {"text": ("ticket.body",), "category": ("plan",), "id": ("ref",), "label": ("team",)}
    classifier = Classifier.scratch("textbook")
    classifier.set_columns(columns)
    classifier.learn_many(frame.assign(team=["billing", "support"]))
    named = read_rows(frame, text="ticket.body", categories="plan", id="ref")
    verdicts = classifier.classify_many(frame)
    assert verdicts == classifier.classify_many(named)
    assert [(each.id, each.label) for each in verdicts] == [("1", "billing"), ("2", "support")]
    assert [each.status for each in classifier.unlearn_many(frame)] == 2 * ["unlearned"]


def test_a_data_frame_gives_its_rows_and_not_its_names():
    frame = pd.DataFrame({"id": [1, 2], "text": ["fun", "dull"], "label": ["pos", "neg"]})
    model = Classifier.scratch("textbook")
    assert [each.id for each in model.learn_many(frame)] == ["1", "2"]
    assert model.classify_many(frame[["text"]]) == model.classify_many(["fun", "dull"])
    assert evaluate(frame, test=frame, preset="textbook").documents == 2
    with pytest.raises(InvalidDocument, match="No column is named 'text'"):
        model.classify_many(frame.set_axis(["a", "b", "c"], axis=1))
    model.unlearn_many(ids=frame[["id"]])
    model.learn_many(frame[["text"]], frame[["label"]])
    assert {name: each.documents for name, each in model.stats().classes.items()} == {
        "pos": 1,
        "neg": 1,
    }


@pytest.mark.parametrize("id", [7, 7.0, np.int64(7)])
def test_a_whole_number_is_an_id(id):
    model = Classifier.scratch()
    assert model.learn(Document("a", id), "x").id == "7"
    assert model.unlearn(id=id).status == "unlearned"
