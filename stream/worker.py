"""`dupstream worker`: Faust runs the process, with the pump as its service and the API as its web server."""

import asyncio
import gc
import sys
import threading
import time
from contextlib import suppress

import faust
import faust.app

from matcher.engine import Engine
from matcher.errors import Unavailable
from stream.compiling import announce_compiling, warm_up
from stream.display import summary
from stream.route import Route
from stream.supervisor import supervise
from stream.vitals import Vitals
from stream.web.listening import Listener
from stream.web.server import start_server


class _App(faust.App):
    producer_only = True

    class BootStrategy(faust.app.BootStrategy):
        enable_kafka = False  # the pump has its own clients

    async def on_first_start(self) -> None:
        """Faust would make folders for tables here, and there are none."""


class _Worker(faust.Worker):
    def __init__(self, app: _App, loop: asyncio.AbstractEventLoop) -> None:
        super().__init__(app, loop=loop, quiet=True, stdout=sys.stderr, override_logging=False)
        self.spinner = None


def run_worker(engine: Engine, route: Route, listener: Listener, exit_at_end: bool) -> None:
    started = time.monotonic()
    route.kafka.ensure_topics(route.all_topics)
    announce_compiling()
    warm_up(engine.settings)  # compiling holds the GIL, and missed heartbeats would lose the worker its partitions
    gc.freeze()  # a full collection would go through all of numba's objects, and pause the stream
    loop = asyncio.new_event_loop()
    asyncio.set_event_loop(loop)
    app = _App(route.group, worker_redirect_stdouts=False)
    worker = _Worker(app, loop)
    failures: list[BaseException] = []
    stopping = threading.Event()

    vitals = Vitals(engine.tally, reads_kafka=True, queues=[route.unique_queue] if route.unique_queue else [])

    @app.web_server
    class WebService(faust.Service):
        async def on_start(self) -> None:
            self.runner = await start_server(engine, listener, route.source, vitals)

        async def on_stop(self) -> None:
            await self.runner.cleanup()

    @app.service
    class PumpService(faust.Service):
        async def on_start(self) -> None:
            self.running = loop.run_in_executor(None, supervise, engine, route, vitals, exit_at_end, stopping)
            self.running.add_done_callback(self.on_pump_end)

        def on_pump_end(self, running: "asyncio.Future[None]") -> None:
            if failure := running.exception():
                failures.append(failure)
            if not stopping.is_set():
                self.stopper = loop.create_task(worker.stop())

        async def on_stop(self) -> None:
            stopping.set()
            await asyncio.wait([self.running])

    with engine.live(), suppress(SystemExit):  # Faust's own status would hide why the pump ended
        worker.execute_from_commandline()
    if failure := next(iter(failures), worker.crash_reason):
        raise failure
    with suppress(Unavailable):  # it was told to stop during an outage, which it has reported
        summary(engine.tally, engine.store.read_state(), time.monotonic() - started)
