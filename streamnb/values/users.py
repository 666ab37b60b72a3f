"""What a user's name means, and whose reports teach the shared model.

The classifier applies this, so every interface passes names on as it got them.
"""

import secrets
from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase
from itertools import chain, islice

from msgspec.structs import replace

from streamnb.values.config import Config
from streamnb.values.errors import InvalidDocument
from streamnb.values.lesson import Lesson, Receipt, Retraction

_MOVED = ("learned", "relabelled", "unlearned")
# A shared lesson has no user, so its source must name both where it came from and who reported it.
_REPORTED_BY = ", reported by "


def user_named(name: str, config: Config) -> str:
    """Return the one spelling of a login or address: `Ann+lists@Example.org` is ann@example.org."""
    local, at, domain = name.strip().casefold().partition("@")
    local = (local.partition("+")[0] or local).strip()
    return local if local and config.ignore_user_domains else local + at + domain


def teaches_everyone(name: str, config: Config) -> bool:
    user, patterns = user_named(name, config), config.shared_teachers
    if isinstance(patterns, str):
        patterns = tuple(patterns.replace(",", " ").split())
    return any(fnmatchcase(user, pattern.casefold()) for pattern in patterns)


def teach_with_users(
    teach: Callable[[Sequence[Lesson]], list[Receipt]], lessons: Sequence[Lesson], config: Config
) -> list[Receipt]:
    """Teach all that each lesson stands for, and return one receipt for each."""
    if all(lesson.document.user is None for lesson in lessons):
        return teach(lessons)
    groups = [_lessons_for(lesson, config) for lesson in lessons]
    receipts = iter(teach(list(chain.from_iterable(groups))))
    return [min(islice(receipts, len(group)), key=_most_telling_first) for group in groups]


def split_source(recorded: str) -> tuple[str, str]:
    """Return the source and the user that a lesson's recorded source may stand for."""
    source, _, user = recorded.partition(_REPORTED_BY)
    return source, user or source.casefold()


def changed(receipt: Receipt) -> bool:
    return receipt.status in _MOVED


def _lessons_for(lesson: Lesson, config: Config) -> list[Lesson]:
    """A user's report teaches that user's corrections, and perhaps the shared model too."""
    if not isinstance(lesson.document.user, str) or isinstance(lesson, Retraction):
        return [lesson]
    user = user_named(lesson.document.user, config)
    document = replace(lesson.document, user=user)
    personal = replace(lesson, document=document, source=lesson.source or user)
    if not teaches_everyone(user, config):
        return [personal]
    try:
        document.check()
    except InvalidDocument:  # A bad name, such as a blank one, must not teach everyone.
        return [personal]
    if document.key is None and not lesson.unlearn:
        # Or a text with no id would get two, and the one on its receipt would unlearn only half.
        document = replace(document, key=secrets.token_hex(16))
    source = lesson.source + _REPORTED_BY + user if lesson.source else user
    shared = replace(lesson, document=replace(document, user=None), source=source)
    return [shared, replace(personal, document=document)]


def _most_telling_first(receipt: Receipt) -> tuple[bool, bool]:
    return receipt.status != "refused", not changed(receipt)
