"""Mails in the order that they arrived, which mixes the classes as live mail does.

On half of the SpamAssassin corpus, that flags 0 of the 2,523 later ham. A shuffle flags 2 to 8, and
all the ham followed by all the spam flags 22.
"""

import os
import re
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from email.utils import mktime_tz, parsedate_tz
from typing import NamedTuple

from streamnb.protocols.headers import header_of
from streamnb.values.document import Document
from streamnb.values.errors import StreamnbError

HAM = ("ham",)

# The topmost Received field is the site's own, while a spam's Date may be anything.
_TIMES = (re.compile(rb"(?im)^received:.*;(.{,80})"), re.compile(rb"(?im)^date:(.{,80})"))
_FOLD = re.compile(rb"\r?\n[ \t]+")


class _Place(NamedTuple):
    arrival: int
    start: int
    size: int
    origin: str | None


class Mixer:
    """Holds each mail once, in a temporary file that has no name.

    Attributes:
        labels: Each mail's, by its identity.
        disputed: The mails that came under different labels. They are left out.
    """

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115 (see `close`)
        self._places: dict[str, _Place] = {}
        self.labels: dict[str, tuple[str, ...]] = {}
        self.disputed: set[str] = set()

    def add(self, identity: str, labels: tuple[str, ...], mail: Document | None = None) -> None:
        """Take a mail, or only note the labels of one that needs no lesson."""
        if self.labels.setdefault(identity, labels) != labels:
            self.disputed.add(identity)
        elif mail and isinstance(mail.content, bytes) and identity not in self._places:
            start, size = self._file.tell(), len(mail.content)
            self._places[identity] = _Place(_arrival(mail.content), start, size, mail.origin)
            try:
                rest = memoryview(mail.content)
                while rest:
                    rest = rest[self._file.write(rest) :]
            except OSError as error:
                raise StreamnbError(
                    f"Cannot keep the mail in {tempfile.gettempdir()}: {error.strerror}. Nothing "
                    "was learned. Set TMPDIR to a folder with room for all of it."
                ) from None

    def mixed(self) -> list[str]:
        """Return the identities of the mails to learn, in order."""
        times = {each: self._places[each].arrival for each in self._places.keys() - self.disputed}
        if of_ham := sorted(time for each, time in times.items() if self.labels[each] == HAM):
            # A spam trap that is newer than all the ham would come last, so it is spread among it.
            for each, time in times.items():
                if time > of_ham[-1]:
                    times[each] = of_ham[zlib.crc32(each.encode()) % len(of_ham)]
        # An identity is a digest, so mails of one time, or of none, are shuffled.
        return sorted(times, key=lambda each: (times[each], each))

    def mails(self, identities: list[str]) -> Iterator[Document]:
        for identity in identities:
            _, start, size, origin = self._places[identity]
            content = os.pread(self._file.fileno(), size, start)
            yield Document(content, labels=self.labels[identity], origin=origin)

    def close(self) -> None:
        self._file.close()


def _arrival(mail: bytes) -> int:
    header = _FOLD.sub(b" ", header_of(mail))
    for pattern in _TIMES:
        with suppress(ValueError, OverflowError):
            if (found := pattern.search(header)) and (time := parsedate_tz(found[1].decode())):
                return mktime_tz(time)
    return 0
