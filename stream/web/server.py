"""The routes, and the server around them."""

import asyncio
import gc
import time
import traceback
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from importlib.resources import files
from typing import Any

import orjson
from aiohttp import web
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from matcher.engine import Engine
from matcher.errors import DupstreamError
from stream.compiling import announce_compiling, warm_up
from stream.display import notice
from stream.inputs.reading import Reading
from stream.run import load_files
from stream.vitals import Vitals
from stream.web.api import Reads, Writes
from stream.web.guard import HEADERS, check_caller
from stream.web.listening import Listener
from stream.web.metrics import Metrics
from stream.web.openapi import openapi_document
from stream.web.requests import MAX_BODY_BYTES, call, error_response, json_response
from stream.web.watching import SAMPLE_SEC, Watch

Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]

_STATIC = {"/": "dashboard.html", **{f"/{name}": name for name in ("dashboard.css", "dashboard.js", "charts.js")}}
_CONTENT_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript"}
_OPEN_ROUTES = {*_STATIC, "/openapi.json", "/healthz", "/readyz"}  # they tell nothing of the data


def run_server(engine: Engine, listener: Listener, source: str | None, paths: Sequence[str], reading: Reading) -> None:
    announce_compiling()
    warm_up(engine.settings)
    if paths:
        load_files(engine, paths, reading, source)
    if not engine.store.persistent:
        notice("records are kept in memory, and end with this process; --store PATH keeps them")
    gc.freeze()  # a full collection would go through all of numba's objects
    app = _application(engine, listener, source, Vitals(engine.tally))
    web.run_app(app, sock=listener.socket, print=None, access_log=None)


async def start_server(engine: Engine, listener: Listener, source: str | None, vitals: Vitals) -> web.AppRunner:
    """In a loop that is running already."""
    runner = web.AppRunner(_application(engine, listener, source, vitals), access_log=None)
    await runner.setup()
    await web.SockSite(runner, listener.socket).start()
    return runner


def _application(engine: Engine, listener: Listener, source: str | None, vitals: Vitals) -> web.Application:
    """Writes and reads each have an engine and a thread, so that a slow read holds up no write beyond a turn."""
    writer, watch = Engine(engine.store, engine.settings), Watch(engine.store, vitals)
    vitals.tallies.append(writer.tally)
    writes, reads = Writes(writer, source, vitals), Reads(Engine(engine.store, engine.settings))
    writing, reading = ThreadPoolExecutor(1), ThreadPoolExecutor(1)

    async def keep_watch() -> None:
        while True:
            await asyncio.sleep(SAMPLE_SEC)
            await watch.take_sample()
            if engine.settings.retention and not vitals.reads_kafka:
                with suppress(DupstreamError):
                    await asyncio.wrap_future(writing.submit(writes.expire))

    async def watching(_: web.Application) -> AsyncIterator[None]:
        await watch.take_sample()
        task = asyncio.create_task(keep_watch())
        notice(f"dashboard and API at {listener.url}")
        with writer.live():
            yield
        task.cancel()

    app = web.Application(middlewares=[_surroundings(listener.token, vitals)], client_max_size=MAX_BODY_BYTES)
    app.cleanup_ctx.append(watching)
    app.add_routes(
        [
            web.post("/records", _on(writing, writes.add)),
            web.get("/records/{id:.+}", _on(reading, reads.record)),
            web.delete("/records/{id:.+}", _on(writing, writes.delete)),
            web.get("/entities/{id}", _on(reading, reads.entity)),
            web.post("/search", _on(reading, reads.search)),
            web.get("/explain", _on(reading, reads.explain)),
            web.post("/link", _on(writing, writes.link)),
            web.post("/unlink", _on(writing, writes.unlink)),
            web.get("/profile", _on(reading, reads.profile)),
            web.get("/duplicates", _on(reading, reads.duplicates)),
            web.get("/review", _on(reading, reads.review)),
            *_health_routes(watch),
            web.get("/openapi.json", _fixed(orjson.dumps(openapi_document()), "application/json")),
        ]
    )
    for path, name in _STATIC.items():
        content = files("stream.web").joinpath("static", name).read_bytes()
        app.router.add_get(path, _fixed(content, _CONTENT_TYPES[name.partition(".")[2]]))
    return app


def _on(thread: ThreadPoolExecutor, method: Callable[..., Any]) -> Handler:
    async def handle(request: web.Request) -> web.Response:
        try:
            content = await request.read()
        except (web.RequestPayloadError, ConnectionError):
            raise web.HTTPBadRequest(text="the body is cut short, or is not in its Content-Encoding") from None
        return json_response(await asyncio.wrap_future(thread.submit(call, method, request, content)))

    return handle


def _fixed(content: bytes, content_type: str) -> Handler:
    async def handle(_: web.Request) -> web.Response:
        return web.Response(body=content, content_type=content_type, charset="utf-8")

    return handle


def _health_routes(watch: Watch) -> list[web.RouteDef]:
    collector = Metrics(watch)

    async def ready(_: web.Request) -> web.Response:
        await watch.look()
        return json_response(orjson.dumps({"ready": not watch.problem}), 503 if watch.problem else 200)

    async def status(_: web.Request) -> web.Response:
        await watch.look()
        return json_response(orjson.dumps(watch.status()))

    async def metrics(_: web.Request) -> web.Response:
        await watch.look()
        return web.Response(body=generate_latest(collector), headers={"Content-Type": CONTENT_TYPE_PLAIN_0_0_4})

    alive = _fixed(b'{"alive":true}', "application/json")
    return [
        web.get("/healthz", alive),
        web.get("/readyz", ready),
        web.get("/status", status),
        web.get("/metrics", metrics),
    ]


def _surroundings(token: str | None, vitals: Vitals) -> Any:
    @web.middleware
    async def surround(request: web.Request, handler: Handler) -> web.StreamResponse:
        started, resource = time.monotonic(), request.match_info.route.resource
        route = resource.canonical if resource else None
        try:
            if route not in _OPEN_ROUTES:
                check_caller(request, token)
            if not route and request.match_info.http_exception:
                request.match_info.http_exception.text = "there is no such route or method: see /openapi.json"
            response = await handler(request)
        except (DupstreamError, web.HTTPException) as error:
            response = error_response(error)
        except Exception as error:  # its message may hold a record's values
            notice(f"{route} failed: {type(error).__name__} in {traceback.extract_tb(error.__traceback__)[-1]}")
            response = error_response(web.HTTPInternalServerError(text="the server failed; its log says where"))
        response.headers.update(HEADERS)
        if route:
            vitals.request_seconds.labels(request.method, route, response.status).observe(time.monotonic() - started)
        return response

    return surround
