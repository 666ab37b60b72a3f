"""A model's state: its settings and all its counters that are not per word."""

import base64
import json
import secrets
from typing import Any, NamedTuple

import msgspec

from streamnb.values.class_change import ClassChange, Drift
from streamnb.values.errors import IncompatibleFormat
from streamnb.values.handwritten import HandRules
from streamnb.values.settings import Settings
from streamnb.values.stats import ClassStats, Stats

FORMAT = 2
_READABLE = b"1", b"%d" % FORMAT


class Window(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """The serial numbers of one class's retained documents: from `first`, and below `next`.

    `holes` of them are empty, since their documents were unlearned or relabelled.
    """

    first: int = 0
    next: int = 0
    holes: int = 0

    @property
    def size(self) -> int:
        return self.next - self.first

    @property
    def documents(self) -> int:
        return self.next - self.first - self.holes


class Identities(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """The state of the table of old documents' identities. See `store.identities`.

    Attributes:
        buckets, size, label_sets: How many buckets, entries and numbered sets of labels it has.
        waiting: How many identities in the ledger will be new entries once they are filed.
        filed_until: The time of the latest lesson that has been filed.
        forgotten: How many entries have been dropped to keep it within its capacity.
        repeating: For how many more lessons an unknown document may well be a forgotten one.
        witnessed_at: When the last sign of that came.
    """

    buckets: int = 0
    size: int = 0
    label_sets: int = 0
    waiting: int = 0
    filed_until: int = 0
    forgotten: int = 0
    repeating: int = 0
    witnessed_at: int = 0


class Calibration(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """What lessons have shown of the model's confidence. See `classifier.calibration`.

    Attributes:
        scale: Multiplies the scores.
        least_familiar: Most lessons were at least this familiar to their likeliest class.
        certainty: How firmly earlier lessons have fixed the scale.
        block: Sums over the lessons since the last adjustment.
    """

    scale: float = 1.0
    least_familiar: float = 0.0
    certainty: float = 0.0
    block: tuple[int, int, int, int, int] = (0, 0, 0, 0, 0)


class Progress(NamedTuple):
    """How many lessons have come, how many confirmed a confident verdict, and how many verdicts."""

    lessons: int = 0
    confirmed: int = 0
    verdicts: int = 0


class Contradiction(NamedTuple):
    """A lesson of class `new` that the model took for `old`. Both are class ids.

    Attributes:
        old_next, serial: The next serial number of `old` at the time, and the lesson's own.
        chance: The probability that the model gave `new`.
        before: The progress just before it.
        is_followed: Whether it is part of a drift.
    """

    old: int
    new: int
    old_next: int
    serial: int
    chance: float
    before: Progress
    is_followed: bool = False


class Watch(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """What is kept to notice drift. See `classifier.drift`.

    Attributes:
        slip_rate: The usual share of verdicts that are confident, and yet contradicted.
        moving: The old and new class ids of the drifts under way that have moved documents.
    """

    progress: Progress = Progress()
    slip_rate: float = 0.0
    contradictions: tuple[Contradiction, ...] = ()
    moving: tuple[tuple[int, int], ...] = ()


class ModelState(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """All of a model that is not kept by word or by document. It is small, and one Redis hash.

    Attributes:
        documents, vocabulary, tokens: N, |V| and the count of all words.
        class_documents, class_tokens: N_c and count(c), by column.
        moments: Of the numeric features; see `rules.gaussian`.
        histogram: Packed; see `arrays.histogram`.
        is_outdated: Redis still holds it in an older format, until the next commit.
        labels: The classes in the order they came, which is the order of the columns.
        class_ids: What stored values call each class. A class that empties gives up its column,
            and the others move up, but their ids stay.
        class_changes: What `relabel` and `retire` have done, oldest first.
        drifts: The latest moves that followed a drift.
        keeps_corrections: Whether the rule stores corrections.
        windows: Each class's part of the undo window.
        provisional: The model exists only to hold tombstones, and its settings are still open.
        restricted: Whether scoring uses only the selected words.
        run: The last label learned, and how many times in a row.
        user_buckets: The buckets of the users who have personal corrections; see `personal`.
        latest_reports: The bucket of each of the last few changes to those, with a random stamp.
        senders_stamp: New with each change to the sender lists, and empty if there are none.
        columns: The columns of files that it was taught from, by role; see `readers.options`.
        suspects: How many of the latest documents unlearned look like wrong lessons.
        generation: Part of every other key's name, so that a new model can be built aside.
        stamp: Random, and new with each commit. Unlike a number, it cannot come twice when
            Redis goes back in time.
        journal_end: How many bytes the journal has ever held.
    """

    settings: Settings
    documents: int = 0
    vocabulary: int = 0
    tokens: int = 0
    class_documents: tuple[int, ...] = ()
    class_tokens: tuple[int, ...] = ()
    moments: dict[str, dict[str, tuple[int, int, int]]] = {}
    histogram: bytes = b""
    handwritten: HandRules = HandRules()
    is_outdated: bool = False

    # From here on the bookkeeping, which Redis holds as one field.
    labels: tuple[str, ...] = ()
    class_ids: tuple[int, ...] = ()
    next_class_id: int = 0
    class_changes: tuple[ClassChange, ...] = ()
    drifts: tuple[Drift, ...] = ()
    watch: Watch = Watch()
    calibration: Calibration = Calibration()
    keeps_corrections: bool = False
    windows: dict[str, Window] = {}
    provisional: bool = False
    restricted: bool = False
    run: tuple[str, int] = ("", 0)
    user_buckets: tuple[int, ...] = ()
    latest_reports: tuple[tuple[int, str], ...] = ()
    senders_stamp: str = ""
    columns: dict[str, tuple[str, ...]] = {}
    suspects: int = 0
    identities: Identities = Identities()
    generation: int = 1
    stamp: str = ""
    journal_end: int = 0

    def stamped(self, journal_bytes: int = 0) -> ModelState:
        """Return the state as a commit leaves it."""
        end = self.journal_end + journal_bytes
        return msgspec.structs.replace(
            self, stamp=secrets.token_hex(8), journal_end=end, is_outdated=False
        )

    def to_fields(self) -> dict[str, bytes | int]:
        """Return the fields of the model's own hash."""
        fields: dict[str, bytes | int] = {
            "format": FORMAT,
            "settings": msgspec.json.encode(self.settings),
            "books": msgspec.json.encode({name: getattr(self, name) for name in _BOOKKEEPING}),
            "documents": self.documents,
            "vocabulary": self.vocabulary,
            "tokens": self.tokens,
            "moments": json.dumps(self.moments).encode(),  # Only `json` keeps huge integers exact.
            "spectrum": base64.b64encode(self.histogram),
            "rules": msgspec.json.encode(self.handwritten),
        }
        for column, label in enumerate(self.labels):
            fields[f"documents:{label}"] = self.class_documents[column]
            fields[f"tokens:{label}"] = self.class_tokens[column]
        return fields


_BOOKKEEPING = ModelState.__struct_fields__[ModelState.__struct_fields__.index("labels") :]


def is_current(state: ModelState | None, reply: object) -> bool:
    """Whether a model's `format` and `books`, as Redis gave them, are those of a known state."""
    match reply:
        case [format, bytes(books)] if state:
            # Every commit writes a new stamp, which is too random to be there by chance.
            return format in _READABLE and state.stamp.encode() in books
    return state is None and reply == [None, None]


def parse_state(fields: dict[bytes, bytes], known: ModelState | None = None) -> ModelState | None:
    """Return the state that a model's hash holds: `known` itself, if that is still it."""
    if not fields:
        return None
    if is_current(known, [fields.get(b"format"), fields.get(b"books")]):
        return known
    if (found := fields.get(b"format", b"unknown")) not in _READABLE:
        raise IncompatibleFormat(
            f"The model has format {found.decode(errors='replace'):.20}, and this streamnb reads "
            f"formats up to {FORMAT}. Upgrade streamnb."
        )
    try:
        settings = msgspec.json.decode(fields[b"settings"], type=Settings)
        bookkeeping = msgspec.json.decode(fields[b"books"], type=dict)
        if found == b"1":
            bookkeeping = _from_format_1(bookkeeping, settings)
        labels = bookkeeping["labels"]
        return msgspec.structs.replace(
            msgspec.convert(bookkeeping | {"settings": settings}, ModelState),
            documents=int(fields[b"documents"]),
            vocabulary=int(fields[b"vocabulary"]),
            tokens=int(fields[b"tokens"]),
            class_documents=tuple(int(fields[f"documents:{label}".encode()]) for label in labels),
            class_tokens=tuple(int(fields[f"tokens:{label}".encode()]) for label in labels),
            moments=json.loads(fields[b"moments"]),
            histogram=base64.b64decode(fields[b"spectrum"]),
            handwritten=msgspec.json.decode(fields[b"rules"], type=HandRules),
        )
    except (KeyError, TypeError, ValueError, msgspec.DecodeError) as error:
        raise IncompatibleFormat(
            f"The model's hash is damaged, or from a newer streamnb: {error}."
        ) from None


def _from_format_1(bookkeeping: dict[str, Any], settings: Settings) -> dict[str, Any]:
    """Format 2 only adds to the values kept by word and by document, so only `books` changes."""
    classes = len(bookkeeping["labels"])
    kept = {
        key: value for key, value in bookkeeping.items() if key not in ("refit_due", "user_marks")
    }
    return kept | {
        "is_outdated": True,
        "class_ids": list(range(classes)),  # Stored values named a class by its column.
        "next_class_id": classes,
        "keeps_corrections": settings.rule == "corrected",
        "user_buckets": bookkeeping["user_marks"],
    }


def stats_of(state: ModelState | None) -> Stats:
    if state is None:
        return Stats(0, 0, {}, None)
    if state.provisional:
        return Stats(0, 0, {}, None, rules=len(state.handwritten.rules), columns=state.columns)
    columns = zip(state.labels, state.class_documents, state.class_tokens, strict=True)
    classes = {label: ClassStats(*counters) for label, *counters in sorted(columns) if counters[0]}
    return Stats(
        state.documents,
        state.vocabulary,
        classes,
        state.settings,
        restricted=state.restricted,
        rules=len(state.handwritten.rules),
        numbers=tuple(sorted(state.moments)),
        unlisted_until=state.identities.filed_until or None,
        forgotten=state.identities.forgotten,
        class_changes=state.class_changes,
        drifts=state.drifts,
        columns=state.columns,
    )
