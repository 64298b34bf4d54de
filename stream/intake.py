"""Kafka messages into the store. Each step commits the offsets that it covers and the events that it made."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from matcher.batch import Batch
from matcher.engine import Engine
from matcher.errors import InvalidRecord
from matcher.events import Outcome
from matcher.store import Changes, Destination, State
from stream.kafka_client import Kafka, Topic
from stream.messages import MAX_MESSAGE_BYTES, parse_json

Message = Any  # aiokafka's ConsumerRecord


@dataclass(frozen=True, kw_only=True)
class Route:
    """Where a worker reads and writes."""

    kafka: Kafka
    namespace: str
    topic: str
    events_topic: str
    dead_letter_topic: str
    group: str
    group_timeout: int
    source: str
    emit_new: bool
    emit_values: bool
    id_from_key: bool

    @property
    def destination(self) -> Destination:
        return Destination(f"kafka:{self.events_topic}", self.emit_new, self.emit_values, MAX_MESSAGE_BYTES)

    @property
    def header(self) -> tuple[str, bytes]:
        """On each event, so that a worker can tell this store's from any others in the topic."""
        return "dupstream-namespace", self.namespace.encode()


class Overtaken(Exception):
    """The store is past where these messages begin, because another worker took them. Seek to its offsets."""


class StartOver(Exception):
    """The store or a topic is no longer the one that was checked at the start."""


class Intake:
    def __init__(self, engine: Engine, route: Route, topic: Topic, incarnation: str) -> None:
        self._engine, self._route, self._key, self._incarnation = engine, route, topic.key, incarnation
        self._expected: dict[str, int] = {}
        self.published: dict[str, int] = {}  # the offset after this worker's last event in each partition

    def resume(self, partitions: Sequence[int]) -> dict[int, int]:
        """The stored offset of each partition, or 0. The next messages must go on from there."""
        stored = self._engine.store.read_state().offsets
        self._expected = {self._key(partition): stored.get(self._key(partition), 0) for partition in partitions}
        return dict(zip(partitions, self._expected.values(), strict=True))

    def read(self, messages: Sequence[Message]) -> tuple[Batch, list[tuple[Message, str]]]:
        """The records among the messages, and the other messages with the reason that they are not."""

        def derive_id(place: int) -> str:
            return f"{self._key(messages[place].partition)}:{messages[place].offset}"

        batch, rejected = Batch(self._engine.settings, self._route.source, derive_id), []
        records = []
        for place, message in enumerate(messages):
            try:
                records.append((place, self._record(message)))
            except InvalidRecord as error:
                rejected.append((place, error))
        reasons = {place: str(error) for place, error in rejected + batch.add(records)}
        return self._engine.prepare(batch), [(messages[place], reasons[place]) for place in sorted(reasons)]

    def commit(self, messages: Sequence[Message], batch: Batch) -> None:
        """Call once the rejected messages are safe elsewhere: the offsets move past them too."""
        bounds = [0, *batch.positions[1:], len(messages)]

        def finish(_: Outcome, changes: Changes, rows: slice) -> dict[str, int]:
            return self._move_to(_ends(messages[bounds[rows.start] : bounds[rows.stop]]), changes)

        for offsets in self._engine.process(batch, finish):
            self._expected |= offsets
        if not batch:
            self.pass_over(_ends(messages))

    def pass_over(self, positions: Mapping[int, int]) -> dict[int, int]:
        """Move the offsets up to these, past what holds no record, such as aborted transactions. Returns the moves."""
        ahead = {partition: at for partition, at in positions.items() if at > self._expected[self._key(partition)]}
        if ahead:
            self._expected |= self._engine.amend(lambda changes: self._move_to(ahead, changes))
        return ahead

    def look_after_store(self) -> None:
        """Notice a restore while no messages come, and expire old records."""
        with self._engine.store.turn() as state:
            self._check(state)
        for _ in self._engine.expire(lambda outcome, *_: self._check(outcome.state)):
            pass

    def _check(self, state: State) -> None:
        if self._engine.store.incarnation != self._incarnation:
            raise StartOver("Redis has restarted")
        went_back = any(state.offsets.get(key, 0) < offset for key, offset in self._expected.items())
        if went_back or self._route.topic not in state.destinations:
            raise StartOver("Redis has lost commits")

    def _move_to(self, positions: Mapping[int, int], changes: Changes) -> dict[str, int]:
        state, offsets = changes.state, {self._key(partition): at for partition, at in positions.items()}
        self._check(state)
        if any(state.offsets.get(key, 0) != self._expected.get(key) for key in offsets):
            raise Overtaken
        published = {key: max(at, state.published.get(key, 0)) for key, at in self.published.items()}
        changes.state = replace(state, offsets=state.offsets | offsets, published=state.published | published)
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


def _ends(messages: Sequence[Message]) -> dict[int, int]:
    return {message.partition: message.offset + 1 for message in messages}
