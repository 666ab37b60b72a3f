"""Requests to checked values: bodies, queries, and the documents in them."""

import asyncio
import codecs
from collections.abc import AsyncIterator
from typing import Annotated, TypeVar

import msgspec
from msgspec import Meta, Raw
from starlette.exceptions import HTTPException
from starlette.requests import Request

from streamnb.protocols.headers import as_scanned
from streamnb.values.config import Config
from streamnb.values.document import Content, Document, batched
from streamnb.values.errors import InvalidDocument
from streamnb.values.users import user_named
from streamnb.web.replies import JSON

T = TypeVar("T")

MAIL = "message/rfc822"
MAX_BATCH = 10_000
# Decoding holds the loop, and takes some 60 bytes a value. Commas are quick to count beforehand.
_MAX_COMMAS = 1_000_000
_SLICE_BYTES = 64 * 1024
_CONTENTS = "`text`, `mail`, `mail_base64` and `features`"


class Message(msgspec.Struct, frozen=True, forbid_unknown_fields=True, gc=False):
    """One of `text`, `mail`, `mail_base64` and `features`, and what is known about it."""

    text: str | None = None
    mail: str | None = None
    mail_base64: bytes | None = None
    features: Annotated[dict[str, int], Meta(max_length=10_000)] | None = None
    numbers: dict[str, float] | None = None
    title: str = ""
    id: str | None = None
    label: str | None = None
    labels: Annotated[tuple[str, ...], Meta(max_length=1000)] | None = None
    user: str | None = None
    metadata: Raw = msgspec.field(default_factory=Raw)


class Query(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    id: Annotated[str | None, Meta(description="A raw mail's id.")] = None
    user: Annotated[str | None, Meta(description="For messages that name no user.")] = None


async def read_body(request: Request, config: Config, *types: str) -> tuple[str, bytes]:
    """Return a body's type, which is none that a form can send, and its bytes."""
    headers: dict[bytes, bytes] = dict(request.scope["headers"])
    kind = headers.get(b"content-type", b"").partition(b";")[0].strip().lower().decode("latin-1")
    if kind not in types:
        raise HTTPException(415, f"Send the header Content-Type: {' or '.join(types)}.")
    if headers.get(b"content-encoding", b"identity").lower() != b"identity":
        raise HTTPException(415, "Send the body uncompressed.")
    declared, limit = int(headers.get(b"content-length", 0)), config.max_mail_bytes
    pieces, size = [], 0
    has_more = declared <= limit
    while has_more and size <= limit:
        event = await request.receive()
        if event["type"] != "http.request":
            raise HTTPException(400, "The body was cut short.")
        pieces.append(event["body"])
        size, has_more = size + len(event["body"]), event["more_body"]
    if max(declared, size) > limit:
        raise HTTPException(413, f"The body is larger than max_mail_bytes, {limit:,}.")
    if not size:
        # httptools drops the body of a request that asks for another protocol.
        hint = " Use HTTP/1.1, with no Upgrade header." if b"upgrade" in headers else ""
        raise HTTPException(400, f"The body is empty.{hint}")
    body = b"".join(pieces)
    if kind == JSON and size > _MAX_COMMAS and body.count(b",") > _MAX_COMMAS:
        raise HTTPException(413, f"The JSON has over {_MAX_COMMAS:,} commas. Send less at a time.")
    return kind, body.removeprefix(codecs.BOM_UTF8) if kind == JSON else body


async def read_json(request: Request, config: Config, kind: type[T]) -> T:
    return _decode((await read_body(request, config, JSON))[1], kind)


def read_query(request: Request, kind: type[T]) -> T:
    if not request.scope["query_string"]:
        return kind()
    given = request.query_params
    values = {name: given.getlist(name) if name == "label" else given[name] for name in given}
    try:
        return msgspec.convert(values, kind, strict=False)
    except msgspec.ValidationError as error:
        raise HTTPException(422, f"Bad query: {error}.".replace("$.", "")) from None


class Documents:
    """A request's documents: raw mail, one message in JSON, or an array of them."""

    def __init__(self, kind: str, body: bytes, query: Query, config: Config) -> None:
        self._kind, self._body, self._query, self._config = kind, body, query, config
        self.is_batch = kind == JSON and body.lstrip()[:1] == b"["
        if kind == JSON and query.id is not None:
            raise HTTPException(422, "With JSON, give `id` in each message, not in the query.")

    def only(self) -> Document:
        """Return the document of a request that is no batch."""
        if self._kind == JSON:
            return self._document(_decode(self._body, Message))
        user = user_named(self._query.user, self._config)
        return Document(as_scanned(self._body), self._query.id, user=user)

    async def slices(self, most: int, turn: "Turn") -> AsyncIterator[list[Document]]:
        """Yield a batch's checked documents a few at a time, with a pause before each few."""
        items = _decode(self._body, list[Raw])
        if len(items) > MAX_BATCH:
            raise HTTPException(
                413, f"A batch may have {MAX_BATCH:,} messages, not {len(items):,}."
            )
        for some in batched(enumerate(items), lambda each: len(each[1]), most, _SLICE_BYTES):
            await turn()
            yield [self._checked(place, item) for place, item in some]

    def _checked(self, place: int, item: Raw) -> Document:
        try:
            document = self._document(_decode(item, Message))
            document.check()
        except InvalidDocument as error:
            raise InvalidDocument(f"The message at index {place}: {error}") from None
        return document

    def _document(self, message: Message) -> Document:
        if message.label is not None and message.labels is not None:
            raise InvalidDocument("A message may have only one of `label` and `labels`.")
        return Document(
            _content_of(message),
            message.id,
            message.labels if message.label is None else (message.label,),
            message.title,
            message.metadata or None,
            numbers=message.numbers,
            user=user_named(message.user or self._query.user, self._config),
        )


class Turn:
    """Lets one slice of one batch run in each round of the loop, however many batches there are."""

    def __init__(self) -> None:
        self._lock = asyncio.Lock()

    async def __call__(self) -> None:
        async with self._lock:
            await asyncio.sleep(0)


def _content_of(message: Message) -> Content | None:
    mail = None if message.mail is None else message.mail.encode()
    contents = (message.text, mail, message.mail_base64, message.features)
    given = [each for each in contents if each is not None]
    if len(given) > 1:
        raise InvalidDocument(f"A message may have only one of {_CONTENTS}.")
    if given:
        return as_scanned(given[0]) if isinstance(given[0], bytes) else given[0]
    if message.numbers is None and message.id is None:
        raise InvalidDocument(f"A message needs one of {_CONTENTS}.")
    return None if message.numbers is None else ""


def _decode(data: bytes | Raw, kind: type[T]) -> T:
    try:
        return msgspec.json.decode(data, type=kind)
    except msgspec.ValidationError as error:
        raise InvalidDocument(f"{error!s:.300}.".replace("$.", "")) from None
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        cause = error if isinstance(error, msgspec.DecodeError) else "bad UTF-8, or nested too deep"
        raise HTTPException(400, f"The body is not usable JSON: {cause}.") from None
