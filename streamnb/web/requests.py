"""A request's body and query, checked."""

import codecs
import math
from typing import Annotated, NamedTuple

import msgspec
from msgspec import Meta, Raw
from starlette.exceptions import HTTPException
from starlette.requests import Request

from streamnb.values.config import Config
from streamnb.values.errors import InvalidDocument
from streamnb.values.nesting import shallow
from streamnb.web.replies import JSON

MAIL = "message/rfc822"
# Decoding holds the loop, and takes some 60 bytes a value. Commas are quick to count beforehand.
_MAX_COMMAS = 1_000_000


class Body(NamedTuple):
    """`kind` is no type that a form can send. `content` is only the start, unless `is_whole`."""

    kind: str
    content: bytes
    is_whole: bool


class ListQuery(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    limit: Annotated[int, Meta(ge=1, le=1000, description="How many to list.")] = 20


async def read_body(request: Request, config: Config, *types: str, cuts_mail: bool = False) -> Body:
    """Refuse a body over `max_mail_bytes`, but with `cuts_mail` keep the start of a raw mail."""
    headers: dict[bytes, bytes] = dict(request.scope["headers"])
    kind = headers.get(b"content-type", b"").partition(b";")[0].strip().lower().decode("latin-1")
    if kind not in types:
        raise HTTPException(415, f"Send the header Content-Type: {' or '.join(types)}.")
    if headers.get(b"content-encoding", b"identity").lower() != b"identity":
        raise HTTPException(415, "Send the body uncompressed.")
    declared, limit = int(headers.get(b"content-length", 0)), config.max_mail_bytes
    pieces, size = [], 0
    most = math.inf if cuts_mail and kind == MAIL else limit
    has_more = declared <= most
    while has_more and size <= most:
        event = await request.receive()
        if event["type"] != "http.request":
            raise HTTPException(400, "The body was cut short.")
        if size < limit:
            pieces.append(event["body"][: limit - size])
        size, has_more = size + len(event["body"]), event["more_body"]
    if max(declared, size) > most:
        raise HTTPException(413, f"The body is larger than max_mail_bytes, {limit:,}.")
    if not size:
        # httptools drops the body of a request that asks for another protocol.
        hint = " Use HTTP/1.1, with no Upgrade header." if b"upgrade" in headers else ""
        raise HTTPException(400, f"The body is empty.{hint}")
    body = b"".join(pieces)
    if kind == JSON and size > _MAX_COMMAS and body.count(b",") > _MAX_COMMAS:
        raise HTTPException(413, f"The JSON has over {_MAX_COMMAS:,} commas. Send less at a time.")
    return Body(kind, body.removeprefix(codecs.BOM_UTF8) if kind == JSON else body, size <= limit)


def read_query[T](request: Request, kind: type[T]) -> T:
    if not request.scope["query_string"]:
        return kind()
    given = request.query_params
    values = {name: given.getlist(name) if name == "label" else given[name] for name in given}
    try:
        return msgspec.convert(values, kind, strict=False)
    except msgspec.ValidationError as error:
        raise HTTPException(422, f"Bad query: {_explained(error, kind)}") from None


def decode_json[T](data: bytes | Raw, kind: type[T]) -> T:
    """`Raw` is part of a body that has been through here already."""
    try:
        return msgspec.json.decode(data if isinstance(data, Raw) else shallow(data), type=kind)
    except msgspec.ValidationError as error:
        raise InvalidDocument(_explained(error, kind)) from None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        cause = error if isinstance(error, msgspec.DecodeError) else "bad UTF-8"
        raise HTTPException(400, f"The body is not usable JSON: {cause}.") from None


def _explained(error: msgspec.ValidationError, kind: type) -> str:
    """Return the error, with the fields to choose from if the sender seems not to know them."""
    cause = f"{error!s:.300}.".replace("$.", "")
    fields = getattr(kind, "__struct_fields__", ())
    if fields and cause.startswith(("Object contains unknown field", "Expected `object`, got")):
        return f"{cause} The fields are {', '.join(fields)}."
    return cause
