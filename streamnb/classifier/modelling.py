"""Commits that change a model's head and none of its counters."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from streamnb.store.head import Books, Head
from streamnb.store.interface import Change, Conflict, Store
from streamnb.values.errors import InvalidSettings
from streamnb.values.handwritten import HandRules
from streamnb.values.settings import CHANGEABLE, PRESETS, Settings, changed_settings


def create_if_missing(store: Store, settings: Settings, provisional: bool = False) -> Head:
    """Return the model's head. A provisional model gives way to one that is not."""

    def created(head: Head | None) -> Head:
        if head and head.books.provisional <= provisional:
            return head
        head = head or Head(settings)
        return replace(head, settings=settings, books=replace(head.books, provisional=provisional))

    return _update(store, created)


def change_settings(store: Store, changes: Mapping[str, Any]) -> Settings:
    if fixed := [name for name in changes if name not in CHANGEABLE]:
        raise InvalidSettings(
            f"{fixed[0]} cannot change once a model exists; only {', '.join(CHANGEABLE)} can."
        )

    def changed(head: Head | None) -> Head:
        if head is None or head.books.provisional:
            raise InvalidSettings("There is no such model yet. Create it with these settings.")
        return replace(head, settings=changed_settings(head.settings, changes))

    # Lowering the budget must work while Redis is full.
    return _update(store, changed, freeing=True).settings


def set_rules(store: Store, rules: HandRules) -> None:
    def with_rules(head: Head | None) -> Head:
        # Rules can come before any document has shown which preset suits. Mail's reads text too.
        head = head or Head(PRESETS["mail"], Books(provisional=True))
        named = (*head.books.labels, *rules.classes, *(rule.label for rule in rules.rules))
        if (
            len({label.casefold() for label in named}) == 1
            and rules.rules
            and not head.settings.multi_label
        ):
            raise InvalidSettings(
                'The rules know only one class. Name the others, as in classes = ["ham", "spam"].'
            )
        return replace(head, handwritten=rules)

    _update(store, with_rules)


def _update(store: Store, change: Callable[[Head | None], Head], freeing: bool = False) -> Head:
    head = store.head()
    while (changed := change(head)) != head:
        with suppress(Conflict), store.writing(freeing) as transaction:
            if (head := transaction.head) is None or change(head) != head:
                transaction.commit(Change(change(head)))
            head = transaction.head
    return changed
