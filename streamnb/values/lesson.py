"""A request to learn or unlearn a document, and its answer."""

from typing import Literal

import msgspec

from streamnb.values.document import Document
from streamnb.values.errors import InvalidDocument

Status = Literal[
    "learned", "relabelled", "unlearned", "unchanged", "superseded", "expired", "retired", "refused"
]

DRIFT, _AFTER = "label-drift", ", after "
MAYBE_FORGOTTEN = "It came among documents whose identities were forgotten, so it may count twice."
CAPPED = "This user has reached shared_teacher_cap today, so the shared model was not taught."
FORMER_LABEL = "To teach a class of that name again, run `streamnb reuse` first."


class Lesson(msgspec.Struct, frozen=True, gc=False):
    """Learn a document under its labels, or unlearn it.

    An id may stand for a document that is learned already, or whose verdict is remembered.

    Attributes:
        automatic: No person chose the label. A person's lesson always beats an automatic one.
        source: Who or what taught it; kept in the ledger.
        submitted: Microseconds since 1970 on Redis's clock. Of two lessons of equal rank, the
            later submitted wins, whichever arrives first. None means now.
        multi_label: Should this lesson be the one that creates the model, make it multi-label.
    """

    document: Document
    unlearn: bool = False
    automatic: bool = False
    source: str = ""
    submitted: int | None = None
    multi_label: bool = False

    @property
    def is_bare(self) -> bool:
        """Whether it is to learn a document that it names only by id."""
        return self.document.content is None and not self.unlearn


class Retraction(Lesson, frozen=True):
    """Takes back the lesson that was `submitted` then, if it still stands, for the one before it.

    It touches just one record of the ledger, whatever the settings now make of its user.

    Attributes:
        lessons: How many to take back in all, counting from that one.
    """

    lessons: int = 1


class Move(Lesson, frozen=True):
    """The model's own lesson: a retained document now has other labels.

    Its source is DRIFT, and then that of the lesson which caused it, so that undoing either works.
    """


def move_source(cause: str) -> str:
    return DRIFT + _AFTER + cause if cause else DRIFT


def is_move(source: str) -> bool:
    return source.partition(_AFTER)[0] == DRIFT


def cause_of(source: str) -> str:
    """Return the source that is behind a move, or any other source as it is."""
    return source.partition(_AFTER)[2] if is_move(source) else source


class Receipt(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """What a lesson did.

    Attributes:
        id: The document's identity in the model. Unlearning accepts it in place of the document.
        status: `learned`, `relabelled` or `unlearned` if the counters moved. Otherwise `unchanged`
            (nothing to do), `superseded` (a person's or a later lesson stands), `expired` (learned
            before the undo window), `retired` (its class was) or `refused` (bad input).
        reason: Why the counters did not move, moved only in part or under another label, or may
            have moved twice.
    """

    id: str | None
    status: Status
    reason: str | None = None

    @property
    def changed(self) -> bool:
        """Whether the lesson changed what the model has learned."""
        return self.status in ("learned", "relabelled", "unlearned")


class Taught(msgspec.Struct, frozen=True):
    """A learned document, as the ledger has it.

    Attributes:
        user: Whose personal correction it is; None for the shared model.
        submitted: When it was first given these labels, in microseconds since 1970.
        can_undo: Whether it is still in the undo window.
        lessons: How many of its latest lessons an undo takes back.
        restores: The labels of the lesson before those; None if an undo unlearns it.
    """

    id: str
    labels: tuple[str, ...]
    source: str
    user: str | None
    submitted: int
    automatic: bool
    can_undo: bool
    lessons: int = 1
    restores: tuple[str, ...] | None = None


class Refused(InvalidDocument):
    """Some documents were refused. The rest were carried out, as `receipts` shows."""

    def __init__(self, receipts: list[Receipt]) -> None:
        super().__init__(receipts)
        self.receipts = receipts

    def __str__(self) -> str:
        places = [place for place, each in enumerate(self.receipts) if each.status == "refused"]
        reason = self.receipts[places[0]].reason or ""
        if len(self.receipts) == 1:
            return reason
        counted = f"{len(places):,} of {len(self.receipts):,} documents were refused"
        return f"{counted}, and the rest went on. The first is at index {places[0]}: {reason}"
