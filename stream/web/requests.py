"""From a request to the arguments of a method of the API, and from its answer or failure to a response."""

import inspect
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

import orjson
from aiohttp import web

from matcher.errors import DupstreamError, InvalidDecision, InvalidRecord, InvalidSetting, NotStored
from stream.messages import parse_json

MAX_BODY_BYTES = 10 << 20
_JSON_LINES = ("application/x-ndjson", "application/jsonl")
_RANGES = {"limit": range(1, 1_001), "offset": range(1 << 40), "before": range(1 << 40)}
_STATUSES = {NotStored: 404, InvalidRecord: 422, InvalidDecision: 409, InvalidSetting: 409, DupstreamError: 503}


def call(method: Callable[..., Any], request: web.Request, content: bytes) -> bytes:
    """A method takes the whole `body`, or else the body's members as its parameters."""
    parameters, body = _parameters(method), _parsed(request, content) if request.method == "POST" else {}
    whole = {"body": body} if "body" in parameters else {}
    if not whole and not isinstance(body, dict):
        raise web.HTTPBadRequest(text="the body must be a JSON object")
    given: dict[str, Any] = {**request.query, **({} if whole else body), **request.match_info}
    if unknown := given.keys() - (parameters.keys() - {"body"}):
        known = ", ".join(name for name in parameters if name != "body") or "none"
        raise web.HTTPBadRequest(text=f"there is no parameter {min(unknown)!r}; this route takes {known}")
    arguments = {name: _checked(name, value) for name, value in given.items() if value is not None} | whole
    if missing := [name for name, each in parameters.items() if each.default is each.empty and name not in arguments]:
        raise web.HTTPBadRequest(text=f"the parameter {missing[0]!r} is missing")
    return orjson.dumps(method(**arguments))


@cache
def _parameters(method: Callable[..., Any]) -> Mapping[str, inspect.Parameter]:
    return inspect.signature(method).parameters


def _parsed(request: web.Request, content: bytes) -> Any:
    try:
        if request.content_type in _JSON_LINES:
            return [parse_json(line) for line in content.splitlines() if line.strip()]
        return parse_json(content)
    except InvalidRecord as error:
        raise web.HTTPBadRequest(text=f"the body is {error}; send JSON, or JSON Lines as {_JSON_LINES[0]}") from None


def _checked(name: str, value: object) -> str | int:
    if type(value) not in (str, int):
        raise web.HTTPBadRequest(text=f"the parameter {name!r} must be text or a whole number")
    text = str(value)
    if name not in _RANGES:
        return text
    if not (text.isdecimal() and len(text) < 20 and int(text) in _RANGES[name]):
        span = _RANGES[name]
        raise web.HTTPBadRequest(text=f"the parameter {name!r} must be a whole number from {span[0]} to {span[-1]:,}")
    return int(text)


def json_response(body: bytes, status: int = 200) -> web.Response:
    return web.Response(body=body, status=status, content_type="application/json")


def error_response(error: DupstreamError | web.HTTPException) -> web.Response:
    if isinstance(error, DupstreamError):
        status = next(status for kind, status in _STATUSES.items() if isinstance(error, kind))
        return json_response(orjson.dumps({"error": str(error)}), status)
    too_long = f"the body is longer than {MAX_BODY_BYTES:,} bytes; send the records in several requests"
    response = json_response(orjson.dumps({"error": too_long if error.status == 413 else error.text}), error.status)
    response.headers.update({name: value for name, value in error.headers.items() if name != "Content-Type"})
    return response
