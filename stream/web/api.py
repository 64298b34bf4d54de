"""What each route of the API does. A method's keywords are its request's parameters; openapi.toml describes them."""

from typing import Any

from matcher.batch import Batch
from matcher.bodies import identities
from matcher.decisions import APART, TOGETHER
from matcher.engine import Engine
from matcher.errors import InvalidRecord, NotStored, Unavailable
from matcher.events import Event, Outcome, entity_id, events_of
from matcher.insight import recent, stored
from matcher.insight.explanation import explain
from matcher.insight.profile import profile
from matcher.insight.search import search
from matcher.layouts import MAX_NAME_LENGTH
from matcher.lookup import look_up
from matcher.step import Step
from stream.options import HTTP_SOURCE
from stream.vitals import Vitals

MAX_RECORDS = 100_000  # of one request, as its answer is made in memory

Answer = dict[str, Any]


class Writes:
    """One thread at a time may use it."""

    def __init__(self, engine: Engine, source: str | None, vitals: Vitals) -> None:
        self._engine, self._source, self._vitals = engine, source or HTTP_SOURCE, vitals

    def add(self, body: Any, source: str | None = None) -> Answer:
        if source is not None and not 0 < len(source) <= MAX_NAME_LENGTH:
            raise InvalidRecord(f"a source's name has 1 to {MAX_NAME_LENGTH:,} characters")
        if isinstance(body, dict) and body.keys() == {"records"} and isinstance(body["records"], list):
            body = body["records"]
        if isinstance(body, list) and len(body) > MAX_RECORDS:
            raise InvalidRecord(f"a request holds at most {MAX_RECORDS:,} records; nothing was stored")
        batch = Batch(self._engine.settings, source or self._source)
        for position, error in batch.add(enumerate(body if isinstance(body, list) else [body])):
            raise InvalidRecord(f"records[{position}]: {error}; nothing was stored")
        steps = list(self._engine.process(batch, lambda outcome, *_: (self._events(outcome), _verdicts(outcome))))
        verdicts = [verdict for _, some in steps for verdict in some]
        if unchanged := [each for each in verdicts if each["verdict"] == "unchanged"]:
            names = [(each["source"], each["record_id"]) for each in unchanged]
            found = self._engine.inspect(lambda desk: look_up(desk.stock(), names))
            for each, name in zip(unchanged, names, strict=True):
                each["entity_id"] = entity_id(found[name][1]) if name in found else None
        return {"records": verdicts, "events": [event for events, _ in steps for event in events]}

    def delete(self, id: str, source: str | None = None) -> Answer:
        if not (events := self._engine.delete([(source, id)], self._events)):
            raise NotStored(f"there is no record {id!r}")
        return {"events": events}

    def link(self, id: str, other_id: str, source: str | None = None, other_source: str | None = None) -> Answer:
        return {"events": self._engine.decide((source, id), (other_source or source, other_id), TOGETHER, self._events)}

    def unlink(self, id: str, other_id: str, source: str | None = None, other_source: str | None = None) -> Answer:
        return {"events": self._engine.decide((source, id), (other_source or source, other_id), APART, self._events)}

    def expire(self) -> None:
        for _ in self._engine.expire(self._events):
            pass

    def _events(self, outcome: Outcome, *_: object) -> list[Event]:
        """A write to a restored Redis would use sequence numbers again, until the worker has skipped them."""
        if self._vitals.reads_kafka and self._vitals.incarnation != self._engine.store.incarnation:
            raise Unavailable("the worker has not yet checked the store against its events topic")
        return events_of(outcome, emit_new=True, emit_values=self._engine.settings.emit_values)


def _verdicts(step: Outcome) -> list[Answer]:
    """One for each row that the step used."""
    if not isinstance(step, Step):
        return []
    verdicts = [
        {"source": source, "record_id": record_id, "verdict": "unchanged"}
        for source, record_id in zip(*identities(step.arrivals.offered, step.judge.names), strict=True)
    ]
    columns = step.arrivals.rows, step.arrivals.deleted, step.duplicate, step.resolution.row_entities
    for row, deleted, duplicate, entity in zip(*(column.tolist() for column in columns), strict=True):
        verdict = "removed" if deleted else "duplicate" if duplicate else "new"
        verdicts[row] |= {"verdict": verdict, "entity_id": entity_id(entity)}
    return verdicts


class Reads:
    """One thread at a time may use it."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def record(self, id: str, source: str | None = None) -> Answer:
        return stored.record(self._engine, (source, id))

    def entity(self, id: str, limit: int = 1_000, offset: int = 0) -> Answer:
        found = stored.entity(self._engine, id)
        return found | {"records": found["records"][offset : offset + limit]}

    def search(self, body: Any) -> Answer:
        return {"matches": search(self._engine, body)}

    def explain(self, id: str, other_id: str, source: str | None = None, other_source: str | None = None) -> Answer:
        return explain(self._engine, (source, id), (other_source or source, other_id))

    def profile(self) -> Answer:
        return profile(self._engine)

    def duplicates(self, limit: int = 10, before: int | None = None) -> Answer:
        return recent.duplicates(self._engine, limit, before)

    def review(self, limit: int = 10, before: int | None = None) -> Answer:
        return recent.possible_duplicates(self._engine, limit, before)
