"""The OpenAPI description, made from the very types that requests and replies pass through."""

from collections.abc import Callable, Sequence
from importlib.metadata import version
from typing import Any

import msgspec

from streamnb.web.guard import OPEN_PATHS
from streamnb.web.operation import Operation
from streamnb.web.replies import JSON, Problem
from streamnb.web.requests import MAIL

_REFERENCE = "#/components/schemas/{name}"
_ERRORS = {
    "401": "The token is missing or wrong.",
    "403": "It came from another site, or names another host.",
    "404": "The message or lesson has left its list.",
    "408": "The request passed idle_timeout or request_timeout.",
    "500": "A scan got stuck, which fails its whole batch, or the server failed.",
    "503": "Redis or the broker is out of reach, or the server is full or stopping. Try again.",
    "default": "Any other error.",
}
_BODY_ERRORS = {
    "400": "The body is empty, not JSON, or nested over 100 deep.",
    "413": "The body passes max_mail_bytes, 10,000 messages or, as JSON, a million commas.",
    "415": "The body is compressed, or its Content-Type is not one of those listed.",
    "422": "A value is wrong, or the model refuses the message.",
}
_MONITORS = {
    "/metrics": "Give metrics in Prometheus's text format.",
    "/healthz": "Say whether the processes are alive.",
    "/readyz": "Say whether the model is loaded.",
}


def describe(operations: Sequence[Operation]) -> dict[str, Any]:
    schemas: dict[str, Any] = {}

    def schema_of(kind: Any) -> dict[str, Any]:
        (schema,), named = msgspec.json.schema_components([kind], ref_template=_REFERENCE)
        schemas.update(named)
        return schema

    paths: dict[str, Any] = {path: {"get": _monitor(path)} for path in _MONITORS}
    for each in operations:
        paths.setdefault(each.path, {})[each.method.lower()] = _operation(each, schema_of)
    token = {
        "type": "http",
        "scheme": "bearer",
        "description": "`http_token`, or data_dir/http-token.",
    }
    return {
        "openapi": "3.1.0",
        "info": {"title": "streamnb", "version": version("streamnb")},
        "paths": paths,
        "components": {"schemas": schemas, "securitySchemes": {"token": token}},
        "security": [{"token": []}, {}],
    }


def _operation(operation: Operation, schema_of: Callable[[Any], dict[str, Any]]) -> dict[str, Any]:
    def content(kind: Any) -> dict[str, Any]:
        return {JSON: {"schema": schema_of(kind)}}

    handler, body = operation.handler, operation.messages or operation.body
    errors = (_BODY_ERRORS if body else {}) | _ERRORS
    parameters: list[dict[str, Any]] = [
        {"name": field.name, "in": "query", "schema": schema_of(field.type)}
        for field in (msgspec.structs.fields(operation.query) if operation.query else ())
    ]
    if "{name}" in operation.path:
        parameters += [{"name": "name", "in": "path", "required": True, "schema": schema_of(str)}]
    described = {
        "operationId": handler.__name__,
        "summary": handler.__doc__ or "",
        "parameters": parameters,
        "responses": {"200": {"description": "Done.", "content": content(operation.result)}}
        | {code: {"description": why, "content": content(Problem)} for code, why in errors.items()},
    }
    if operation.path not in OPEN_PATHS:
        described["security"] = [{"token": []}]
    if body:
        types = content(body)
        if operation.messages:
            types[MAIL] = {}
        described["requestBody"] = {"required": True, "content": types}
    return described


def _monitor(path: str) -> dict[str, Any]:
    text = {"text/plain": {"schema": {"type": "string"}}}
    answers = {"200": "Done."} if path == "/metrics" else {"200": "Yes.", "503": "No, and why."}
    responses = {code: {"description": why, "content": text} for code, why in answers.items()}
    return {"operationId": path[1:], "summary": _MONITORS[path], "responses": responses}
