"""The routes, and what each kind of error becomes."""

import logging
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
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
from streamnb.web.admin import AdminApi
from streamnb.web.classes import ClassApi
from streamnb.web.documents import DocumentApi
from streamnb.web.guard import Guard
from streamnb.web.messages import MAX_BATCH, Message
from streamnb.web.openapi import describe
from streamnb.web.operation import Operation
from streamnb.web.replies import JSON, problem, reply
from streamnb.web.scans import ScanApi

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
        operations = _operations(config, documents, admin, scans, ClassApi(model))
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

        routes = [Route(it.path, it, methods=[it.method]) for it in operations]
        routes += [Route(path, monitor) for path in PATHS] + [Route(path, file) for path in files]
        app = _with_json_errors(Router(routes, redirect_slashes=False))
        yield Guard(app, token, {*files, "/healthz", "/readyz"}, is_local=not config.http_token)


def _operations(
    config: Config, documents: DocumentApi, admin: AdminApi, scans: ScanApi, classes: ClassApi
) -> list[Operation]:
    """Routes are tried in order, so the busiest comes first."""
    operation = partial(Operation, config)
    return [
        operation("POST", "/v1/classify", documents.classify, _MESSAGES),
        operation("POST", "/v1/learn", documents.learn, _MESSAGES),
        operation("POST", "/v1/unlearn", documents.unlearn, _MESSAGES),
        operation("POST", "/v1/explain", documents.explain, _MESSAGES),
        operation("POST", "/v1/preview", documents.preview, Message),
        operation("GET", "/v1/stats", documents.stats),
        operation("GET", "/v1/trends", admin.trends),
        operation("GET", "/v1/features", scans.features),
        operation("GET", "/v1/queues", admin.queues),
        operation("GET", "/v1/fleet", admin.fleet),
        operation("GET", "/v1/review", admin.review),
        operation("GET", "/v1/review/{name}", admin.whole),
        operation("POST", "/v1/review/{name}", admin.label),
        operation("DELETE", "/v1/review/{name}", admin.dismiss),
        operation("GET", "/v1/history", scans.history),
        operation("GET", "/v1/recent", admin.recent),
        operation("POST", "/v1/recent/undo", admin.undo),
        operation("POST", "/v1/relabel", classes.relabel),
        operation("POST", "/v1/retire", classes.retire),
        operation("POST", "/v1/reuse", classes.reuse),
        operation("GET", "/v1/senders", classes.senders),
        operation("POST", "/v1/senders", classes.add_senders),
        operation("POST", "/v1/senders/remove", classes.remove_senders),
        operation("GET", "/v1/dead", admin.dead),
        operation("POST", "/v1/dead/retry", admin.retry),
        operation("POST", "/v1/dead/discard", admin.discard),
    ]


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
