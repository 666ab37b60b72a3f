"""What the doctor says."""

from typing import Literal

import msgspec


class Finding(msgspec.Struct, frozen=True):
    """The result of one check.

    Attributes:
        level: A `problem` loses data or stops work, and a `warning` may come to. `unknown` means
            that Redis would not say.
        cure: What to do, unless the level is `ok`.
    """

    check: str
    level: Literal["ok", "unknown", "warning", "problem"]
    detail: str
    cure: str | None = None
