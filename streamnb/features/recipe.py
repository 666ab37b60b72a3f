"""Which features a model reads, in the form that the kernels take."""

from streamnb.arrays.records import Record
from streamnb.features.tokenizer import LOWER_CASE, SIGNS_ARE_WORDS, UNDERSCORE_JOINS
from streamnb.values.limits import MAX_DOCUMENT_BYTES
from streamnb.values.settings import Settings


class Recipe(Record):
    """How to turn text into features. Each number counts from the start of a document's text.

    Attributes:
        alphabet: What makes a word.
        words: How many words to read.
        pairs: How many of them also count in pairs.
        grams: How many of them also count as their runs of four characters.
        leads: How many count again as the opening, as a title's all do.
        digits: Whether a word with digits also counts with a 9 for each digit.
        extras: Whether symbols and disguises are features, and random codes are not.
        mail: Whether headers, HTML tags and attachments are features.
        provenance: Whether links and authentication are features, and relays' boilerplate is not.
        reach: How many words to read in blocks, for passages; zero for no blocks.
    """

    alphabet: int
    words: int
    pairs: int
    grams: int
    leads: int
    digits: bool
    extras: bool
    mail: bool
    provenance: bool = False
    reach: int = 0


def recipe_of(settings: Settings) -> Recipe:
    words = settings.max_words or 2 * MAX_DOCUMENT_BYTES
    limits = words, settings.word_pairs, settings.character_grams
    if settings.features == "words":
        letters = UNDERSCORE_JOINS | LOWER_CASE
        return Recipe(letters, *limits, 0, digits=False, extras=False, mail=False)
    letters = SIGNS_ARE_WORDS | LOWER_CASE
    if settings.features == "mail":
        return Recipe(
            letters,
            *limits,
            0,
            digits=False,
            extras=True,
            mail=True,
            provenance=settings.provenance,
        )
    return Recipe(letters, *limits, 6, digits=True, extras=True, mail=False)
