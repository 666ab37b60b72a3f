"""How far a PATH has been read."""

import os
from dataclasses import dataclass

from streamnb.readers.blocks import BLOCK_BYTES, Blocks


@dataclass(slots=True)
class Progress:
    """Counts a file's bytes or a folder's files. A pipe has no total."""

    done: int = 0
    total: int | None = None

    @property
    def fraction(self) -> float:
        return min(self.done / self.total, 1) if self.total else 0

    def blocks(self, descriptor: int, size: int) -> Blocks:
        """Yield a file of this size, counting as it goes."""
        self.total = size
        # An index is small but long in the reading, so take it in steps that a bar can show.
        step = min(BLOCK_BYTES, max(8192, size // 100))
        while block := os.read(descriptor, step):
            self.done += len(block)
            yield block
