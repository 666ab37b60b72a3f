"""Which document a lesson is about, and whether it prevails over the one that stands for it."""

import secrets
from collections.abc import Sequence
from itertools import count
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from streamnb.features.identity import digests
from streamnb.protocols.wrapper import unwrapped
from streamnb.store.ledger import NO_SERIAL, Earlier, Labels, Rank, Record
from streamnb.store.state import ModelState
from streamnb.values.document import Document
from streamnb.values.errors import InvalidDocument
from streamnb.values.lesson import DRIFT, Lesson, Move, Receipt, Retraction, is_move
from streamnb.values.settings import Settings, duration_text

# A history keeps its first lesson and its latest, however long the quarrel between them.
_MOST_EARLIER = 8
_UNDO = f"`streamnb undo --source {DRIFT}` takes such moves back."
OTHER_CONTENT = "Another document was learned under this id. Unlearn that first, or use a new id."


class Recalled(NamedTuple):
    """A document's features and `label` from a remembered verdict, and the model that gave it.

    `passage` is the shared model's log-odds of spam if a passage gave the verdict, and otherwise 0.
    """

    generation: int
    features: bytes
    label: str | None
    passage: float


class IdentifiedLesson(msgspec.Struct, frozen=True, gc=False):
    """A lesson, with its document's identity and the digest of its content.

    `teacher` is the shared teacher who reported it.
    """

    lesson: Lesson
    identity: str
    digest: str | None
    recalled: Recalled | None = None
    teacher: str | None = None

    def features_for(self, state: ModelState) -> bytes | None:
        """Return its recalled features, unless the model has been replaced since."""
        recalled = self.recalled
        return recalled.features if recalled and recalled.generation == state.generation else None


def with_keys(lessons: Sequence[Lesson]) -> list[Lesson]:
    """Give each text that has no identity a fresh one, so that its lesson is safe to repeat."""
    fresh = secrets.token_hex(16 * len(lessons))  # A system call for each would show.
    return [
        lesson
        if lesson.unlearn or identity_of(lesson.document, None)
        else replace(lesson, document=replace(lesson.document, key=fresh[at : at + 32]))
        for lesson, at in zip(lessons, count(0, 32), strict=False)
    ]


def identify(lessons: Sequence[Lesson]) -> list[IdentifiedLesson | Receipt]:
    """Give each lesson, as `with_keys` left it, its identity or a receipt that refuses it."""
    problems = list(map(_problem, lessons))
    usable = [
        _as_sent(each) for each, problem in zip(lessons, problems, strict=True) if not problem
    ]
    found = digests([lesson.document for lesson in usable])
    known = (
        IdentifiedLesson(each, identity_of(each.document, digest) or "", digest)
        for each, digest in zip(usable, found, strict=True)
    )
    return [Receipt(None, "refused", problem) if problem else next(known) for problem in problems]


def decide(
    known: IdentifiedLesson,
    labels: Labels,
    standing: Record | None,
    now: int,
    can_undo: bool = True,
) -> tuple[Record | None, Receipt | None]:
    """Return the record to write, if any, and a receipt if that is all there is to do.

    Args:
        labels: The lesson's, as the model spells them; None to unlearn.
        can_undo: Whether what the standing lesson added can be taken back.
    """
    lesson, identity = known.lesson, known.identity
    if isinstance(lesson, Retraction):
        return _retract(identity, lesson, standing)
    if isinstance(lesson, Move):
        assert standing
        return _moved(standing, labels, lesson.source, now), None
    submitted = lesson.submitted
    if submitted is None:  # A direct lesson is later than any in the ledger, whatever the clock.
        submitted = max(now, standing.rank[1] + 1) if standing else now
    record = Record(labels, lesson.automatic, submitted, lesson.source, known.digest)
    if standing is None:
        return record, _unchanged(identity, labels) if labels is None else None
    if receipt := _objection(identity, record, standing):
        return _with_late(record, standing) if _is_same_content(record, standing) else None, receipt
    record.is_forgettable = standing.is_forgettable
    if labels != standing.labels and labels is not None and labels == standing.taught_as:
        reason = (
            f"It is already learned, and was moved to {_listed(standing.labels or ())}. {_UNDO}"
        )
        return None, Receipt(identity, "unchanged", reason)
    if labels != standing.labels:
        record.earlier = _history(standing, not can_undo)
        if labels is None:  # An unlearn cannot be undone, but counts that stay must be known.
            record.earlier = tuple(each for each in record.earlier if each.is_counted)
        return record, None
    is_confirmed = is_move(standing.source) or (standing.automatic and not lesson.automatic)
    if labels is not None and is_confirmed:
        # A person's word is a lesson of its own, which undoing the automatic one must not take.
        record.serial, record.earlier = standing.serial, _history(standing, False)
        return record, _unchanged(identity, labels)
    renewed = None if record.rank == standing.rank else replace(standing, renewed=record.rank)
    return renewed, _unchanged(identity, labels)


def _moved(standing: Record, labels: Labels, source: str, now: int) -> Record:
    """It keeps its rank, so the move outranks no lesson that is still on its way."""
    return replace(
        standing,
        labels=labels,
        submitted=max(now, standing.submitted + 1),
        source=source,
        serial=NO_SERIAL,
        renewed=standing.rank,
        earlier=_history(standing, False),
    )


