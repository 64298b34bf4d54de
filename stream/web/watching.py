"""The store as it was last seen, for readiness, metrics and the dashboard's charts."""

import asyncio
import time
from collections import deque
from typing import Any, NamedTuple

from matcher import history
from matcher.errors import DupstreamError
from matcher.store import State, Store
from stream.vitals import Vitals

SAMPLE_SEC = 2
_SAMPLES_KEPT = 300
_PATIENCE_SEC = 2


class Sight(NamedTuple):
    state: State
    depths: dict[str, int]  # of the outbox's queues
    models: list[dict[str, Any]]


class Watch:
    def __init__(self, store: Store, vitals: Vitals) -> None:
        self._store, self.vitals = store, vitals
        self.sight: Sight | None = None  # None while the store does not answer
        self._looking: asyncio.Future[Sight | None] | None = None
        self._samples: deque[dict[str, Any]] = deque(maxlen=_SAMPLES_KEPT)
        self._counted: tuple[float, int] | None = None  # a time, and the arrivals by then

    @property
    def problem(self) -> str | None:
        return self.vitals.problem or (None if self.sight else "the store does not answer")

    async def look(self) -> None:
        """A store that hangs holds up one thread, and no caller for long."""
        if not self._looking or self._looking.done():
            self._looking = asyncio.ensure_future(asyncio.to_thread(self._read))
        done, _ = await asyncio.wait([self._looking], timeout=_PATIENCE_SEC)
        self.sight = done.pop().result() if done else None

    def _read(self) -> Sight | None:
        store, last = self._store, self.sight
        try:
            state = store.read_state()
            queues = {*self.vitals.queues, *(each.name for each in state.destinations.values())}
            models = last.models if last and last.state.model == state.model else history.models(store)
            return Sight(state, {queue: store.outbox_depth(queue) for queue in sorted(queues)}, models)
        except DupstreamError:
            return None

    async def take_sample(self) -> None:
        await self.look()
        if self.sight:
            before, self._counted = self._counted, (time.monotonic(), self.sight.state.arrivals)
            rate = max(self._counted[1] - before[1], 0) / (self._counted[0] - before[0]) if before else 0
            lag = sum(self.vitals.lag.values()) if self.vitals.reads_kafka else None
            self._samples.append({"time": round(time.time(), 1), "records_per_second": round(rate, 1), "lag": lag})

    def status(self) -> dict[str, Any]:
        status = {"problem": self.problem, "samples": list(self._samples), "store": None}
        if not self.sight:
            return status
        state = self.sight.state
        counts = {"records": state.records, "entities": state.entities, "sequence": state.sequence}
        return status | {"store": counts | {"sources": state.sources, "models": self.sight.models}}
