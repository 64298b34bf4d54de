"""`dupstream worker`: Faust runs the process, and the pump is its one service."""

import asyncio
import gc
import sys
import threading
import time
from contextlib import suppress

import faust
import faust.app

from matcher.deduplicator import Deduplicator
from matcher.engine import Engine
from matcher.errors import DupstreamError, Unavailable
from stream.compiling import announce_compiling
from stream.display import summary
from stream.intake import Route
from stream.supervisor import supervise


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


def run_worker(engine: Engine, route: Route, exit_at_end: bool) -> None:
    started = time.monotonic()
    if len({route.topic, route.events_topic, route.dead_letter_topic}) < 3:
        raise DupstreamError("the input, events and dead-letter topics must differ")
    route.kafka.ensure_topics([route.topic, route.events_topic, route.dead_letter_topic])
    announce_compiling()
    _warm_up(engine)
    gc.freeze()  # a full collection would go through all of numba's objects, and pause the stream
    loop = asyncio.new_event_loop()
    asyncio.set_event_loop(loop)
    app = _App(route.group, web_enabled=False, worker_redirect_stdouts=False)
    worker = _Worker(app, loop)
    failures: list[BaseException] = []
    stopping = threading.Event()

    @app.service
    class PumpService(faust.Service):
        async def on_start(self) -> None:
            self.running = loop.run_in_executor(None, supervise, engine, route, exit_at_end, stopping)
            self.running.add_done_callback(self.on_pump_end)

        def on_pump_end(self, running: "asyncio.Future[None]") -> None:
            if failure := running.exception():
                failures.append(failure)
            if not stopping.is_set():
                self.stopper = loop.create_task(worker.stop())

        async def on_stop(self) -> None:
            stopping.set()
            await asyncio.wait([self.running])

    with suppress(SystemExit):  # Faust's own status would hide why the pump ended
        worker.execute_from_commandline()
    if failure := next(iter(failures), worker.crash_reason):
        raise failure
    with suppress(Unavailable):  # it was told to stop during an outage, which it has reported
        summary(engine.tally, engine.store.read_state(), time.monotonic() - started)


def _warm_up(engine: Engine) -> None:
    """Compiling holds the GIL, and missed heartbeats would get the worker thrown out of its group."""
    records = [
        {"id": str(number % 40), "text": f"text {number // 4} of {number % 3}", "other": f"a{number // 5}"}
        for number in range(60)
    ]
    deduplicator = Deduplicator(**vars(engine.settings) | {"id_field": None, "version_field": None})
    deduplicator.add(records)
    deduplicator.delete(range(20))
