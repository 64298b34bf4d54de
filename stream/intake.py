"""Kafka messages into the store. Each step commits the offsets that it covers and the events that it made."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from aiokafka import TopicPartition

from matcher.batch import Batch
from matcher.engine import Engine
from matcher.errors import InvalidRecord
from matcher.events import Outcome
from matcher.layouts import DELETED_FIELD
from matcher.step import Step
from matcher.store import Changes, State
from stream.debezium import changed_row, is_envelope, key_columns, payload_of
from stream.forwarding import Message, for_outbox, size_of
from stream.kafka_client import Topic
from stream.messages import MAX_MESSAGE_BYTES, parse_json
from stream.route import Route

Offsets = dict[TopicPartition, int]


class Overtaken(Exception):
    """The store is past where these messages begin, because another worker took them. Seek to its offsets."""


class StartOver(Exception):
    """The store or a topic is no longer the one that was checked at the start."""


class Intake:
    def __init__(self, engine: Engine, route: Route, topics: Sequence[Topic], incarnation: str) -> None:
        self._engine, self._route, self._incarnation = engine, route, incarnation
        self._topics = {topic.name: topic for topic in topics}
        self._expected: dict[str, int] = {}
        self.published: dict[str, int] = {}  # the offset after this worker's last event in each partition

    def resume(self, partitions: Iterable[TopicPartition]) -> Offsets:
        """The stored offset of each partition, or 0. The next messages must go on from there."""
        stored = self._engine.store.read_state().offsets
        offsets = {partition: stored.get(self._key(*partition), 0) for partition in partitions}
        self._expected = {self._key(*partition): offset for partition, offset in offsets.items()}
        return offsets

    def read(self, messages: Sequence[Message]) -> tuple[Batch, list[tuple[Message, str]]]:
        """The records among one topic's messages, and the unreadable messages with the reason."""
        topic = messages[0].topic

        def derive_id(place: int) -> str:
            return f"{self._key(topic, messages[place].partition)}:{messages[place].offset}"

        batch, rejected = Batch(self._engine.settings, self._route.source_of(topic), derive_id), []
        records = []
        for place, message in enumerate(messages):
            try:
                if message.value is not None or self._route.id_from_key:
                    records.append((place, self._record(message)))
                elif not key_columns(message.key):  # or else it is Debezium's, and follows a deletion
                    raise InvalidRecord("the message is a tombstone, which deletes only with --id-from-key")
            except InvalidRecord as error:
                rejected.append((place, error))
        reasons = {place: str(error) for place, error in rejected + batch.add(records)}
        return self._engine.prepare(batch), [(messages[place], reasons[place]) for place in sorted(reasons)]

    def commit(self, messages: Sequence[Message], batch: Batch, decided: Callable[[], object]) -> None:
        """Call once the rejected messages are safe elsewhere: the offsets move past them too.

        `decided` is called as the last of the records go to the store.
        """
        bounds, queue = [0, *batch.positions[1:], len(messages)], self._route.unique_queue

        def finish(outcome: Outcome, changes: Changes, rows: slice) -> dict[str, int]:
            if queue and isinstance(outcome, Step):
                new = outcome.arrivals.rows[~outcome.duplicate & ~outcome.arrivals.deleted] + rows.start
                if len(new):
                    changes.outbox[queue] = for_outbox(messages[batch.positions[row]] for row in new.tolist())
            if rows.stop == len(batch):
                decided()
            return self._move_to(_ends(messages[bounds[rows.start] : bounds[rows.stop]]), changes)

        for offsets in self._engine.process(batch, finish):
            self._expected |= offsets
        if not batch:
            self.pass_over(_ends(messages))

    def pass_over(self, positions: Offsets) -> Offsets:
        """Move the offsets up to these, past what holds no record, such as aborted transactions. Returns the moves."""
        ahead = {partition: at for partition, at in positions.items() if at > self._expected[self._key(*partition)]}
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
        if went_back or self._topics.keys() - state.destinations.keys():
            raise StartOver("Redis has lost commits")

    def _move_to(self, positions: Offsets, changes: Changes) -> dict[str, int]:
        state, offsets = changes.state, {self._key(*partition): at for partition, at in positions.items()}
        self._check(state)
        if any(state.offsets.get(key, 0) != self._expected.get(key) for key in offsets):
            raise Overtaken
        published = {key: max(at, state.published.get(key, 0)) for key, at in self.published.items()}
        changes.state = replace(state, offsets=state.offsets | offsets, published=state.published | published)
        return offsets

    def _key(self, topic: str, partition: int) -> str:
        return self._topics[topic].key(partition)

    def _record(self, message: Message) -> object:
        settings, id_from_key = self._engine.settings, self._route.id_from_key
        if id_from_key and not message.key:
            raise InvalidRecord("the message has no key, which --id-from-key needs")
        if self._route.unique_topic and size_of(message) > MAX_MESSAGE_BYTES:
            raise InvalidRecord(f"a message of more than {MAX_MESSAGE_BYTES:,} bytes cannot be forwarded")
        record = {DELETED_FIELD: True} if message.value is None else payload_of(parse_json(message.value))
        if is_envelope(record):
            record = changed_row(record, message.key, settings)
        if id_from_key and isinstance(record, dict):
            record[settings.id_field or "id"] = message.key.decode(errors="surrogateescape")
        return record


def _ends(messages: Sequence[Message]) -> Offsets:
    last = {message.partition: message for message in messages}
    return {TopicPartition(message.topic, message.partition): message.offset + 1 for message in last.values()}
