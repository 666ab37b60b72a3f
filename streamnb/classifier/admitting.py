"""Whether a model can take a document's labels and numbers, and under which columns."""

from streamnb.rules.priors import has_prior
from streamnb.store.head import Head
from streamnb.values.document import Document, label_key
from streamnb.values.errors import InvalidDocument
from streamnb.values.limits import MAX_CLASSES, MAX_NUMBERS


class Classes:
    """A model's labels, in the order of their columns, as one batch adds to them."""

    def __init__(self, head: Head) -> None:
        self._settings, self._numbers = head.settings, set(head.moments)
        self.labels = list(head.books.labels)
        self._column_of = {label_key(label): column for column, label in enumerate(self.labels)}
        self._columns: dict[tuple[str, ...], list[int]] = {}

    def admit(self, document: Document) -> tuple[str, ...]:
        """Return a document's labels as the model spells them, or raise InvalidDocument."""
        labels = tuple(document.labels or ())
        if labels not in self._columns:
            labels = self._spelled(labels)
        if document.numbers and not document.numbers.keys() <= self._numbers:
            if len(numbers := self._numbers | document.numbers.keys()) > MAX_NUMBERS:
                raise InvalidDocument(f"A model can have only {MAX_NUMBERS:,} numeric features.")
            self._numbers = numbers
        return labels

    def columns(self, labels: tuple[str, ...]) -> list[int]:
        """Return the columns of some admitted labels, adding any that are new."""
        if labels not in self._columns:
            for label in labels:
                if label_key(label) not in self._column_of:
                    self._column_of[label_key(label)] = len(self.labels)
                    self.labels.append(label)
            self._columns[labels] = [self._column_of[label_key(label)] for label in labels]
        return self._columns[labels]

    def _spelled(self, labels: tuple[str, ...]) -> tuple[str, ...]:
        """`Spam ` must not become a class beside `spam`."""
        spelled, new = {}, 0
        for label in labels:
            folded = label_key(label)
            if (column := self._column_of.get(folded)) is not None:
                spelled[folded] = self.labels[column]
            elif not has_prior(self._settings, label):
                raise InvalidDocument(f"The model's fixed priors leave nothing for {label!r}.")
            elif folded not in spelled:
                spelled[folded], new = label.strip(), new + 1
        if len(spelled) != 1 and not self._settings.multi_label:
            raise InvalidDocument(
                f"It has {len(spelled)} labels, and this model takes exactly one. "
                "Create a model with multi_label=true."
            )
        if len(self.labels) + new > MAX_CLASSES:
            raise InvalidDocument(f"The model already has {MAX_CLASSES:,} classes, the limit.")
        return tuple(sorted(spelled.values()))
