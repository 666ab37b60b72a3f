"""A connection from an HTTP client: uvicorn's protocol, under the limits that all fronts share."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from http import HTTPStatus
from time import monotonic

import uvicorn
from starlette.types import ASGIApp, Receive, Scope, Send
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol
from uvicorn.server import ServerState

from streamnb.serve.connections import Connection, Connections
from streamnb.serve.scanner import Scanner
from streamnb.web.replies import problem

_MAX_HEAD_BYTES = 64 * 1024


def _last_words(status: int, error: str, is_dated: bool = True) -> bytes:
    response = problem(status, error, {"Connection": "close"})
    lines = [f"HTTP/1.1 {status} {HTTPStatus(status).phrase}".encode()]
    lines += [b": ".join(each) for each in response.raw_headers if is_dated or each[0] != b"date"]
    return b"\r\n".join([*lines, b"", response.body])


# Not 503, which would invite the client to send it again.
_IF_STUCK = _last_words(
    500, "A message was not scanned: it took longer than scan_timeout.", is_dated=False
)


def http_front(app: ASGIApp, idle_timeout: float) -> Callable[[Scanner, Connections], Connection]:
    async def until_hung_up(scope: Scope, receive: Receive, send: Send) -> None:
        with suppress(asyncio.CancelledError):  # uvicorn would log it as a failure.
            await app(scope, receive, send)

    settings = uvicorn.Config(
        until_hung_up,
        ws="none",
        lifespan="off",
        proxy_headers=False,
        timeout_keep_alive=int(idle_timeout) + 1,
        log_config=None,
        log_level="error",  # Its warnings would let any client fill the log.
        access_log=False,
    )
    return partial(HttpConnection, settings=settings)


class _Protocol(HttpToolsProtocol):
    """Tells its owner how far each request has come."""

    owner: HttpConnection

    def on_headers_complete(self) -> None:
        self.owner.head_bytes = None
        super().on_headers_complete()

    def on_message_complete(self) -> None:
        self.owner.head_bytes = 0
        self.owner.unanswered += 1
        super().on_message_complete()

    def on_response_complete(self) -> None:
        super().on_response_complete()
        self.owner.answered()

    def send_400_response(self, msg: str) -> None:
        self.owner.refuse(400, "That is not HTTP/1.1. For HTTPS, put a proxy in front.")


class HttpConnection(Connection):
    """One client's requests, answered in their order.

    Attributes:
        head_bytes: How much of the next request's header has come; None while a body does.
        unanswered: The whole requests that await a reply. One answered early counts as -1.
    """

    def __init__(
        self, scanner: Scanner, connections: Connections, settings: uvicorn.Config
    ) -> None:
        super().__init__(scanner, connections)
        self._state: dict[str, object] = {}  # Each request gets a copy.
        self._http = _Protocol(settings, ServerState(), self._state)
        self._http.owner = self
        self.head_bytes: int | None = 0
        self.unanswered = 0
        self._has_eof = False
        self._received = 0

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        self._state.update(client=self.descriptor(), if_stuck=_IF_STUCK)
        self._http.connection_made(self.transport)

    def connection_lost(self, error: Exception | None) -> None:
        super().connection_lost(error)
        self._http.connection_lost(error)
        del self._http.owner  # Or both would wait for the collector.
        for task in self._http.tasks:  # Their bodies no longer count against any limit.
            task.cancel()

    def data_received(self, data: bytes) -> None:
        self.active_at = monotonic()
        if not self._received:
            self.started_at = self.active_at
        if self.head_bytes is not None:
            self.head_bytes += len(data)
        self._received += len(data)
        self._http.data_received(data)
        if (self.head_bytes or 0) > _MAX_HEAD_BYTES:  # httptools itself would take any amount.
            self.refuse(431, f"The header is larger than {_MAX_HEAD_BYTES:,} bytes.")
        self._count_memory()

    def eof_received(self) -> bool:
        """A client that has no more to send may still be listening."""
        self._has_eof = True
        return self.unanswered > 0

    def answered(self) -> None:
        self.unanswered -= 1
        if self._has_eof and self.unanswered <= 0:
            self.transport.close()
        self._received = 0
        self.active_at = self.started_at = monotonic()
        self._count_memory()

    def pause_writing(self) -> None:
        self._http.pause_writing()

    def resume_writing(self) -> None:
        self.active_at = monotonic()
        self._http.resume_writing()
        self._count_memory()

    def deadline(self) -> float:
        if self._owes_reply() and self.head_bytes is not None:  # The silence is ours.
            return self.started_at + self.config.request_timeout
        return super().deadline()

    def is_busy(self) -> bool:
        return self._is_in_request() or self.transport.get_write_buffer_size() > 0

    def say_goodbye(self, is_late: bool) -> None:
        if is_late and self._is_in_request():
            self.refuse(408, "The request took too long.")
        elif self._is_in_request():
            self.refuse(503, "The server is busy or stopping. Try again.")

    def refuse(self, status: int, error: str) -> None:
        """Answer in the application's stead, and hang up."""
        if self.transport.is_closing():
            return
        if not (self._owes_reply() and self._http.cycle.response_started):
            self.transport.write(_last_words(status, error))
        if self._owes_reply():
            self._http.cycle.disconnected = True
        self.transport.close()

    def _owes_reply(self) -> bool:
        return self._http.cycle is not None and not self._http.cycle.response_complete

    def _is_in_request(self) -> bool:
        return bool(self.head_bytes) or self._owes_reply()

    def _count_memory(self) -> None:
        kept = min(self._received, self.config.max_mail_bytes)  # No more of a body is kept.
        self.connections.hold(self, kept + self.transport.get_write_buffer_size())
