"""Made-up mail, for models larger than any corpus gives."""

import random
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count, cycle

from benchmarks.corpora import Mail
from streamnb import Document

WORDS_PER_MAIL = 500
_LETTERS = 10
_TO_LETTERS = bytes(ord("a") + byte % 26 for byte in range(256))
# Heaps' law, fitted to the SpamAssassin corpus: its vocabulary grows as (mails ** 0.62), and by
# 21 features a mail over its second half. A new word in a subject makes three features.
_NEW_WORDS, _HEAPS_EXPONENT = 7, 0.62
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


def mbox_entry(mail: bytes) -> bytes:
    mail = re.sub(rb"\AFrom .*\n", b"", mail).replace(b"\nFrom ", b"\n>From ")
    return b"From sender@example.net Mon Jan  1 00:00:00 2024\n%b\n\n" % mail.rstrip(b"\n")


def _with_subject(mail: bytes, words: bytes) -> bytes:
    return _SUBJECT.sub(lambda old: b"Subject: " + words + (b"" if old[0] else b"\n"), mail, 1)


def _words(chance: random.Random, number: int) -> bytes:
    text = bytearray(chance.randbytes(number * (_LETTERS + 1)).translate(_TO_LETTERS))
    text[_LETTERS :: _LETTERS + 1] = b" " * number
    return bytes(text)
