"""A request to learn or unlearn a document, and its answer."""

from typing import Literal

import msgspec

from streamnb.values.document import Document

Status = Literal[
    "learned", "relabelled", "unlearned", "unchanged", "superseded", "expired", "refused"
]


class Lesson(msgspec.Struct, frozen=True):
    """Learn a document under its labels, or unlearn it.

    Attributes:
        automatic: No person chose the label. A person's lesson always beats an automatic one.
        source: Who or what taught it; kept in the ledger.
        submitted: Microseconds since 1970 on Redis's clock. Of two lessons of equal rank, the
            later submitted wins, whichever arrives first. None means now.
    """

    document: Document
    unlearn: bool = False
    automatic: bool = False
    source: str = ""
    submitted: int | None = None


class Receipt(msgspec.Struct, frozen=True, omit_defaults=True):
    """What a lesson did.

    Attributes:
        id: The document's identity in the model. Unlearning accepts it in place of the document.
        status: `learned`, `relabelled` or `unlearned` if the counters moved. Otherwise `unchanged`
            (nothing to do), `superseded` (a person's or a later lesson stands), `expired` (learned
            before the undo window) or `refused` (bad input).
        reason: Why the counters did not move, or moved only in part.
    """

    id: str | None
    status: Status
    reason: str | None = None
