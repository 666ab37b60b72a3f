from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from streamnb.queues import Delivery
from streamnb.queues.decoder import decode_detail, decode_document, decode_lesson, decode_model
from streamnb.queues.encoder import encode_document, encode_lesson
from streamnb.queues.messages import Detail
from streamnb.values.document import Document
from streamnb.values.errors import InvalidDocument
from streamnb.values.lesson import Lesson

NOW = 1_700_000_000_000_000
names = st.text(st.characters(codec="utf-8", exclude_characters="\0"), min_size=1, max_size=20)
json_values = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**63), 2**63) | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=5,
)
documents = st.builds(
    Document,
    content=st.binary() | st.text() | st.dictionaries(names, st.integers(0, 9)),
    id=st.none() | names,
    labels=st.lists(names.filter(str.strip), max_size=3).map(tuple),
    title=st.text(),
    metadata=json_values,
    origin=names,
    key=names,
    user=st.none() | names,
    numbers=st.none() | st.dictionaries(names, st.floats(-1e9, 1e9), min_size=1, max_size=3),
)


def lesson_of(**fields):
    raw = {k.encode(): v.encode() if isinstance(v, str) else v for k, v in fields.items()}
    return decode_lesson(Delivery(b"1-0", raw), "the entry", NOW)


@given(st.builds(Lesson, documents, st.booleans(), st.booleans(), st.text(), st.integers(0, NOW)))
def test_a_lesson_survives_the_queue(lesson):
    assert decode_lesson(Delivery(b"1-0", encode_lesson(lesson)), "unused", NOW) == lesson


@given(documents)
def test_a_document_to_classify_keeps_all_but_its_labels_and_key(d):
    fields = encode_document(d, "other")
    expected = replace(d, labels=None, key=None)
    assert decode_document(Delivery(b"1-0", fields)) == expected
    assert decode_model(fields, "default") == "other"


FIELDS = b"mail text features id label labels metadata action automatic submitted model title"
FIELDS += b" numbers user texts categories"


@given(
    st.dictionaries(
        st.sampled_from(FIELDS.split()),
        st.binary() | st.sampled_from([b"1", b"[[1]]", b'{"a":[]}', b'{"a":1e999}', b'"\xff"']),
    )
)
def test_any_fields_decode_or_are_refused_with_a_reason(fields):
    with suppress(InvalidDocument):
        decode_model(fields, "default")
        assert decode_document(Delivery(b"1-0", fields)).content is not None
        assert decode_lesson(Delivery(b"1-0", fields), "entry", NOW).submitted is not None


def test_only_a_text_with_no_identity_takes_its_entrys():
    assert lesson_of(text="a", label="x").document.key == "the entry"
    assert lesson_of(text="a", label="x", key="row").document.key == "row"
    assert lesson_of(text="a", label="x", id="7").document.key is None
    assert lesson_of(mail="a", label="x").document.key is None
    assert lesson_of(text="a", action="unlearn").document.key is None


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"version": "3"}, "Upgrade streamnb"),
        ({"mail": "a"}, "only one of `mail`"),
        ({"text": b"\xff"}, "`text` must be text in UTF-8"),
        ({"text": None, "body": "a"}, "needs one of the fields"),
        ({"label": None}, "needs a `label`"),
        ({"label": None, "labels": '"spam"'}, "JSON array"),
        ({"labels": '["spam"]'}, "only one of `label`"),
        ({"action": "forget"}, "`learn` or `unlearn`"),
        ({"automatic": "maybe"}, "`automatic`"),
        ({"submitted": str(NOW * 1000)}, "past time in microseconds"),
        ({"metadata": "{"}, "valid JSON"),
        ({"metadata": "[" * 101 + "]" * 101}, "nested over 100"),
        ({"text": None, "features": '{"a": -1}'}, "whole number"),
    ],
)
def test_a_bad_message_is_refused_with_its_cause(fields, reason):
    merged = {"text": "a", "label": "spam"} | fields
    with pytest.raises(InvalidDocument, match=reason):
        lesson_of(**{name: value for name, value in merged.items() if value is not None})


@pytest.mark.parametrize("metadata", [object(), "x" * 2**21], ids=["not JSON", "too large"])
def test_unusable_metadata_is_refused_before_sending(metadata):
    with pytest.raises(InvalidDocument, match="metadata"):
        encode_document(Document("a", metadata=metadata))


def test_numbers_need_no_text_and_null_is_unknown():
    document = lesson_of(numbers='{"a": 1.5, "b": null}', labels="[]").document
    assert (document.content, document.numbers, document.labels) == ("", {"a": 1.5}, ())
    with pytest.raises(InvalidDocument, match="'a' must be a number"):
        lesson_of(numbers='{"a": "1,5"}', label="x")


def test_only_a_message_with_texts_or_categories_is_kept_from_older_workers():
    assert b"version" not in encode_document(Document("a", categories={"plan": None}))
    assert encode_document(Document("a", categories={"plan": "pro"}))[b"version"] == b"2"
    assert encode_document(Document(texts={"body": "a"}))[b"version"] == b"2"


def test_a_version_1_producer_s_own_categories_stay_ignored():
    assert lesson_of(text="a", label="x", categories="a,b").document.categories is None
    assert lesson_of(label="x", categories='{"a": 1}').document.categories == {"a": 1}
    with pytest.raises(InvalidDocument, match="`categories` must map"):
        lesson_of(text="a", label="x", categories="[1]", version="2")


def test_a_long_text_travels_as_the_content_and_stays_the_same_document():
    document = Document(texts={"subject": "hello", "body": "word " * 500_000})
    fields = encode_document(document)
    assert len(fields[b"texts"]) < 100
    assert decode_document(Delivery(b"1-0", fields)).full_content == document.full_content


def test_details_are_flags_and_a_count():
    assert decode_detail({b"explain": b"True"}) == Detail(15)
    assert decode_detail({b"explain": b"0", b"top": b"3", b"perplexity": b"1"}) == Detail(0, True)
    for fields in ({b"explain": b"5"}, {b"explain": b"1", b"top": b"-1"}):
        with pytest.raises(InvalidDocument, match="must be"):
            decode_detail(fields)
