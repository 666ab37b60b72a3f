import random
import re
import sys
import unicodedata

import numpy as np
import pytest

from streamnb.features.characters import TABLE_SIZE, characters
from streamnb.features.folding import plain_text
from streamnb.features.matcher import Matcher
from streamnb.features.pieces import TEXT
from streamnb.values.handwritten import HandRule
from tests.models import features_of

LOOK_ALIKE, STYLED = "trick:look-alike-letter", "trick:styled-letter"
ATOMS = r"ж д жд \w \W \s \S \d \D . , [жя] [^ж] [\w,] [^\s] [\W1] (ж|д,) \x20"
HONEST = """
    café ёлка йод ѓубре नमस्ते ọ̀rọ̀ ą́ą́ сорок και 한글 հայերեն
    TNFα NFκB ΔT kΩ μA SMSка iPhoneы Skypeом וPayPal
"""


def read(text):
    return set(features_of(text, "text"))


def matches(pattern, text):
    return Matcher([HandRule(pattern, "spam")])([[(TEXT, text.encode())]])[0, 0]


@pytest.mark.parametrize(
    "spellings",
    [
        "straße STRASSE STRAẞE",
        "ışık IŞIK",
        "indirim İNDİRİM i\u0307ndirim",
        "οδος ΟΔΟΣ",
        "ﬁnal FINAL",
        "مال مَالٌ مـــال",
        "أمل ا\u0654مل",
        "שלום שָׁל֑וֹם \ufb2aלום",
        "замок за\u0301мок замо\u0300к",
        "việt viê\u0323t vie\u0323\u0302t",
    ],
)
def test_honest_spellings_of_a_word_are_one_feature(spellings):
    first, *others = map(read, spellings.split())
    assert all(other == first for other in others)
    assert not any(name.startswith("trick:") for name in first)


def test_every_letter_folds_as_its_other_cases_do():
    letters = [chr(point) for point in range(128, TABLE_SIZE)]
    letters = [each for each in letters if each.swapcase() != each and each.isalpha()]
    # Newer Pythons know cases that the table does not, and ʀ is read as a styled r.
    letters = [each for each in letters if each not in "Ʀʀ"]
    letters = [each for each in letters if unicodedata.ucd_3_2_0.category(each.upper()[0]) != "Cn"]
    lower, upper = (
        features_of(" . ".join(map(case, letters)), "text", max_words=0, word_pairs=0)
        for case in (str.lower, str.upper)
    )
    assert lower == upper


@pytest.mark.parametrize(
    "word",
    HONEST.split(),
)
def test_honest_words_stay_as_they_are(word):
    assert word.lower() in read(word)
    assert not any(name.startswith("trick:") for name in read(word))


@pytest.mark.parametrize("text", ["1\ufe0f\u20e3", "🅿\ufe0fParking", "🅰", "🇩🇪", "a =\u0338 b"])
def test_honest_symbols_get_no_marker(text):
    assert not any(name.startswith("trick:") for name in read(text))


def test_the_textbook_preset_keeps_honest_spellings_apart():
    words = ["große", "ışık", "مَالٌ", "שָׁלוֹם", "за\u0301мок", "ifnγ", "1\u20e3"]
    assert features_of(" ".join(words), "textbook") == words


@pytest.mark.parametrize(
    ("disguised", "plain", "marker"),
    [
        ("lօaո", "loan", LOOK_ALIKE),
        ("ᏔIN ꓑay", "win pay", LOOK_ALIKE),
        ("your,тax", "your,tax", LOOK_ALIKE),
        ("για,τo", "για,το", LOOK_ALIKE),
        ("lотtery", "lottery", LOOK_ALIKE),
        ("cкидкa Bыигpыш", "скидка выигрыш", LOOK_ALIKE),
        ("пοдαрοк", "подарок", LOOK_ALIKE),
        ("δώpo", "δώρο", LOOK_ALIKE),
        ("наш,cоpт,оpех", "наш,сорт,орех", LOOK_ALIKE),
        ("find,cоpy", "find,copy", LOOK_ALIKE),
        ("must,рау,first", "must,pay,first", LOOK_ALIKE),
        ("w\u0336i\u0336n\u0336 c\u0332afe\u0301\u0332", "win café", STYLED),
        ("w\u20ddi\u20den\u0489", "win", STYLED),
        ("🅑🅤🅨 🅿🅰\ufe0f🆈 ⒩⒪⒲ ⓐ🄽", "buy pay now an", STYLED),
    ],
)
def test_a_disguise_is_the_plain_word_and_a_marker(disguised, plain, marker):
    assert read(disguised) == read(plain) | {marker}


