"""Whether a lesson changes anything, given the one that stands for its document."""

import secrets
from collections.abc import Sequence

import msgspec

from streamnb.features.identity import digests
from streamnb.store.ledger import Record
from streamnb.values.errors import InvalidDocument
from streamnb.values.lesson import Lesson, Receipt

_OTHER_CONTENT = "Another document was learned under this id. Unlearn that first, or use a new id."


class Known(msgspec.Struct, frozen=True, gc=False):
    """A lesson, with its document's identity and the digest of its content."""

    lesson: Lesson
    identity: str
    digest: str | None


def identify(lessons: Sequence[Lesson]) -> list[Known | Receipt]:
    """Give each lesson its identity, or a receipt that refuses it."""
    problems = [_problem(lesson) for lesson in lessons]
    usable = [lesson for lesson, problem in zip(lessons, problems, strict=True) if not problem]
    found = digests([lesson.document for lesson in usable])
    known = (
        Known(each, _identity(each, digest), digest)
        for each, digest in zip(usable, found, strict=True)
    )
    return [Receipt(None, "refused", problem) if problem else next(known) for problem in problems]


def submitted_at(lesson: Lesson, standing: Record | None, now: int) -> int:
    """A lesson given directly is later than any in the ledger, whatever the clock says."""
    if lesson.submitted is not None:
        return lesson.submitted
    return max(now, standing.submitted + 1) if standing else now


def objection(
    known: Known, submitted: int, labels: tuple[str, ...] | None, standing: Record
) -> Receipt | None:
    """Return a receipt if the standing lesson keeps this one out."""
    lesson, identity, digest = known.lesson, known.identity, known.digest
    differs = standing.labels is not None and digest and digest != standing.digest
    # The labels break ties, so that even those end the same in every order of arrival.
    rank = (not lesson.automatic, submitted, labels or ())
    if rank >= (not standing.automatic, standing.submitted, standing.labels or ()):
        return Receipt(identity, "refused", _OTHER_CONTENT) if differs else None
    if labels == standing.labels and not differs:
        return unchanged(identity, labels)
    by = "A person" if lesson.automatic and not standing.automatic else "A later lesson"
    did = "unlearned it" if standing.labels is None else f"labelled it {_listed(standing.labels)}"
    return Receipt(identity, "superseded", f"{by} {did}, and that stands.")


def unchanged(identity: str, labels: tuple[str, ...] | None) -> Receipt:
    reason = (
        "It is not learned." if labels is None else f"It is already learned as {_listed(labels)}."
    )
    return Receipt(identity, "unchanged", reason)


def renewed(standing: Record, lesson: Lesson, submitted: int) -> Record:
    """Return the record after a lesson that agrees with it."""
    return msgspec.structs.replace(
        standing, automatic=lesson.automatic, submitted=submitted, source=lesson.source
    )


def _listed(labels: tuple[str, ...]) -> str:
    return ", ".join(labels) or "no class"


def _problem(lesson: Lesson) -> str | None:
    document = lesson.document
    try:
        document.check()
    except InvalidDocument as error:
        return str(error)
    if lesson.unlearn:
        if document.id is None and document.key is None and not isinstance(document.content, bytes):
            return "A text has no identity of its own. Unlearn it by the id on its receipt."
    elif document.content is None:
        return "It has an id but no content to learn."
    elif document.labels is None:
        return "It has no label to learn."
    return None


def _identity(lesson: Lesson, digest: str | None) -> str:
    document = lesson.document
    if document.id is not None:
        return document.id
    if isinstance(document.content, bytes):
        return f"mail:{digest}"
    return f"text:{document.key or secrets.token_hex(16)}"
