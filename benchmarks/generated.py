"""Made-up mail, for models larger than any corpus gives."""

import random
from collections.abc import Iterator
from itertools import cycle

from streamnb import Document

WORDS_PER_MAIL = 500
_LETTERS = 10
_TO_LETTERS = bytes(ord("a") + byte % 26 for byte in range(256))


def mails_of_new_words() -> Iterator[Document]:
    """Yield ham and spam in turn, for ever. Their words are random, so next to none recurs."""
    chance = random.Random(0)
    for label in cycle(("ham", "spam")):
        body = bytearray(chance.randbytes(WORDS_PER_MAIL * (_LETTERS + 1)).translate(_TO_LETTERS))
        body[_LETTERS :: _LETTERS + 1] = b" " * WORDS_PER_MAIL
        yield Document(b"Subject: words\n\n" + bytes(body), labels=(label,))
