"""The routes, and what each kind of error becomes."""

import logging
from collections.abc import Awaitable, Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Annotated

from msgspec import Meta, json
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route, Router
from starlette.types import ASGIApp, Receive, Scope, Send

from streamnb.classifier import LiveModel
from streamnb.monitoring import Meter, SharedCounters
from streamnb.monitoring.exporter import PATHS, Exporter
from streamnb.monitoring.watchdog import Watchdog
from streamnb.review.keeper import Keeper
from streamnb.values.config import Config
from streamnb.values.errors import InvalidDocument, StreamnbError, Unavailable
from streamnb.values.senders import ListedSender
from streamnb.web.admin import AdminApi, Labels, Letters, Undo
from streamnb.web.classes import ClassApi, OneLabel, Relabel, SenderQuery
from streamnb.web.documents import ClassifyQuery, DocumentApi, ExplainQuery, LessonQuery
from streamnb.web.guard import Guard
from streamnb.web.messages import MAX_BATCH, Message
from streamnb.web.openapi import Operation, describe
from streamnb.web.replies import JSON, json_reply, problem, reply
from streamnb.web.requests import Page
from streamnb.web.scans import HistoryQuery, ScanApi

log = logging.getLogger("streamnb.web")

_MESSAGES = Message | Annotated[list[Message], Meta(max_length=MAX_BATCH)]
_PAGE = Path(__file__).with_name("page")
_FILE_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
_ROUTING_ERRORS = {
    "Not Found": "There is no such path. /openapi.json lists them.",
    "Method Not Allowed": "This path takes another method. /openapi.json lists them.",
}


@contextmanager
def web_app(
    model: LiveModel,
    config: Config,
    counters: SharedCounters,
    meter: Meter,
    keeper: Keeper,
    watchdog: Watchdog,
    token: str,
) -> Iterator[ASGIApp]:
    scans = ScanApi(model, config)
    with (
        closing(DocumentApi(model, config, meter, keeper, watchdog)) as documents,
        closing(AdminApi(documents, scans, config)) as admin,
        closing(Exporter(config, "server", counters)) as exporter,
    ):
        operations = _operations(documents, admin, scans, ClassApi(model, config))
        files = {
            "/" + file.name.removesuffix("index.html"): (file.read_bytes(), kind)
            for file in _PAGE.iterdir()
            if (kind := _FILE_TYPES.get(file.suffix))
        }
        files["/openapi.json"] = json.encode(describe(operations)), JSON

        async def monitor(request: Request) -> Response:
            answer = exporter.answer(request.scope["path"])
            return reply(answer.body, answer.content_type, answer.status)

        async def file(request: Request) -> Response:
            return reply(*files[request.scope["path"]])

        routes = [Route(it.path, _Endpoint(it.handler), methods=[it.method]) for it in operations]
        routes += [Route(path, monitor) for path in PATHS] + [Route(path, file) for path in files]
        app = _with_json_errors(Router(routes, redirect_slashes=False))
        yield Guard(app, token, {*files, "/healthz", "/readyz"}, is_local=not config.http_token)


def _operations(
    documents: DocumentApi, admin: AdminApi, scans: ScanApi, classes: ClassApi
) -> list[Operation]:
    """Routes are tried in order, so the busiest comes first."""
    return [
        Operation("POST", "/v1/classify", documents.classify, _MESSAGES, ClassifyQuery, True),
        Operation("POST", "/v1/learn", documents.learn, _MESSAGES, LessonQuery, True),
        Operation("POST", "/v1/unlearn", documents.unlearn, _MESSAGES, LessonQuery, True),
        Operation("POST", "/v1/explain", documents.explain, _MESSAGES, ExplainQuery, True),
        Operation("POST", "/v1/preview", documents.preview, Message, takes_mail=True),
        Operation("GET", "/v1/stats", documents.stats),
        Operation("GET", "/v1/trends", admin.trends),
        Operation("GET", "/v1/features", scans.features),
        Operation("GET", "/v1/queues", admin.queues),
        Operation("GET", "/v1/fleet", admin.fleet),
        Operation("GET", "/v1/review", admin.review, query=Page),
        Operation("GET", "/v1/review/{name}", admin.whole),
        Operation("POST", "/v1/review/{name}", admin.label, Labels),
        Operation("DELETE", "/v1/review/{name}", admin.dismiss),
        Operation("GET", "/v1/history", scans.history, query=HistoryQuery),
        Operation("GET", "/v1/recent", admin.recent),
        Operation("POST", "/v1/recent/undo", admin.undo, Undo),
        Operation("POST", "/v1/relabel", classes.relabel, Relabel),
        Operation("POST", "/v1/retire", classes.retire, OneLabel),
        Operation("POST", "/v1/reuse", classes.reuse, OneLabel),
        Operation("GET", "/v1/senders", classes.senders, query=SenderQuery),
        Operation("POST", "/v1/senders", classes.add_senders, list[ListedSender]),
        Operation("POST", "/v1/senders/remove", classes.remove_senders, list[ListedSender]),
        Operation("GET", "/v1/dead", admin.dead, query=Page),
        Operation("POST", "/v1/dead/retry", admin.retry, Letters),
        Operation("POST", "/v1/dead/discard", admin.discard, Letters),
    ]


class _Endpoint:
    """Starlette takes an object for an ASGI application, and wraps it in nothing."""

    def __init__(self, handler: Callable[[Request], Awaitable[object]]) -> None:
        self._handler = handler

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await json_reply(await self._handler(Request(scope, receive)))(scope, receive, send)


def _with_json_errors(router: Router) -> ASGIApp:
    """One layer in place of the three of a whole Starlette application, which cost time."""

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        scope["app"] = app  # With one, the router raises where it would answer in plain text.
        try:
            await router(scope, receive, send)
        except Exception as error:
            await _problem_of(error)(scope, receive, send)

    return app


def _problem_of(error: Exception) -> Response:
    if isinstance(error, HTTPException):
        detail = _ROUTING_ERRORS.get(error.detail, error.detail)
        return problem(error.status_code, detail, error.headers)
    if isinstance(error, InvalidDocument):
        return problem(422, str(error))
    if isinstance(error, Unavailable):
        return problem(503, str(error), {"Retry-After": "1"})
    if isinstance(error, StreamnbError):  # Only our own errors are known to quote no mail.
        return problem(500, str(error))
    log.error("A request failed.", exc_info=error)
    return problem(500, "The server failed. See its log.")
