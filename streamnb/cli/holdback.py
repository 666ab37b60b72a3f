"""Holds a pipe's rows back from a new model, until they show whether it must be multi-label."""

import time
from collections.abc import Callable

from streamnb.readers.document_buffer import DocumentBuffer, batches, needs_multi_label
from streamnb.values.document import Document

# A pipe that takes longer over so many rows, or that goes on and on, is a live feed. Its end cannot
# be waited for, so the rows so far decide.
_PATIENCE_SECONDS, _ROWS, _MOST_HELD = 5, 1000, 200_000


class Holdback:
    """Hands batches on to `handle`, in order. `is_multi_label` is settled before the first.

    Args:
        may_hold: Says if the rows so far leave the kind of model open.
    """

    def __init__(
        self, handle: Callable[[list[Document]], None], may_hold: Callable[[], bool]
    ) -> None:
        self._handle, self._may_hold = handle, may_hold
        self._held: DocumentBuffer | None = DocumentBuffer()
        self._deadline, self._rows_due = 0.0, 0
        self.is_multi_label = False

    def add(self, batch: list[Document]) -> None:
        if self._held is not None:
            self.is_multi_label = any(map(needs_multi_label, batch))
            fits = len(self._held) + len(batch) <= _MOST_HELD
            if fits and self._may_hold() and not self.is_multi_label:
                self._held.add(batch)
                if len(self._held) >= self._rows_due:
                    self._deadline = time.monotonic() + _PATIENCE_SECONDS
                    self._rows_due = len(self._held) + _ROWS
                return
            self.release()
        self._handle(batch)

    def pause(self) -> bool:
        """Take a pause in the pipe. Return whether rows are still held."""
        if self._held and time.monotonic() > self._deadline:
            self.release()
        return bool(self._held)

    def release(self) -> None:
        held, self._held = self._held, None
        if held:
            for batch in batches(held):
                self._handle(batch)
            held.close()
