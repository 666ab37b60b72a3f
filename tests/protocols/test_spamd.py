import zlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamnb.protocols import spamd
from streamnb.protocols.scores import Score
from streamnb.protocols.spamd import Parser, Refusal, Request
from tests.protocols.wire import cuts, damage, damaged, pieces, spamd_request

MAIL = b"Subject: hi\r\n\r\nSome words.\r\n" * 3
REQUESTS = [
    spamd_request("CHECK", MAIL, "User: ann@example.org", "Unknown: 1"),
    spamd_request("PROCESS", zlib.compress(MAIL), "Compress: zlib"),
    spamd_request("TELL", MAIL, "Message-class: spam", "Set: local, remote"),
    b"HEADERS SPAMC/1.4\r\nUser: default\r\n\r\n" + MAIL,
    b"CHECK SPAMC/1.5\n\n" + MAIL,
]


def parse(*parts):
    parser, mail = Parser(), b""
    for part in parts:
        mail += b"".join(parser.feed(part))
    if not parser.is_complete:
        parser.end()
    return parser.request, mail


def outcome(*parts):
    try:
        return parse(*parts)
    except Refusal as refusal:
        assert refusal.reply().count(b"\n") == 1  # noqa: PT017
        return None


@given(st.sampled_from(REQUESTS), cuts)
def test_a_split_request_parses_like_a_whole_one(data, places):
    assert parse(*pieces(data, places)) == parse(*pieces(data, range(len(data)))) == parse(data)
    assert parse(data)[1] == MAIL


@given(st.sampled_from(REQUESTS), damage, cuts)
def test_a_damaged_request_is_parsed_or_refused_however_it_is_split(data, changes, places):
    data = damaged(data, changes)
    assert outcome(*pieces(data, places)) == outcome(data)


@pytest.mark.parametrize("data", REQUESTS[:3])
def test_a_truncated_request_is_never_complete(data):
    assert not any(outcome(data[:size]) for size in range(len(data)))


@pytest.mark.parametrize(
    "data",
    [
        b"GET / HTTP/1.1\r\n",
        b"x" * spamd.MAX_HEAD_BYTES,
        b"CHECK SPAMC/1.5\r\n" + b"A: b\r\n" * 2000,
        b"CHECK SPAMC/1.5\r\nContent-length: -1\r\n\r\n",
        b"CHECK SPAMC/1.5\r\nContent-length: 999999999999\r\n\r\n",
        spamd_request("TELL", MAIL, "Message-class: spam", "Set: local", "Remove: local"),
        spamd_request("TELL", MAIL, "Set: local"),
        spamd_request("CHECK", zlib.compress(bytes(2**26 + 1), 1), "Compress: zlib"),
    ],
    ids=range(8),
)
def test_a_bad_request_is_refused_without_waiting_for_more(data):
    with pytest.raises(Refusal):
        sum(map(len, Parser().feed(data)))


def test_exim_gets_no_length_and_spamc_an_exact_one():
    ending = b"Spam: True ; 9.5 / 5.0\r\n\r\nspam; score=9.5\n"
    old, new = (spamd.verdict_reply(Request("REPORT", (1, v)), Score("spam", 9.5)) for v in (2, 5))
    assert old == b"SPAMD/1.1 0 EX_OK\r\n" + ending
    assert new == b"SPAMD/1.1 0 EX_OK\r\nContent-length: 16\r\n" + ending
