"""How many lessons, or rehearsals, go into one commit."""

import math
from collections.abc import Iterator, Sequence

from streamnb.classifier.change import LessonFeatures
from streamnb.classifier.inputs import runs
from streamnb.classifier.plan import Plan
from streamnb.classifier.precedence import IdentifiedLesson
from streamnb.store.ledger import Slot
from streamnb.store.state import ModelState
from streamnb.store.updates import WordUpdates
from streamnb.values.settings import Settings

# Redis serves nobody else during a commit. This many fields take it about 20 ms.
_USUAL_FIELDS = 50_000
MOST_LESSONS = 4000
# With many classes, a batch's arrays by class can weigh more than its commit does, and so can the
# corrections that it writes. This many of their cells count as one field.
_CELLS_PER_FIELD = 16
_BYTES_PER_CELL = 32  # Redis takes about as long over 500 bytes of a value as over a field.
_HEAPS_EXPONENT = 0.6
# A new field takes under 100 bytes, so one commit overshoots a small budget by only a few percent.
_BUDGET_PER_FIELD = 1500
# A guess, until a commit shows better. Short texts change a field for every two bytes, and to find
# a batch too large is to work it out twice.
_FIRST_BYTES, _LEAST_FIRST = 2 * _USUAL_FIELDS, 64


def dense_size(plan: Plan, features: LessonFeatures) -> int:
    """Return about how many cells a plan's tables by class will have."""
    if not features.settings.multi_label:  # Its words have sparse rows.
        return len(plan.actions) * len(plan.classes.labels)
    # Two steps a lesson are usual. More bring new words at the falling rate of Heaps' law.
    rehearsed = math.pow(max(len(plan.actions) / (2 * len(plan.receipts)), 1), _HEAPS_EXPONENT)
    return int(sum(text.size for text, _ in features.parts) * rehearsed * len(plan.classes.labels))


def written_size(plan: Plan, updates: WordUpdates) -> int:
    """Return what a plan's corrections weigh, as that many cells by class."""
    # Repair judges a document by what its whole batch leaves, and among many classes it does more
    # harm when many go at once.
    if plan.unlearned or plan.undone:
        return updates.words.size * len(plan.classes.labels)
    return int(updates.corrections.bounds[-1]) // _BYTES_PER_CELL


def rehearsal_batches(slots: list[Slot], state: ModelState) -> Iterator[list[Slot]]:
    """Cut rehearsals into commits. Most write nothing, so their arrays are what counts."""
    dense = (state.tokens // max(state.documents, 1) + 1) * max(len(state.labels), 8)
    size = max(_USUAL_FIELDS * _CELLS_PER_FIELD // dense, 1)
    return (slots[at : at + size] for at in range(0, len(slots), size))


class Sizer:
    """Sizes each batch by how large the one before it came out."""

    def __init__(self) -> None:
        self._size = 0

    def batch_of(self, lessons: Sequence[IdentifiedLesson]) -> Sequence[IdentifiedLesson]:
        """Return the first few lessons."""
        if not self._size:
            unknown = _FIRST_BYTES // _LEAST_FIRST  # A lesson that unlearns by id shows no size.
            sizes = [known.lesson.document.size or unknown for known in lessons]
            self._size = max(next(runs(sizes, _FIRST_BYTES)).stop, _LEAST_FIRST)
        # A short commit of the last few would write all their common words once more.
        return lessons if len(lessons) <= 1.25 * self._size else lessons[: self._size]

    def is_too_large(self, settings: Settings, lessons: int, dense: int, fields: int = 0) -> bool:
        """Return whether a batch must shrink, given its cells by class, and its fields.

        Without `fields`, which come from working it out, this can only make batches smaller.
        """
        weight = max(fields, dense // _CELLS_PER_FIELD, 1)
        usual = min(_USUAL_FIELDS, settings.memory_budget // _BUDGET_PER_FIELD)
        if weight > usual or (fields and lessons >= self._size):
            self._size = max(1, min(lessons * usual // weight, MOST_LESSONS))
        return weight > 1.5 * usual and lessons > 1
