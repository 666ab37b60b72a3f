import re
import string
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.models import features_of


def words_of(text):
    return features_of(text, "textbook")


@given(st.text(string.printable + "éÜßñЖжΩאבع한글"))
def test_the_textbook_preset_reads_lower_cased_words_and_nothing_else(text):
    assert words_of(text) == re.findall(r"\w+", text.lower())


def test_a_long_text_is_read_to_its_end():
    words = [f"wörd{number}" if number % 7 else f"word{number}" for number in range(300_000)]
    assert words_of(" ".join(words)) == words


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("免费发票", ["免费", "费发", "发票"]),
        ("東京へ行くiPhoneケース", ["東京", "へ", "行", "く", "iphone", "ケー", "ース"]),
        ("สวัสดี", ["สว", "วั", "ัส", "สด", "ดี"]),
        ("你好，世界。", ["你好", "世界"]),
        ("ｶﾞｲﾄﾞ", ["ガイ", "イド"]),
        ("नमस्ते दुनिया", ["नमस्ते", "दुनिया"]),
        ("ΟΔΟΣ οδος", ["οδοσ", "οδοσ"]),
        (unicodedata.normalize("NFD", "Café việt"), ["café", "việt"]),
        ("a\u00a0b\u2003c—d", ["a", "b", "c", "d"]),
    ],
)
def test_any_script_is_split_into_words(text, expected):
    assert words_of(text) == expected


@pytest.mark.parametrize("preset", ["mail", "text"])
@pytest.mark.parametrize(
    ("disguised", "marker"),
    [
        ("free mo\u200bn\u00ade\ufeffy", "trick:invisible-character"),
        ("fr\u0435e m\u03bfn\u0435y", "trick:look-alike-letter"),
        ("ｆｒｅｅ 𝐦𝐨𝐧𝐞𝐲", "trick:styled-letter"),
        ("ꜰʀᴇᴇ ᴍᴏɴᴇʏ", "trick:styled-letter"),
    ],
)
def test_a_disguised_word_is_the_plain_word_and_a_marker(preset, disguised, marker):
    assert set(features_of(disguised, preset)) == {*features_of("free money", preset), marker}


@pytest.mark.parametrize(
    "text", ["сорок сестер", "και το", "می\u200cخواهم", "👨\u200d👩 a \u200b b"]
)
def test_honest_text_gets_no_marker(text):
    assert not [name for name in features_of(text, "text") if name.startswith("trick:")]


def test_russian_and_greek_stay_as_they_are():
    assert words_of("сорок сестер και το IT-отдел") == [
        "сорок",
        "сестер",
        "και",
        "το",
        "it",
        "отдел",
    ]


@pytest.mark.parametrize(
    "padding", [" " * 50_000, "\u200c\u00a0" * 20_000], ids=["spaces", "joiners"]
)
def test_padding_does_not_use_up_the_budget(padding):
    assert "pitch" in features_of(padding + " pitch", "mail")


@given(st.lists(st.sampled_from(["one", "twö", "3", "!", "長い文"]), max_size=60), st.data())
def test_white_space_cannot_move_the_end_of_the_budget(words, data):
    gaps = st.sampled_from([" ", "\r\n", "\t  ", " " * 90])
    spaced = "".join(word + data.draw(gaps) for word in words)
    assert features_of(spaced, "text", max_words=20) == features_of(
        " ".join(words), "text", max_words=20
    )


def test_feature_counts_are_taken_as_they_are():
    assert features_of({"Two Words": 2, "none": 0, "x": 1.0}) == ["Two Words", "Two Words", "x"]


@given(st.lists(st.sampled_from(["ab", "Cd" * 20, "_", "!", "?-", " ", "\n", "\x7f"]), max_size=40))
def test_words_and_runs_of_signs_are_split_wherever_they_fall(pieces):
    text = " ".join(re.findall(r"(?s).{1,40}", "".join(pieces)))
    found = features_of(b"\n" + text.encode(), word_pairs=0)
    assert found == re.findall(r"[a-z]+|[!?-]+", text.lower())
