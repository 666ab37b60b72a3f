import math
from email import message_from_bytes

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamnb.classifier.inputs import as_scanned
from streamnb.protocols.headers import header_size, tag_header
from streamnb.protocols.scores import Score, read_score, score_of
from streamnb.values.verdict import Verdict
from tests.protocols.wire import VERDICT_FIELD

SPAM, HAM = Score("spam", 7.5), Score("ham", -3.0)
HONEST = [b"Subject:no space\n", b"To: a,\n\tb\n", b"X-Spammer: \xff\n", b"not a field\n"]
FORGED = [b"X-Spam-Flag: NO\n", b"x-SPAM-status : No,\n more\n", b"X-Streamnb-Verdict: ham\n"]
BODY = b"\nX-Spam-Flag: quoted in the body\n"
fields = st.lists(st.sampled_from(HONEST + FORGED), max_size=8)


def tag(mail, score=SPAM, shadow=False):
    size = header_size(mail)
    return tag_header(mail[:size], score, shadow) + mail[size:]


def verdict(log_odds, threshold, spam="spam"):
    chances = {spam: 1 / (1 + math.exp(-log_odds)), "ham": 1 / (1 + math.exp(log_odds))}
    label = max(chances, key=chances.get)
    return Verdict(None, label, "sure" if chances[label] > threshold else "unsure", chances)


@given(fields, st.sampled_from([b"\n", b"\r\n"]), st.sampled_from([b"", b"From a 12:00:00\n"]))
def test_forged_fields_go_and_every_other_byte_stays(fields, newline, envelope):
    ours = (
        b"X-Spam-Flag: YES\nX-Spam-Level: *******\n"
        b"X-Spam-Status: Yes, score=7.5 required=5.0 tests=STREAMNB_SPAM\n"
        b"X-Streamnb-Verdict: spam; score=7.5\n"
    )
    mail = b"".join([*fields, BODY])
    expected = b"".join([ours, *(field for field in fields if field in HONEST), BODY])
    assert tag(envelope + mail.replace(b"\n", newline)) == envelope + expected.replace(
        b"\n", newline
    )


@given(st.lists(st.sampled_from([*HONEST, *FORGED, b"\n", b"\r", b" ", b"X-Spam-", b"From "])))
def test_damaged_mail_ends_with_one_verdict_which_is_ours(parts):
    tagged = tag(tag(b"".join(parts)), HAM)
    found = VERDICT_FIELD.findall(tagged[: header_size(tagged)] + b"\n")
    assert [field.split(b":")[1].strip() for field in found] == [
        b"",
        b"No, score=-3.0 required=5.0 tests=STREAMNB_HAM",
        b"ham; score=-3.0",
    ]


def test_shadow_mode_touches_only_its_own_field():
    mail = b"X-Spam-Flag: NO\nX-Streamnb-Verdict: ham\n\nHi"
    assert tag(mail, shadow=True) == b"X-Streamnb-Verdict: spam; score=7.5\nX-Spam-Flag: NO\n\nHi"


@given(st.text())
def test_a_reason_stays_inside_its_field(reason):
    score = Score("untrained", reason=f"{reason}\r\nBcc: x")
    parsed = message_from_bytes(tag(b"\nHi", score))
    assert parsed.keys() == ["X-Spam-Level", "X-Spam-Status", "X-Streamnb-Verdict"]
    assert "yes" not in parsed["X-Spam-Status"].lower()
    assert read_score(parsed["X-Streamnb-Verdict"]).describe() == score.describe()


@pytest.mark.parametrize(
    "route",
    [
        b"From a@b Sat Jan  2 10:00:00 2027\nX-Envelope-From: <a@b>\nX-Envelope-To: c,\n d\n",
        b"X-Envelope-From: a@b\r\nX-Haraka-UUID: 1\r\nX-Haraka-Relay: true\r\n",
        b"".join(FORGED),
    ],
)
def test_the_route_leaves_no_mark_on_what_is_scanned(route):
    assert as_scanned(route + b"From : a\r\n\r\nHi\r\n") == b"From : a\n\nHi\n"


@given(st.floats(-700, 700) | st.floats(4.4, 4.7), st.sampled_from([0, 0.5, 0.99, 1]))
def test_only_sure_spam_reaches_five_points_as_printed(log_odds, threshold):
    given = verdict(log_odds, threshold, spam="Spam")
    score = score_of(given, threshold)
    is_sure_spam = (given.label, given.outcome) == ("Spam", "sure")
    assert score.is_spam == (float(f"{score.points:.1f}") >= 5) == is_sure_spam
    assert read_score(score.describe()) == score


def test_a_point_is_a_unit_of_log_odds_from_the_threshold():
    points = [score_of(verdict(math.log(99) + more, 0.99), 0.99).points for more in (-8, 1, 60)]
    assert points == [-3, 6, 65]


def test_a_model_with_no_spam_class_flags_nothing_and_says_why():
    score = score_of(verdict(50, 0.9, spam="junk"), 0.9)
    assert (score.kind, score.points) == ("untrained", 0)
    assert "no class called spam" in score.reason