def test_every_format_character_is_dropped():
    points = [p for p in range(sys.maxunicode) if unicodedata.category(chr(p)) == "Cf"]
    points += [0x34F, 0x17B4, 0x2065, 0x3164, 0xFFA0, 0xFFF0, 0xE0100]
    text = " ".join(f"lo{chr(point)}an" for point in points)
    assert features_of(text, "textbook") == ["loan"] * len(points)


@pytest.mark.parametrize("seed", range(20))
def test_random_disguises_are_undone(seed):
    chance = random.Random(seed)
    swaps = dict(zip("аеорсхaeopcx", "aeopcxаеорсх", strict=True))
    accents = [chr(point) for point in range(0x316, 0x322)] + ["\u0301", "\u0308"]
    for word in ("распродажа", "переход", "perfect", "exchange"):
        swapped = "".join(swaps.get(x, x) if chance.random() < 0.5 else x for x in word)
        stacked = "".join(x + "".join(chance.sample(accents, 4)) for x in swapped)
        assert read(swapped) - {LOOK_ALIKE} == read(stacked) - {LOOK_ALIKE, STYLED} == read(word)


def test_the_buffers_hold_the_characters_that_grow_most():
    tables = characters()
    growing = [chr(point).encode() for point in np.flatnonzero(tables.plain | tables.folded)]
    growing += [bytes([byte]) for byte in range(128, 256)]
    growing.sort(key=lambda each: len(plain_text(each, 99)[0]) / len(each))
    for each in growing[-20:]:
        assert len(plain_text(each * 9000, 1000)[0]) < 10_000
        features_of(b"\n" + each * 9000, "mail")


@pytest.mark.parametrize(
    ("pattern", "text", "expected"),
    [
        ("große", "GROSSE Chance", True),
        ("GROSSE", "große Chance", True),
        ("gruß?e", "GRUE", True),
        ("fırsat", "FIRSAT", True),
        ("Выигрыш", "ваш BЫИГPЫШ", True),
        (r"\bприз\b", "Ваш приз!", True),
        (r"\bприз\b", "сюрприз призрак", False),
        (r"^\bваш\b.*\bпри\w+\b$", "Ваш призрак", True),
        (r"\bваш[\s,]+[^\W\d]{4}\b", "ваш, приз", True),
        (r"\bваш[^!]{2}приз", "ваш приз", False),
        (r"приз[\w-]", "приз»", False),
        (r"\b发票\b", "免费发票。", True),
        (r"\bfree money, \$5\b", "ｆｒｅｅ\u00a0 mо\u200bney, $5", True),
        (r"\Qfree (now)\E", "frее (now)", True),
        ("مال", "مَالٌ", True),
        ("(?-i)free", "FREE é", False),
        ("\u200b", "plain é", False),
        ("\u200b", "pl\u200bain", True),
        ("frеe", "free é", False),
        ("[çğış]", "plain é", False),
        ("don’t", "don’t", True),
        (r"\b\w{300}\b", "é", False),
        ("сорок", "the best сорок there is", True),
        (r"\bpay\b", "you must рау first", True),
        (r"\bpay\b", "это рау first", False),
    ],
)
def test_rules_see_folded_text(pattern, text, expected):
    assert matches(pattern, text) == expected


@pytest.mark.parametrize("seed", range(5))
def test_patterns_mean_for_cyrillic_what_they_mean_in_python(seed):
    chance = random.Random(seed)
    atoms = ATOMS.split()
    for _ in range(100):
        parts = [chance.choice(atoms) + chance.choice(["", "", "+", "?", "{2}"]) for _ in range(3)]
        pattern = "".join(parts).join(chance.choices(["", r"\b"], k=2))
        words = ("".join(chance.choices("ждЖя,", k=chance.randint(1, 3))) for _ in range(3))
        text = " ".join(words) + "я"
        # As written, RE2 also takes a Cyrillic letter for \W.
        expected = re.search(pattern, text, re.I) or re.search(pattern, text, re.I | re.A)
        assert matches(pattern, text) or not re.search(pattern, text, re.I), (pattern, text)
        assert expected or not matches(pattern, text) or r"\W" in pattern, (pattern, text)
