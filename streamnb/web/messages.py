"""The documents in a request."""

import asyncio
from collections.abc import AsyncIterator, Iterable
from typing import Annotated

import msgspec
from msgspec import Meta, Raw
from starlette.exceptions import HTTPException

from streamnb.classifier.inputs import as_scanned
from streamnb.queues.messages import ContentFields, choose_labels
from streamnb.values.document import Content, Document, batched
from streamnb.values.errors import InvalidDocument
from streamnb.values.fields import Category
from streamnb.values.limits import MAX_CATEGORIES, MAX_TEXTS
from streamnb.web.replies import JSON
from streamnb.web.requests import Body, decode_json

MAX_BATCH = 10_000
_SLICE_BYTES = 64 * 1024
_CONTENT = ContentFields("text", "mail", "mail_base64", "features")

Label = str | int | bool


class Message(msgspec.Struct, frozen=True, forbid_unknown_fields=True, gc=False):
    """One of `text`, `mail`, `mail_base64` and `features`, and what is known about it.

    `texts`, `categories` and `numbers` may stand beside that one, or in its place.
    """

    text: str | None = None
    mail: str | None = None
    mail_base64: bytes | None = None
    features: Annotated[dict[str, int], Meta(max_length=10_000)] | None = None
    texts: Annotated[dict[str, str | None], Meta(max_length=MAX_TEXTS)] | None = None
    categories: Annotated[dict[str, Category], Meta(max_length=MAX_CATEGORIES)] | None = None
    numbers: dict[str, float] | None = None
    title: str = ""
    id: str | int | None = None
    label: Label | None = None
    labels: Annotated[tuple[Label, ...], Meta(max_length=1000)] | None = None
    user: str | None = None
    metadata: Raw = msgspec.field(default_factory=Raw)


class Query(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    id: Annotated[str | None, Meta(description="A raw mail's id.")] = None
    user: Annotated[str | None, Meta(description="For messages that name no user.")] = None


class Pacer:
    """Lets one slice of one batch run in each round of the loop, however many batches there are."""

    def __init__(self) -> None:
        self._lock = asyncio.Lock()

    async def __call__(self) -> None:
        async with self._lock:
            await asyncio.sleep(0)


class Documents:
    """A request's documents: raw mail, one message in JSON, or an array of them."""

    def __init__(self, body: Body, query: Query) -> None:
        self._kind, self._body, self.is_whole = body
        self._query = query
        self.is_batch = body.kind == JSON and body.content.lstrip()[:1] == b"["
        if body.kind == JSON and query.id is not None:
            raise HTTPException(422, "With JSON, give `id` in each message, not in the query.")

    def only(self) -> Document:
        """Return the document of a request that is no batch."""
        if self._kind == JSON:
            return self._document(decode_json(self._body, Message))
        return Document(as_scanned(self._body), self._query.id, user=self._query.user)

    async def slices(self, most: int, pacer: Pacer) -> AsyncIterator[list[Document]]:
        """Yield a batch's checked documents a few at a time, with a pause before each few."""
        items = decode_json(self._body, list[Raw])
        if len(items) > MAX_BATCH:
            raise HTTPException(
                413, f"A batch may have {MAX_BATCH:,} messages, not {len(items):,}."
            )
        for some in batched(enumerate(items), lambda each: len(each[1]), most, _SLICE_BYTES):
            await pacer()
            yield [self._checked(place, item) for place, item in some]

    def _checked(self, place: int, item: Raw) -> Document:
        try:
            document = self._document(decode_json(item, Message))
            document.check()
        except InvalidDocument as error:
            raise InvalidDocument(f"The message at index {place}: {error}") from None
        return document

    def _document(self, message: Message) -> Document:
        labels = choose_labels(message.label, message.labels)
        return Document(
            _content_of(message),
            None if message.id is None else str(message.id),
            None if labels is None else as_labels(labels),
            message.title,
            message.metadata or None,
            numbers=message.numbers,
            user=self._query.user if message.user is None else message.user,
            texts=message.texts,
            categories=message.categories,
        )


def as_labels(given: Iterable[Label]) -> tuple[str, ...]:
    """Return labels as text. A stray space must not found a new class."""
    return tuple(str(label).strip() for label in given)


def _content_of(message: Message) -> Content | None:
    mail = None if message.mail is None else message.mail.encode()
    contents = (message.text, mail, message.mail_base64, message.features)
    given = [each for each in contents if each is not None]
    has_others = (message.texts, message.categories, message.numbers) != (None, None, None)
    content = _CONTENT.choose(given, has_others, message.id is not None)
    return as_scanned(content) if isinstance(content, bytes) else content
