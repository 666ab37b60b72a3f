"""Made-up mail and text, for models larger than any corpus gives."""

import random
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, count, cycle

from benchmarks.corpora import Mail
from streamnb import Document

WORDS_PER_MAIL = 500
_LETTERS = 10
_TO_LETTERS = bytes(ord("a") + byte % 26 for byte in range(256))
# Heaps' law, fitted to the SpamAssassin corpus: its vocabulary grows as (mails ** 0.62), and by
# 21 features a mail over its second half. A new word in a subject makes three features.
_NEW_WORDS, _HEAPS_EXPONENT = 7, 0.62
_VOCABULARY, _TOPIC_WORDS = 20_000, 20
_SUBJECT = re.compile(rb"(?im)^subject:|^(?=\r?$)")


def mails_of_new_words() -> Iterator[Document]:
    """Yield ham and spam in turn, for ever. Their words are random, so next to none recurs."""
    chance = random.Random(0)
    for label in cycle(("ham", "spam")):
        yield Document(b"Subject: words\n\n" + _words(chance, WORDS_PER_MAIL), labels=(label,))


def varied(mails: Sequence[Mail]) -> Iterator[Mail]:
    """Yield these mails for ever, shuffled, each time with new words that make it another mail.

    Their `path` still holds the original.
    """
    chance = random.Random(0)
    for turn in count(1):
        new_words = max(1, round(_NEW_WORDS * turn ** (_HEAPS_EXPONENT - 1)))
        for mail in chance.sample(mails, len(mails)):
            # In the body, they might land in base64 or after the last part, and go unread.
            yield replace(mail, content=_with_subject(mail.content, _words(chance, new_words)))


def topical_texts(classes: int, each: int) -> list[Document]:
    """Return shuffled texts of ten common words, by Zipf's law, and five of their class's own."""
    chance = random.Random(0)
    words = _words(chance, _VOCABULARY + classes * _TOPIC_WORDS).decode().split()
    common = [word[: 3 + rank % 5] for rank, word in enumerate(words[:_VOCABULARY])]
    zipf = list(accumulate(1 / rank for rank in range(1, _VOCABULARY + 1)))

    def text_of(label: int) -> Document:
        own = words[_VOCABULARY + label * _TOPIC_WORDS :][:_TOPIC_WORDS]
        chosen = chance.choices(common, cum_weights=zipf, k=10) + chance.choices(own, k=5)
        chance.shuffle(chosen)
        return Document(" ".join(chosen), labels=(f"class {label}",))

    return list(
        map(text_of, chance.sample(range(classes), classes * each, counts=[each] * classes))
    )


def long_text(words: int) -> str:
    """Return that many words. The first are all the common words of `topical_texts`."""
    spelled = _words(random.Random(0), words).decode().split()
    return " ".join(word[: 3 + rank % 5] for rank, word in enumerate(spelled))


def mbox_entry(mail: bytes) -> bytes:
    mail = re.sub(rb"\AFrom .*\n", b"", mail).replace(b"\nFrom ", b"\n>From ")
    return b"From sender@example.net Mon Jan  1 00:00:00 2024\n%b\n\n" % mail.rstrip(b"\n")


def _with_subject(mail: bytes, words: bytes) -> bytes:
    return _SUBJECT.sub(lambda old: b"Subject: " + words + (b"" if old[0] else b"\n"), mail, 1)


def _words(chance: random.Random, number: int) -> bytes:
    text = bytearray(chance.randbytes(number * (_LETTERS + 1)).translate(_TO_LETTERS))
    text[_LETTERS :: _LETTERS + 1] = b" " * number
    return bytes(text)
