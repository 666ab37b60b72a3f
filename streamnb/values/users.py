"""Whose mail it is, and whose reports teach the shared model."""

from fnmatch import fnmatchcase

from msgspec.structs import replace

from streamnb.values.config import Config
from streamnb.values.document import Document
from streamnb.values.lesson import Lesson, Receipt

_MOVED = ("learned", "relabelled", "unlearned")


def user_named(name: str | None, config: Config) -> str | None:
    """Return the one spelling of a login or address: `Ann+lists@Example.org` is ann@example.org."""
    if not name:
        return None
    local, at, domain = name.strip().casefold().partition("@")
    local = local.partition("+")[0] or local
    return (local if config.ignore_user_domains else local + at + domain) or None


def teaches_everyone(user: str, config: Config) -> bool:
    patterns = config.shared_teachers
    if isinstance(patterns, str):
        patterns = tuple(patterns.replace(",", " ").split())
    return any(fnmatchcase(user, pattern.casefold()) for pattern in patterns)


def lessons_for(
    document: Document, unlearn: bool, config: Config, source: str = ""
) -> list[Lesson]:
    """Return what a report of a document teaches: its user's corrections, the model, or both."""
    user = document.user
    if user is None:
        return [Lesson(document, unlearn, source=source)]
    personal = Lesson(document, unlearn, source=user)
    if not teaches_everyone(user, config):
        return [personal]
    # The shared lesson goes first: it may be the one that creates the model.
    return [Lesson(replace(document, user=None), unlearn, source=user), personal]


def outcome_of(receipts: list[Receipt]) -> Receipt:
    """Return the receipt that speaks for all the lessons of one report."""
    return min(receipts, key=lambda each: (each.status != "refused", not changed(each)))


def changed(receipt: Receipt) -> bool:
    return receipt.status in _MOVED
