"""The names of a model's Redis keys. docs/redis-keys.md says what each holds."""

from streamnb.store.head import Head

# Each hash of words is one column of the model. A column's number is its plane plus its class's.
PLANE_SIZE = 1024
COUNTS, CORRECTIONS, SELECTED, TOTALS = range(0, 4 * PLANE_SIZE, PLANE_SIZE)


class Keys:
    """All share one hash tag, so that a cluster keeps them on one node."""

    def __init__(self, model: str) -> None:
        self._prefix = f"streamnb:{{{model}}}"
        self.model = f"{self._prefix}:model"
        self.journal = f"{self._prefix}:journal"
        self.writer = f"{self._prefix}:writer"

    def ledger(self, head: Head) -> str:
        return f"{self._prefix}:{head.books.generation}:ledger"

    def retained(self, head: Head, label: str) -> str:
        return f"{self._prefix}:{head.books.generation}:retained:{label}"

    def column(self, head: Head, column: int) -> str:
        if column >= SELECTED:
            name = "vocabulary" if column == TOTALS else "selected"
            return f"{self._prefix}:{head.books.generation}:{name}"
        plane = "counts" if column < CORRECTIONS else "corrections"
        label = head.books.labels[column % PLANE_SIZE]
        return f"{self._prefix}:{head.books.generation}:{plane}:{label}"

    def all(self, head: Head) -> list[str]:
        return [
            self.model,
            self.journal,
            self.ledger(head),
            *(self.retained(head, label) for label in head.books.windows),
            *(self.column(head, column) for column in {*scored_columns(head), TOTALS}),
        ]


def scored_columns(head: Head) -> list[int]:
    """Return the columns that scoring reads. With one label each, totals follow from counts."""
    planes = (COUNTS, CORRECTIONS) if head.settings.rule == "corrected" else (COUNTS,)
    columns = [plane + column for plane in planes for column in range(len(head.books.labels))]
    return columns + [SELECTED] * head.books.restricted + [TOTALS] * head.settings.multi_label
