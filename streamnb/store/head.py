"""A model's head: its settings and all its counters that are not per word."""

import base64
import json
import secrets

import msgspec

from streamnb.values.errors import IncompatibleFormat
from streamnb.values.handwritten import HandRules
from streamnb.values.settings import Settings
from streamnb.values.stats import ClassStats, Stats

FORMAT = 1


class Window(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """The serial numbers of one class's retained documents: from `first`, and below `next`."""

    first: int = 0
    next: int = 0

    @property
    def size(self) -> int:
        return self.next - self.first


class Books(msgspec.Struct, frozen=True):
    """The bookkeeping part of a head.

    Attributes:
        labels: The classes in the order they came, which is the order of the columns.
        windows: Each class's part of the undo window.
        provisional: The model exists only to hold tombstones, and its settings are still open.
        restricted: Whether scoring uses only the selected words.
        run: The last label learned, and how many times in a row.
        user_marks: The marks of the users who have personal corrections; see `personal`.
        refit_due: Whether the corrections should be recomputed.
        generation: Part of every other key's name, so that a new model can be built aside.
        stamp: Random, and new with each commit. Unlike a number, it cannot come twice when
            Redis goes back in time.
        journal_end: How many bytes the journal has ever held.
    """

    labels: tuple[str, ...] = ()
    windows: dict[str, Window] = {}
    provisional: bool = False
    restricted: bool = False
    run: tuple[str, int] = ("", 0)
    user_marks: tuple[int, ...] = ()
    refit_due: bool = False
    generation: int = 1
    stamp: str = ""
    journal_end: int = 0


class Head(msgspec.Struct, frozen=True):
    """The counters are N, |V|, the count of all words, and N_c and count(c) by column.

    Attributes:
        moments: Of the numeric features; see `rules.gaussian`.
        spectrum: Packed; see `arrays.spectrum`.
    """

    settings: Settings
    books: Books = Books()
    documents: int = 0
    vocabulary: int = 0
    tokens: int = 0
    class_documents: tuple[int, ...] = ()
    class_tokens: tuple[int, ...] = ()
    moments: dict[str, dict[str, tuple[int, int, int]]] = {}
    spectrum: bytes = b""
    handwritten: HandRules = HandRules()

    def stamped(self, journal_bytes: int = 0) -> "Head":
        """Return the head as a commit leaves it."""
        books = msgspec.structs.replace(
            self.books,
            stamp=secrets.token_hex(8),
            journal_end=self.books.journal_end + journal_bytes,
        )
        return msgspec.structs.replace(self, books=books)

    def to_fields(self) -> dict[str, bytes | int]:
        """Return the fields of the model's own hash."""
        fields: dict[str, bytes | int] = {
            "format": FORMAT,
            "settings": msgspec.json.encode(self.settings),
            "books": msgspec.json.encode(self.books),
            "documents": self.documents,
            "vocabulary": self.vocabulary,
            "tokens": self.tokens,
            "moments": json.dumps(self.moments).encode(),  # Only `json` keeps huge integers exact.
            "spectrum": base64.b64encode(self.spectrum),
            "rules": msgspec.json.encode(self.handwritten),
        }
        for column, label in enumerate(self.books.labels):
            fields[f"documents:{label}"] = self.class_documents[column]
            fields[f"tokens:{label}"] = self.class_tokens[column]
        return fields


def parse_books(encoded: bytes) -> Books:
    return msgspec.json.decode(encoded, type=Books)


def parse_head(fields: dict[bytes, bytes]) -> Head | None:
    """Return the head that a model's hash holds; None if there is no such model."""
    if not fields:
        return None
    if (found := fields.get(b"format", b"unknown")) != b"%d" % FORMAT:
        raise IncompatibleFormat(
            f"The model has format {found.decode(errors='replace'):.20}, and this streamnb reads "
            f"format {FORMAT}. Upgrade streamnb."
        )
    try:
        books = parse_books(fields[b"books"])
        return Head(
            msgspec.json.decode(fields[b"settings"], type=Settings),
            books,
            int(fields[b"documents"]),
            int(fields[b"vocabulary"]),
            int(fields[b"tokens"]),
            tuple(int(fields[f"documents:{label}".encode()]) for label in books.labels),
            tuple(int(fields[f"tokens:{label}".encode()]) for label in books.labels),
            json.loads(fields[b"moments"]),
            base64.b64decode(fields[b"spectrum"]),
            msgspec.json.decode(fields[b"rules"], type=HandRules),
        )
    except (KeyError, ValueError, msgspec.DecodeError) as error:
        raise IncompatibleFormat(
            f"The model's hash is damaged, or from a newer streamnb: {error}."
        ) from None


def stats_of(head: Head | None) -> Stats:
    if head is None or head.books.provisional:
        return Stats(0, 0, {}, None, rules=len(head.handwritten.rules) if head else 0)
    columns = zip(head.books.labels, head.class_documents, head.class_tokens, strict=True)
    classes = {label: ClassStats(*counters) for label, *counters in sorted(columns) if counters[0]}
    return Stats(
        head.documents,
        head.vocabulary,
        classes,
        head.settings,
        restricted=head.books.restricted,
        rules=len(head.handwritten.rules),
        numbers=tuple(sorted(head.moments)),
    )
