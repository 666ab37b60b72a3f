"""One limit on the depth of JSON, whichever way it comes."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamnb import Document, InvalidDocument
from streamnb.queues.encoder import encode_document
from streamnb.readers.columns import follow
from streamnb.readers.events import parse_object
from streamnb.values.nesting import MAX_DEPTH, TooDeep, shallow


@given(st.text('[]{}"\\é'), st.sampled_from([1, 40_000]))
def test_only_brackets_outside_strings_count(text, repeats):
    value = text * repeats
    for level in range(MAX_DEPTH):
        value = [text, value] if level % 2 else {text: value}
    assert shallow(json.dumps(value))
    with pytest.raises(TooDeep):
        shallow(json.dumps([value]).encode())


@pytest.mark.parametrize("depth", [MAX_DEPTH + 1, 100_000])
def test_events_paths_and_senders_refuse_it_by_name(depth):
    deep, value = b'{"a":' * depth + b"1" + b"}" * depth, 1
    for _ in range(depth):
        value = [value]
    for use in (
        lambda: parse_object(deep),
        lambda: parse_object(b"\x81\xa1a" * 2000),
        lambda: follow(deep, "a", "x.a"),
        lambda: encode_document(Document("a", metadata=value)),
    ):
        with pytest.raises(InvalidDocument, match="nested over 100"):
            use()


def test_a_plain_text_may_have_any_brackets():
    assert parse_object(b"[{" * 1000) is None
