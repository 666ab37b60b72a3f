"""Every response is made here, so that none lacks the headers that keep other sites out."""

import time
from collections.abc import Mapping
from email.utils import formatdate
from functools import lru_cache

import msgspec
from starlette.responses import Response

JSON = "application/json"

_POLICY = (
    b"default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    b"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    b"require-trusted-types-for 'script'; trusted-types 'none'"
)
_HEADERS = [
    (b"content-security-policy", _POLICY),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"cross-origin-opener-policy", b"same-origin"),
    (b"x-content-type-options", b"nosniff"),
    (b"cache-control", b"no-store"),
]


class Problem(msgspec.Struct, frozen=True):
    """Why a request failed, and what to do about it."""

    error: str


def reply(
    body: bytes, content_type: str, status: int = 200, headers: Mapping[str, str] | None = None
) -> Response:
    response = Response(body, status, headers, content_type)
    response.raw_headers += _headers_at(int(time.time()))
    return response


def json_reply(value: object) -> Response:
    return reply(msgspec.json.encode(value), JSON)


def problem(status: int, error: str, headers: Mapping[str, str] | None = None) -> Response:
    return reply(msgspec.json.encode(Problem(error)), JSON, status, headers)


@lru_cache(maxsize=1)
def _headers_at(second: int) -> list[tuple[bytes, bytes]]:
    return [*_HEADERS, (b"date", formatdate(second, usegmt=True).encode())]
