"""A verdict as a model with `remember` keeps it."""

import msgspec

from streamnb.values.verdict import Explanation, Outcome


class Remembered(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """What was said of a document, in the class names of that time.

    Attributes:
        at: When, in microseconds since 1970 on the classifying machine's clock.
        id: The document's identity. A lesson accepts it in place of the document.
        probability: That of `label`.
        user: Whose personal corrections it was classified with.
        message_id, score: A mail's `Message-ID`, and the points that its header gives.
        queue_id: What the mail server called a mail.
        explanations: For a mail that a server scanned, and wherever they were asked for.
        can_learn: Whether its features were kept, so that a lesson needs only the id.
    """

    at: int
    id: str
    label: str | None
    outcome: Outcome
    probability: float | None
    user: str | None = None
    labels: list[str] | None = None
    reason: str | None = None
    explanations: list[Explanation] | None = None
    can_learn: bool = True
    message_id: str | None = None
    score: float | None = None
    queue_id: str | None = None


class Segment(msgspec.Struct, frozen=True):
    """Verdicts that are forgotten together. Its times are in milliseconds, on Redis's clock."""

    slot: int
    first: int
    last: int
    bytes: int
    batches: int


class RememberedSize(msgspec.Struct, frozen=True):
    """About how many `bytes` remembered verdicts take, and the oldest's time in microseconds."""

    bytes: int
    since: int
