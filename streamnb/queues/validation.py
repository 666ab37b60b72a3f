"""Which fields a message may combine, whether it comes on a queue or over HTTP."""

from collections.abc import Sequence

from streamnb.values.document import Content
from streamnb.values.errors import InvalidDocument


class ContentFields:
    """The fields that can hold a message's content, under one interface's names for them."""

    def __init__(self, *names: str) -> None:
        self._too_many = f"The message may have only one of {_listed(*names)}."
        every = _listed(*names, "texts", "categories", "numbers")
        self.missing = f"The message needs one of the fields {every}."

    def choose(self, given: Sequence[Content], has_others: bool, has_id: bool) -> Content | None:
        """Return the content, from those of the fields that a message has. None is a bare id.

        `has_others` says that it has texts, categories or numbers, which need no content.
        """
        if len(given) > 1:
            raise InvalidDocument(self._too_many)
        if given:
            return given[0]
        if not (has_others or has_id):
            raise InvalidDocument(self.missing)
        return "" if has_others else None


def choose_labels[T](label: T | None, labels: Sequence[T] | None) -> tuple[T, ...] | None:
    if labels is None:
        return None if label is None else (label,)
    if label is not None:
        raise InvalidDocument("The message may have only one of `label` and `labels`.")
    return tuple(labels)


def _listed(*names: str) -> str:
    *others, last = (f"`{name}`" for name in names)
    return f"{', '.join(others)} and {last}"