def unknown_id(identity: str, settings: Settings | None) -> Receipt:
    """Refuse a bare lesson on a document of which nothing is kept."""
    if settings and settings.remember:
        cause = (
            "no verdict on it is remembered: there was none, or it is older than remember="
            f"{duration_text(settings.remember)} or than remember_budget has room for. "
            "Give its content too."
        )
    else:
        cause = "the model remembers no verdicts. Give its content too, or set `remember`."
    return Receipt(identity, "refused", f"It has only an id, which is not learned, and {cause}")


def _retract(
    identity: str, retraction: Retraction, standing: Record | None
) -> tuple[Record | None, Receipt | None]:
    if standing is None or standing.labels is None:
        return None, _unchanged(identity, None)
    if standing.submitted != retraction.submitted:
        return None, _superseded(identity, "A later lesson", standing)
    # Just above the lesson taken back, so that a queue which delivers it again changes nothing.
    rank = standing.rank[0], standing.rank[1] + 1
    if retraction.lessons > len(standing.earlier):
        return Record(None, not rank[0], rank[1], retraction.source), None
    *earlier, restored = standing.earlier[: len(standing.earlier) - retraction.lessons + 1]
    record = replace(
        standing,
        labels=restored.labels,
        automatic=restored.automatic,
        submitted=restored.submitted,
        source=restored.source,
        renewed=rank,
        earlier=tuple(earlier),
    )
    if restored.labels == standing.labels:
        return record, _unchanged(identity, restored.labels)
    return replace(record, serial=NO_SERIAL), None


def _history(standing: Record, is_counted: bool) -> tuple[Earlier, ...]:
    """Return the lessons before one that replaces `standing`."""
    if standing.labels is None:
        return standing.earlier
    return _bounded([*standing.earlier, _as_earlier(standing, is_counted)])


def _with_late(late: Record, standing: Record) -> Record | None:
    """Give a lesson that was overtaken its place in the history, so that `undo` finds it."""
    if late.labels is None or standing.labels is None or late.submitted >= standing.submitted:
        return None
    before = [each for each in standing.earlier if each.submitted <= late.submitted]
    after = standing.earlier[len(before) :]
    if before and before[-1].labels == late.labels:
        return None  # It is known already, or it is a repeat.
    if not after and (late.labels, late.automatic) == (standing.labels, standing.automatic):
        return replace(
            standing, submitted=late.submitted, source=late.source, renewed=standing.rank
        )
    return replace(standing, earlier=_bounded([*before, _as_earlier(late, False), *after]))


def _as_earlier(record: Record, is_counted: bool) -> Earlier:
    lesson = record.labels or (), record.automatic, record.submitted, record.source
    return Earlier(*lesson, record.serial, is_counted)


def _bounded(history: list[Earlier]) -> tuple[Earlier, ...]:
    return history[0], *history[1:][1 - _MOST_EARLIER :]


def _objection(identity: str, new: Record, standing: Record) -> Receipt | None:
    """Return a receipt if the standing lesson keeps the new one out."""
    differs = not _is_same_content(new, standing)
    if _precedence(new) >= _precedence(standing):
        return Receipt(identity, "refused", OTHER_CONTENT) if differs else None
    if new.labels == standing.labels and not differs:
        return _unchanged(identity, new.labels)
    by_person = standing.rank[0] and new.automatic
    return _superseded(identity, "A person" if by_person else "A later lesson", standing)


def _is_same_content(new: Record, standing: Record) -> bool:
    return standing.labels is None or not new.digest or new.digest.startswith(standing.digest or "")


def _precedence(record: Record) -> tuple[Rank, tuple[str, ...]]:
    # The labels break ties, so that even those end the same in every order of arrival.
    return record.rank, record.labels or ()


def _superseded(identity: str, by: str, standing: Record) -> Receipt:
    did = "unlearned it" if standing.labels is None else f"labelled it {_listed(standing.labels)}"
    return Receipt(identity, "superseded", f"{by} {did}, and that stands.")


def _unchanged(identity: str, labels: Labels) -> Receipt:
    reason = (
        "It is not learned." if labels is None else f"It is already learned as {_listed(labels)}."
    )
    return Receipt(identity, "unchanged", reason)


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
    elif document.content is None and (
        document.title or document.texts or document.categories or document.numbers
    ):
        return "It has no content to learn. Give all of the document, or only its id."
    elif document.labels is None:
        return "It has no label to learn."
    elif document.is_blank:
        return "It is empty, so there is nothing to learn."
    return None


def _as_sent(lesson: Lesson) -> Lesson:
    document = as_learned(lesson.document)
    return lesson if document is lesson.document else replace(lesson, document=document)


def as_learned(document: Document) -> Document:
    """Return the original of a mail in SpamAssassin's wrapper, and any other document as it is."""
    mail = document.content
    if not isinstance(mail, bytes) or (original := unwrapped(mail)) is mail:
        return document
    return replace(document, content=original)


def identity_of(document: Document, digest: str | None) -> str | None:
    if document.id is not None:
        return document.id
    if isinstance(document.content, bytes):
        return f"mail:{digest}"
    return document.key and f"text:{document.key}"
