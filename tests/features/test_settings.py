from collections import Counter

import pytest

from streamnb import Classifier, InvalidSettings
from tests.models import features_of

EVERY_PATTERN = "numbers,part_numbers,chemicals,emails,urls"


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("https://example.com/a?b=12", "urls"),
        ("WWW.example.com", "urls"),
        ("sales+1@example.co.uk", "emails"),
        ("H2SO4", "chemicals"),
        ("CO2", "chemicals"),
        ("2,4-dinitrophenol", "chemicals"),
        ("XK-4471-B", "part_numbers"),
        ("74HC595", "part_numbers"),
        ("1,250.75", "numbers"),
    ],
)
def test_a_pattern_collapses_into_one_feature(text, name):
    features = features_of(f"für {text} now", "textbook", collapse=EVERY_PATTERN)
    assert features == ["für", f"pattern:{name}", "now"]


def test_users_patterns_apply_to_html_mail_too_and_leave_the_rest_alone():
    mail = b"Content-Type: text/html\nSubject: On T-1\n\n<p class=x>See T-<b>22</b> today"
    features = features_of(mail, patterns={"ticket": r"(T|U)-\d+"}, collapse="urls")
    assert features.count("pattern:ticket") == 2
    assert {"html:class", "today", "subject:on"} <= set(features)
    assert "22" not in features


def test_title_words_and_their_sentences_can_be_upweighted():
    text, title = "Prices fell. The cat slept! The end", "The cat"
    features = features_of(text, "textbook", title, title_weight=3, title_sentence_weight=2)
    assert Counter(features) == {"cat": 5, "the": 6, "slept": 2, "prices": 1, "fell": 1, "end": 1}


def test_stop_words_are_dropped_in_any_case():
    features = features_of("THE café is NOT Über", "textbook", "The end", stop_words="english,ÜBER")
    assert features == ["end", "café", "not"]


@pytest.mark.parametrize(("pairs", "expected"), [("true", ["a b", "b c"]), (2, ["a b"]), (0, [])])
def test_word_pairs(pairs, expected):
    assert features_of("a, b c", "textbook", word_pairs=pairs) == ["a", "b", "c", *expected]


@pytest.mark.parametrize(
    ("preset", "settings", "message"),
    [
        ("text", {"title_weight": 2}, "count=occurrences"),
        ("textbook", {"collapse": "phones"}, "phones"),
        ("textbook", {"patterns": {"x": "a*"}}, "empty text"),
        ("textbook", {"patterns": "x:(a"}, "Bad pattern"),
        ("textbook", {"priors": "a:0.8,b:0.8"}, "more than 1"),
        ("textbook", {"alpha": 2, "m": 3}, "additive"),
        ("mail", {"alpha": 2}, "own smoothing"),
    ],
)
def test_a_setting_that_would_be_ignored_is_refused(preset, settings, message):
    with pytest.raises(InvalidSettings, match=message):
        Classifier.scratch(preset, **settings)
