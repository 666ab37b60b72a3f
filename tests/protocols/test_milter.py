import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamnb.classifier.inputs import as_scanned
from streamnb.protocols.milter import ProtocolError, Session
from streamnb.protocols.scores import Score
from tests.protocols import wire
from tests.protocols.wire import edited, frame, frames, milter_mail, options

MAIL = b"Subject:  two spaces\nTo: a,\n\tb\n\nSome words.\n"
FORGED = b"X-Spam-Flag: NO\nx-spam-flag: no\nX-Spam-Score: -9\nX-SPAM-FLAG: No\n" + MAIL
TALK = options() + milter_mail(FORGED) + frame(b"A") + milter_mail(MAIL) + frame(b"Q")


def converse(*parts, action="tag", limit=10**6):
    mails = []

    def decide(mail):
        mails.append(mail._replace(if_stuck=b""))  # That depends on what has been sent so far.
        return Score("ham", -1.0), action

    session = Session(decide, limit, quarantines=action == "quarantine")
    return frames(b"".join(map(session.feed, parts))), mails


def outcome(*parts):
    try:
        return converse(*parts)
    except ProtocolError:
        return None


@given(wire.cuts)
def test_a_split_session_goes_like_a_whole_one(places):
    by_byte = converse(*wire.pieces(TALK, range(len(TALK))))
    assert converse(*wire.pieces(TALK, places)) == by_byte == converse(TALK)
    assert [as_scanned(mail.content) for mail in by_byte[1]] == [MAIL, MAIL]


@given(wire.damage, wire.cuts)
def test_a_damaged_session_goes_on_or_is_refused_however_it_is_split(changes, places):
    data = wire.damaged(TALK, changes)
    assert outcome(*wire.pieces(data, places)) == outcome(data)


@given(st.lists(st.tuples(st.sampled_from(b"DCHMRTLNBEAUK"), st.binary(max_size=20))))
def test_events_in_any_order_get_one_answer_for_each_end_of_mail(events):
    result = outcome(options(), *(frame(bytes([command]), data) for command, data in events))
    if result:
        assert result[0].count((b"c", b"")) == sum(command == ord("E") for command, _ in events)


def test_a_server_with_no_flags_gets_an_answer_to_each_event_and_the_same_mail():
    replies, [mail] = converse(options(0, version=2), milter_mail(MAIL, keeps_space=False))
    assert b"".join(command for command, _ in replies) == b"Occccchhhc"
    assert replies[0][1][:4] == (2).to_bytes(4)
    assert replies[-2] == (b"h", b"X-Streamnb-Verdict\0ham; score=-1.0\0")
    assert as_scanned(mail.content) == MAIL


@pytest.mark.parametrize("limit", [10, 1000])
def test_forged_fields_go_even_from_mail_too_large_to_keep_whole(limit):
    replies, [mail] = converse(options(), milter_mail(FORGED), limit=limit)
    assert (mail.content == FORGED[:10], mail.is_whole) == (limit == 10, limit != 10)
    result = edited(FORGED, replies)
    assert wire.VERDICT_FIELD.sub(b"", result) == MAIL
    assert len(wire.VERDICT_FIELD.findall(result)) == 3


@pytest.mark.parametrize(("times", "kept"), [(1, 10_000), (2, 5000), (3, None)])
def test_a_mail_that_must_give_way_keeps_its_start_while_that_is_worth_judging(times, kept):
    mails = []
    session = Session(lambda mail: mails.append(mail) or (Score("ham"), "tag"), 10**6)
    session.feed(options() + frame(b"B", b"a" * 19_999))
    assert all(session.keep_less() for _ in range(times))
    session.feed(frame(b"B", b"b") + frame(b"E") + milter_mail(MAIL))
    assert mails[0].content == (kept and b"\n".ljust(kept, b"a"))
    assert [mail.is_whole for mail in mails] == [False, True]


def test_more_forged_fields_than_can_be_removed_defer_the_mail():
    replies, _ = converse(options(), frame(b"L", b"X-Spam-Flag\0NO\0") * 50_000, frame(b"E"))
    assert replies[1:] == [(b"y", b"451 4.7.1 Too many X-Spam headers\0")]


def test_an_aborted_mail_leaves_nothing_behind():
    _, [mail] = converse(options(), milter_mail(FORGED)[:-5], frame(b"A"), frame(b"E"))
    assert (mail.content, mail.user) == (b"\n", None)


@pytest.mark.parametrize(
    ("recipients", "mailer", "user"),
    [
        (["Ann@a.org", "ann@a.org"], b"virtual", "ann@a.org"),
        (["ann@a.org"], b"local", "ann"),
        (["ann@a.org", "bob@a.org", "bob@a.org"], b"virtual", None),
    ],
)
def test_only_a_lone_recipient_is_the_user(recipients, mailer, user):
    assert converse(options(), milter_mail(MAIL, recipients, mailer=mailer))[1][0].user == user


@pytest.mark.parametrize("data", [b"CHECK SPAMC/1.5", bytes(5), frame(b"E"), options(actions=1)])
def test_what_is_no_mail_server_is_refused_at_once(data):
    assert outcome(data) is None
