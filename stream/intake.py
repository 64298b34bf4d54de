"""Kafka messages into the store. Each step commits the offsets that it covers and the events that it made."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from matcher.batch import Batch
from matcher.engine import Engine, Outcome
from matcher.errors import Conflict, InvalidRecord
from matcher.events import events_of
from matcher.store import Changes, State
from stream.messages import MAX_MESSAGE_BYTES, parse_json
from stream.outbox import as_lines

Message = Any  # aiokafka's ConsumerRecord


@dataclass(frozen=True, kw_only=True)
class Route:
    """Where a worker reads and writes."""

    brokers: str
    topic: str
    events_topic: str
    dead_letter_topic: str
    group: str
    source: str
    emit_new: bool
    id_from_key: bool

    @property
    def destination(self) -> str:
        return f"kafka:{self.events_topic}"


class Overtaken(Exception):
    """The store is not where these messages begin, because another worker took them. Seek to its offsets."""


class Intake:
    def __init__(self, engine: Engine, route: Route, topic_id: str) -> None:
        self._engine, self._route = engine, route
        # A topic that is deleted and made again has a new id, so its offsets and derived ids do not meet the old ones.
        self._stream = f"{route.topic}:{topic_id[:8]}"
        self._expected: dict[str, int | None] = {}

    def resume(self, partitions: Sequence[int]) -> dict[int, int | None]:
        """The stored offset of each partition, if it has one. The next messages must go on from there."""
        stored = self._engine.store.read_state().offsets
        self._expected = {self._key(partition): stored.get(self._key(partition)) for partition in partitions}
        return dict(zip(partitions, self._expected.values(), strict=True))

    def read(self, messages: Sequence[Message]) -> tuple[Batch, list[tuple[Message, str]]]:
        """The records among the messages, and the other messages with the reason that they are not."""

        def derive_id(place: int) -> str:
            return f"{self._key(messages[place].partition)}:{messages[place].offset}"

        batch, rejected = Batch(self._engine.settings, self._route.source, derive_id), []
        for place, message in enumerate(messages):
            try:
                batch.add(self._record(message), place)
            except InvalidRecord as error:
                rejected.append((message, str(error)))
        return batch, rejected

    def commit(self, messages: Sequence[Message], batch: Batch) -> None:
        """Call once the rejected messages are safe elsewhere: the offsets move past them too."""
        bounds = [0, *batch.positions[1:], len(messages)]

        def finish(outcome: Outcome, changes: Changes, rows: slice) -> dict[str, int]:
            offsets = self._offsets_after(messages[bounds[rows.start] : bounds[rows.stop]], outcome.state)
            destinations = sorted({*outcome.state.destinations, self._route.destination})
            changes.state = replace(changes.state, offsets=outcome.state.offsets | offsets, destinations=destinations)
            if lines := as_lines(events_of(outcome, self._route.emit_new), MAX_MESSAGE_BYTES):
                changes.outbox[self._route.destination] = lines
            return offsets

        for offsets in self._engine.process(batch, finish):
            self._expected |= offsets
        while not batch:
            with suppress(Conflict), self._engine.store.turn() as state:
                offsets = self._offsets_after(messages, state)
                self._engine.store.commit(Changes(replace(state, offsets=state.offsets | offsets)))
                self._expected |= offsets
                return

    def _key(self, partition: int) -> str:
        return f"{self._stream}:{partition}"

    def _offsets_after(self, messages: Sequence[Message], state: State) -> dict[str, int]:
        ends = {message.partition: message.offset + 1 for message in messages}
        offsets = {self._key(partition): end for partition, end in ends.items()}
        if any(state.offsets.get(key) != self._expected.get(key) for key in offsets):
            raise Overtaken
        return offsets

    def _record(self, message: Message) -> object:
        if not self._route.id_from_key:
            if message.value is None:
                raise InvalidRecord("the message is a tombstone, which deletes only with --id-from-key")
            return parse_json(message.value)
        if not message.key:
            raise InvalidRecord("the message has no key, which --id-from-key needs")
        record = {"_deleted": True} if message.value is None else parse_json(message.value)
        if isinstance(record, dict):
            record[self._engine.settings.id_field or "id"] = message.key.decode(errors="surrogateescape")
        return record
