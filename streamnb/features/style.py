"""Which features a model reads, in the form that the kernels take."""

import string
from typing import NamedTuple

from streamnb.arrays.jit import Array
from streamnb.features.splitting import alphabet
from streamnb.values.limits import MAX_DOCUMENT_BYTES, MAX_FEATURE_BYTES
from streamnb.values.settings import Settings


class Style(NamedTuple):
    """How to turn text into features.

    Attributes:
        alphabet: What makes a word.
        budget: How many bytes of a document's visible words to read.
        pair_words: How many of a text's first words also count in pairs.
        longest_word: A longer word is replaced by a feature that gives only its length.
        lower: Whether to ignore letter case.
        extras: Whether symbols, digit shapes and disguises are features.
        mail: Whether headers, HTML tags and attachments are features.
    """

    alphabet: Array
    budget: int
    pair_words: int
    longest_word: int
    lower: bool
    extras: bool
    mail: bool


def style_of(settings: Settings) -> Style:
    budget = settings.text_budget or 32 * MAX_DOCUMENT_BYTES
    if settings.features == "mail":
        words = alphabet(lower=False, joiners=string.punctuation)
        return Style(words, budget, 0, 40, lower=False, extras=True, mail=True)
    if settings.features == "text":
        words = alphabet(lower=True, marks=string.punctuation)
        return Style(words, budget, 200, 40, lower=True, extras=True, mail=False)
    words = alphabet(lower=True, joiners="_")
    return Style(words, budget, 0, MAX_FEATURE_BYTES, lower=True, extras=False, mail=False)
