"""One route of the API. Its handler's signature says what it takes and gives."""

from collections.abc import Awaitable, Callable
from typing import Any, get_type_hints

from starlette.requests import Request
from starlette.types import Receive, Scope, Send

from streamnb.values.config import Config
from streamnb.web.replies import JSON, json_reply
from streamnb.web.requests import decode_json, read_body, read_query


class Operation:
    """The handler gets any path parameter, and each of `query`, `body` and `request` it names.

    The first two are checked against their annotations, which the OpenAPI description shows too.

    Args:
        messages: What the body may be, besides a raw mail, if the handler reads it by itself.
    """

    def __init__(
        self,
        config: Config,
        method: str,
        path: str,
        handler: Callable[..., Awaitable[object]],
        messages: Any = None,
    ) -> None:
        self.method, self.path, self.handler, self.messages = method, path, handler, messages
        self._config = config
        hints = get_type_hints(handler)
        self.query, self.body, self.result = hints.get("query"), hints.get("body"), hints["return"]
        self._takes_request = "request" in hints

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Starlette takes an object for an ASGI application, and wraps it in nothing."""
        request, arguments = Request(scope, receive), dict(scope["path_params"])
        if self._takes_request:
            arguments["request"] = request
        if self.query:
            arguments["query"] = read_query(request, self.query)
        if self.body:
            body = await read_body(request, self._config, JSON)
            arguments["body"] = decode_json(body.content, self.body)
        await json_reply(await self.handler(**arguments))(scope, receive, send)
