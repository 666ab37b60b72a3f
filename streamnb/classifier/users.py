"""What a user's name means, and whose reports teach the shared model.

The classifier applies this, so every interface passes names on as it got them.
"""

from fnmatch import fnmatchcase

from msgspec.structs import replace

from streamnb.classifier.inputs import DocumentBatch
from streamnb.classifier.precedence import IdentifiedLesson
from streamnb.values.config import Config
from streamnb.values.lesson import Lesson, Retraction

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


def split_source(recorded: str) -> tuple[str, str]:
    """Return the source and the user that a lesson's recorded source may stand for."""
    source, _, user = recorded.partition(_REPORTED_BY)
    return source, user or source.casefold()


def with_users_named(documents: DocumentBatch, config: Config) -> DocumentBatch:
    """Spell each document's user as that user's corrections are stored."""
    if not any(documents.users):
        return documents
    return documents._replace(users=[user and user_named(user, config) for user in documents.users])


def as_report(lesson: Lesson, config: Config) -> Lesson:
    """Return a lesson with its user spelled as stored."""
    if not isinstance(lesson.document.user, str) or isinstance(lesson, Retraction):
        return lesson
    user = user_named(lesson.document.user, config)
    return replace(lesson, document=replace(lesson.document, user=user))


def shared_lesson(known: IdentifiedLesson, config: Config) -> IdentifiedLesson | None:
    """Return what a lesson teaches the shared model. Most users' reports teach it nothing."""
    lesson, user = known.lesson, known.lesson.document.user
    if user is None:
        return known
    if isinstance(lesson, Retraction) or not teaches_everyone(user, config):
        return None
    source = lesson.source + _REPORTED_BY + user if lesson.source else user
    shared = replace(lesson, document=replace(lesson.document, user=None), source=source)
    return replace(known, lesson=shared, teacher=user)
