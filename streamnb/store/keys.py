"""The names of a model's Redis keys. docs/redis-keys.md says what each holds."""

from collections.abc import Sequence

from streamnb.store.state import ModelState

# A word has a value in some counters. A counter's number is its kind plus its class's column.
# Each class's counts are one hash, and so is each of the other kinds.
COUNTERS_PER_KIND = 1024
COUNTS, CORRECTIONS, SELECTED, TOTALS = range(0, 4 * COUNTERS_PER_KIND, COUNTERS_PER_KIND)
_KIND_NAMES = {CORRECTIONS: "corrections", SELECTED: "selected", TOTALS: "totals"}

LEDGER, USERS, IDENTITIES, LABEL_SETS = "ledger", "users", "identities", "label-sets"
TALLY, VECTOR_SUMS, REMEMBERED = "tally", "vector-sums", "remembered"
SENDERS, TEACHERS = "senders", "teachers"


class Keys:
    """All share one hash tag, so that a cluster keeps them on one node."""

    def __init__(self, model: str) -> None:
        self.prefix = f"streamnb:{{{model}}}"
        self.model = f"{self.prefix}:model"
        self.journal = f"{self.prefix}:journal"
        self.writer = f"{self.prefix}:writer"
        self.replacer = f"{self.prefix}:replacer"
        self.replicated = f"{self.prefix}:replicated"
        self.spare = f"{self.prefix}:0:spare"  # No model has generation 0, so a sweep deletes it.

    def hash(self, state: ModelState, name: str) -> str:
        return f"{self.prefix}:{state.generation}:{name}"

    def counter(self, state: ModelState, counter: int) -> str:
        return self.hash(state, counter_hash(state.labels, counter))


def counter_hash(labels: Sequence[str], counter: int) -> str:
    if counter < CORRECTIONS:
        return f"counts:{labels[counter]}"
    return _KIND_NAMES[counter - counter % COUNTERS_PER_KIND]


def retained_name(label: str) -> str:
    return f"retained:{label}"


def personal_names(user: str) -> tuple[str, str]:
    """Return the names of a user's corrections, and of the reports that made them."""
    return f"personal:{user}", f"reports:{user}"


def shared_names(state: ModelState) -> list[str]:
    """Return the names of all of a model's hashes but the personal ones, which USERS lists."""
    return [
        LEDGER,
        USERS,
        IDENTITIES,
        LABEL_SETS,
        TEACHERS,
        *[SENDERS] * bool(state.senders_stamp),
        *[VECTOR_SUMS] * bool(state.settings.encoder),
        *map(retained_name, state.windows),
        *(counter_hash(state.labels, each) for each in word_counters(state)),
    ]


def vocabulary_counters(state: ModelState) -> list[int]:
    """Return the counters that between them hold every known word."""
    return [TOTALS] if state.settings.multi_label else list(range(len(state.labels)))


def word_counters(state: ModelState) -> list[int]:
    """Return a counter for each hash of words. With one label each, totals follow from counts."""
    return [
        *range(len(state.labels)),
        *[CORRECTIONS] * state.keeps_corrections,
        *[SELECTED] * state.restricted,
        *[TOTALS] * state.settings.multi_label,
    ]
