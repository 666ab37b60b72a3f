"""The answer to "what is this document?"."""

from typing import Any, Literal

import msgspec

Outcome = Literal["sure", "unsure", "untrained"]


class Verdict(msgspec.Struct, frozen=True, omit_defaults=True):
    """A classification. `msgspec.json.encode` gives the documented JSON form.

    Attributes:
        id: The document's id, or else where it was read.
        label: The likeliest class; None while untrained.
        outcome: Whether to act on the label.
        probabilities: One per known class, summing to 1.
        reason: Why the outcome is not `sure`, unless it is just a close call.
        metadata: The document's metadata.
    """

    id: str | None
    label: str | None
    outcome: Outcome
    probabilities: dict[str, float]
    reason: str | None = None
    metadata: Any = None
