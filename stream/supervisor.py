"""Keeps a pump running through outages. Each new one starts from the store, just as a new worker would."""

import asyncio
import threading
import time

from matcher.engine import Engine
from matcher.errors import DupstreamError, Unavailable
from stream.display import notice
from stream.intake import StartOver
from stream.pump import Pump
from stream.route import Route
from stream.vitals import Vitals

_FIRST_DELAY_SEC, _LONGEST_DELAY_SEC = 0.25, 8.0
PATIENCE_SEC = 600


def supervise(engine: Engine, route: Route, vitals: Vitals, exit_at_end: bool, stopping: threading.Event) -> None:
    """Returns once `stopping` is set. Raises an error that no wait can mend, or an outage that has no end."""
    failing_since, delay = None, _FIRST_DELAY_SEC
    while not stopping.is_set():
        pump = Pump(engine, route, vitals, exit_at_end, stopping)
        try:
            # With a loop of its own, no client that could not be closed lives on to heartbeat or to publish.
            asyncio.run(pump.run())
            return
        except StartOver as reason:
            vitals.problem, vitals.incarnation = str(reason), None
            notice(f"{reason}: going on from the store's offsets")
            failing_since = None
        except Unavailable as error:
            vitals.problem = str(error)
            if failing_since is None or pump.has_worked:
                failing_since, delay = time.monotonic(), _FIRST_DELAY_SEC
            if time.monotonic() - failing_since > PATIENCE_SEC:
                raise DupstreamError(f"{error} (gave up after {PATIENCE_SEC} s)") from error
            notice(f"{error}; trying again in {delay:g} s")
            stopping.wait(delay)
            delay = min(2 * delay, _LONGEST_DELAY_SEC)
