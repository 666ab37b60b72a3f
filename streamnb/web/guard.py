"""Who may ask: the holder of the token and, for some paths, any program on this machine.

A browser adds no bearer token by itself, so only a server with open paths minds Host and Origin.
"""

import hashlib
import hmac
import ipaddress
from collections.abc import Collection
from functools import lru_cache
from urllib.parse import urlsplit

from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from streamnb.web.replies import problem

_OTHER_SITE = "A page on another site may not use this server."
_OTHER_HOST = (
    "With no token set, this server answers only to localhost and loopback addresses, and through "
    "no proxy. Use one of those, or set STREAMNB_HTTP_TOKEN."
)
_NO_TOKEN = "The token is missing or wrong. Send the header `Authorization: Bearer TOKEN`."
_WHERE = " It is in the file http-token, in the server's data_dir."

OPEN_PATHS = frozenset(
    {f"/v1/{name}" for name in ("classify", "explain", "preview", "learn", "unlearn")}
    | {"/v1/stats", "/v1/trends", "/v1/queues", "/v1/fleet", "/metrics"}
)
"""These show no one's message and change no class or list, so need only a token that was set."""


class Guard:
    """ASGI middleware. The `public` paths tell nothing of the model, and never need the token."""

    def __init__(self, app: ASGIApp, token: str, public: Collection[str], is_local: bool) -> None:
        self._app, self._public, self._is_local = app, public, is_local
        self._digest = _digest(token.encode())

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await (self._refusal(scope) or self._app)(scope, receive, send)

    def _refusal(self, scope: Scope) -> Response | None:
        headers: dict[bytes, bytes] = dict(scope["headers"])
        is_public = scope["path"] in self._public
        # Another port of this host is `same-site`. A link from anywhere may open the page.
        is_foreign = headers.get(b"sec-fetch-site", b"none") not in (b"none", b"same-origin")
        if is_foreign and not (is_public and headers.get(b"sec-fetch-dest") == b"document"):
            return problem(403, _OTHER_SITE)
        if self._is_local:
            # A site can point its own name at 127.0.0.1, but cannot change the Host that is sent.
            host = headers.get(b"host", b"")
            if not _is_loopback(host) or b"x-forwarded-for" in headers or b"forwarded" in headers:
                return problem(403, _OTHER_HOST)
            if headers.get(b"origin") not in (None, b"http://" + host):
                return problem(403, _OTHER_SITE)
        if is_public or (self._is_local and scope["path"] in OPEN_PATHS):
            return None
        scheme, _, token = headers.get(b"authorization", b"").partition(b" ")
        if (
            hmac.compare_digest(_digest(token.strip()), self._digest)
            and scheme.lower() == b"bearer"
        ):
            return None
        return problem(401, _NO_TOKEN + _WHERE * self._is_local, {"WWW-Authenticate": "Bearer"})


def _digest(token: bytes) -> bytes:
    """Digests are all of one length, so comparing them does not tell the token's."""
    return hashlib.sha256(token).digest()


@lru_cache(maxsize=16)
def _is_loopback(host: bytes) -> bool:
    try:
        name = urlsplit(b"//" + host).hostname or b""
        return name == b"localhost" or ipaddress.ip_address(name.decode()).is_loopback
    except ValueError:
        return False
