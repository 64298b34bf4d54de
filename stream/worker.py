"""`dupstream worker`: Faust runs the process, and the pump is its one service."""

import asyncio
import sys
import time
from contextlib import suppress
from typing import Any

import faust
import faust.app

from matcher.deduplicator import Deduplicator
from matcher.engine import Engine
from matcher.errors import DupstreamError
from stream.display import summary
from stream.intake import Route
from stream.kafka_tools import ensure_topics
from stream.pump import Pump

_STOP_TIMEOUT_SEC = 25  # within the 30 s that Kubernetes allows by default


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
    topics = ensure_topics(route.brokers, [route.topic, route.events_topic, route.dead_letter_topic])
    _warm_up(engine)
    loop = asyncio.new_event_loop()
    asyncio.set_event_loop(loop)
    app = _App(route.group, web_enabled=False, worker_redirect_stdouts=False)
    worker = _Worker(app, loop)
    failures: list[BaseException] = []

    @app.service
    class PumpService(faust.Service):
        async def on_start(self) -> None:
            self.pump = Pump(engine, route, str(topics[route.topic]["topic_id"]), exit_at_end)
            self.running = loop.create_task(self.pump.run())
            self.running.add_done_callback(self.on_pump_end)

        def on_pump_end(self, running: "asyncio.Task[Any]") -> None:
            if running.cancelled():
                failures.append(DupstreamError(f"Kafka at {route.brokers} did not answer while stopping"))
            elif failure := running.exception():
                failures.append(failure)
            if not self.pump.stopping:
                self.stopper = loop.create_task(worker.stop())

        async def on_stop(self) -> None:
            self.pump.stopping = True
            await asyncio.wait([self.running], timeout=_STOP_TIMEOUT_SEC)

    with suppress(SystemExit):  # Faust's own status would hide why the pump ended
        worker.execute_from_commandline()
    if failure := next(iter(failures), worker.crash_reason):
        raise failure
    summary(engine.tally, engine.store.read_state(), time.monotonic() - started)


def _warm_up(engine: Engine) -> None:
    """Compiling holds the GIL, and missed heartbeats would get the worker thrown out of its group."""
    records = [
        {"id": str(number % 40), "text": f"text {number // 4} of {number % 3}", "other": f"a{number // 5}"}
        for number in range(60)
    ]
    Deduplicator(**vars(engine.settings)).add(records)
