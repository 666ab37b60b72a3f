"""The names of a model's Redis keys. docs/redis-keys.md says what each holds."""

from streamnb.store.head import Head

# A word has a value in some columns. A column's number is its plane plus its class's.
# Each class's counts are one hash, and so is each of the other planes.
PLANE_SIZE = 1024
COUNTS, CORRECTIONS, SELECTED, TOTALS = range(0, 4 * PLANE_SIZE, PLANE_SIZE)
_PLANE_NAMES = {CORRECTIONS: "corrections", SELECTED: "selected", TOTALS: "totals"}

LEDGER, USERS = "ledger", "users"


class Keys:
    """All share one hash tag, so that a cluster keeps them on one node."""

    def __init__(self, model: str) -> None:
        self.prefix = f"streamnb:{{{model}}}"
        self.model = f"{self.prefix}:model"
        self.journal = f"{self.prefix}:journal"
        self.writer = f"{self.prefix}:writer"
        self.replacer = f"{self.prefix}:replacer"
        self.replicated = f"{self.prefix}:replicated"

    def hash(self, head: Head, name: str) -> str:
        return f"{self.prefix}:{head.books.generation}:{name}"

    def column(self, head: Head, column: int) -> str:
        return self.hash(head, column_name(head, column))


def column_name(head: Head, column: int) -> str:
    if column < CORRECTIONS:
        return f"counts:{head.books.labels[column]}"
    return _PLANE_NAMES[column - column % PLANE_SIZE]


def retained_name(label: str) -> str:
    return f"retained:{label}"


def personal_names(user: str) -> tuple[str, str]:
    """Return the names of a user's corrections, and of the reports that made them."""
    return f"personal:{user}", f"reports:{user}"


def shared_names(head: Head) -> list[str]:
    """Return the names of all of a model's hashes but the personal ones, which USERS lists."""
    return [
        LEDGER,
        USERS,
        *map(retained_name, head.books.windows),
        *(column_name(head, each) for each in word_columns(head)),
    ]


def vocabulary_columns(head: Head) -> list[int]:
    """Return the columns that between them hold every known word."""
    return [TOTALS] if head.settings.multi_label else list(range(len(head.books.labels)))


def word_columns(head: Head) -> list[int]:
    """Return a column for each hash of words. With one label each, totals follow from counts."""
    return [
        *range(len(head.books.labels)),
        *[CORRECTIONS] * (head.settings.rule == "corrected"),
        *[SELECTED] * head.books.restricted,
        *[TOTALS] * head.settings.multi_label,
    ]
