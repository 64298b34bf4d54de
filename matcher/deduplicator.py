"""The library's interface."""

from collections.abc import Iterable, Mapping
from typing import Any

from matcher.batch import Batch
from matcher.decisions import APART, TOGETHER
from matcher.engine import Engine
from matcher.errors import InvalidRecord
from matcher.events import Event, Outcome, events_of
from matcher.insight import stored
from matcher.insight.explanation import explain
from matcher.insight.profile import profile
from matcher.insight.search import search
from matcher.lookup import Name
from matcher.memory_store import MemoryStore
from matcher.model import Model
from matcher.settings import Settings
from matcher.store import Store

Reference = str | int | tuple[str, str | int]
"""A stored record: its source and id, or its id alone if only one source has that."""


class Deduplicator:
    """Says of each record added whether it duplicates an earlier one. Keywords are the fields of `Settings`.

    >>> deduplicator = Deduplicator()
    >>> events = deduplicator.add([
    ...     {"id": "a", "name": "Zofia Wróblewska", "city": "Łódź"},
    ...     {"id": "b", "name": "WROBLEWSKA, Zofia", "city": "Lodz"},
    ... ])
    >>> [(event["type"], event["record_id"], event["entity_id"]) for event in events]
    [('new', 'a', 'e1'), ('duplicate', 'b', 'e1')]
    """

    def __init__(self, store: Store | None = None, **settings: Any) -> None:
        self._engine = Engine(MemoryStore() if store is None else store, Settings(**settings))

    def add(self, records: Iterable[Mapping[str, Any]], source: str = "records") -> list[Event]:
        """Add, replace or delete records, and return the events. A record that is stored already gives none.

        If any record is invalid, raises InvalidRecord and stores nothing.
        """
        if isinstance(records, Mapping):
            raise InvalidRecord("add takes an iterable of records: pass one record as [record]")
        batch = Batch(self._engine.settings, source)
        for position, error in batch.add(enumerate(records)):
            raise InvalidRecord(f"records[{position}]: {error}")
        steps = [*self._engine.expire(self._events), *self._engine.process(batch, self._events)]
        return [event for events in steps for event in events]

    def delete(self, records: Iterable[Reference]) -> list[Event]:
        """Erase records, and return the events. One that is not stored gives none."""
        if isinstance(records, str | tuple):
            raise InvalidRecord("delete takes a list of records: pass one as [record]")
        return self._engine.delete(list(map(_name, records)), self._events)

    def link(self, a: Reference, b: Reference) -> list[Event]:
        """Keep two records in one entity from now on, whatever they score. Returns the `moved` events."""
        return self._engine.decide(_name(a), _name(b), TOGETHER, self._events)

    def unlink(self, a: Reference, b: Reference) -> list[Event]:
        """Keep two records in different entities from now on, whatever they score. Returns the `moved` events."""
        return self._engine.decide(_name(a), _name(b), APART, self._events)

    def rescore(self) -> list[Event]:
        """Make a new model, decide every stored record again with it, and return the `moved` events."""
        return self._engine.rescore(self._events)

    def record(self, record: Reference) -> dict[str, Any]:
        """A stored record's values and its entity. Raises NotStored if there is none."""
        return stored.record(self._engine, _name(record))

    def entity(self, entity_id: str) -> dict[str, Any]:
        """An entity's records, oldest first, and its golden record. Raises NotStored if there is none."""
        return stored.entity(self._engine, entity_id)

    def search(self, record: Mapping[str, Any]) -> list[dict[str, Any]]:
        """The stored records that match this one best, best first. It is not stored."""
        return search(self._engine, record)

    def explain(self, a: Reference, b: Reference) -> dict[str, Any]:
        """Why two stored records are in one entity, or are not."""
        return explain(self._engine, _name(a), _name(b))

    def profile(self) -> dict[str, Any]:
        """What each field holds and how it is weighted, and the weights of the latest models."""
        return profile(self._engine)

    def groups(self) -> dict[str, list[tuple[str, str]]]:
        """Each entity's records, as (source, id), by entity id."""
        groups: dict[str, list[tuple[str, str]]] = {}
        for page in self._engine.groups():
            for source, record_id, entity in zip(*page, strict=True):
                groups.setdefault(entity, []).append((source, record_id))
        return groups

    @property
    def model(self) -> Model:
        """The field weights in force, and their number."""
        return self._engine.store.read_state().model

    def _events(self, outcome: Outcome, *_: object) -> list[Event]:
        return events_of(outcome, emit_new=True, emit_values=self._engine.settings.emit_values)


def _name(record: Reference) -> Name:
    return (record[0], str(record[1])) if isinstance(record, tuple) else (None, str(record))
