"""The worker's loop: poll, dead-letter, commit to the store, publish.

It has its own consumer, because a Faust stream acknowledges records whether or not they were processed.
"""

import asyncio
import time
from collections.abc import Awaitable, Collection, Sequence
from contextlib import suppress
from typing import Any

import orjson
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, ConsumerRebalanceListener, TopicPartition
from aiokafka.errors import CommitFailedError, IllegalStateError, KafkaError, OffsetOutOfRangeError

from matcher.batch import FULL_ROWS
from matcher.engine import Engine
from matcher.errors import DupstreamError
from stream.display import notice
from stream.intake import Intake, Message, Overtaken, Route
from stream.messages import MAX_MESSAGE_BYTES
from stream.outbox import pending

_POLL_MS = 200
_OUTBOX_CHECK_SEC = 5  # for events that a worker committed just before it died
_REPORT_SEC = 60


class Pump(ConsumerRebalanceListener):  # type: ignore[misc]
    """Build it in a running event loop."""

    def __init__(self, engine: Engine, route: Route, topic_id: str, exit_at_end: bool) -> None:
        self._engine, self._route, self._exit_at_end = engine, route, exit_at_end
        self._intake = Intake(engine, route, topic_id)
        self._consumer = AIOKafkaConsumer(
            bootstrap_servers=route.brokers,
            group_id=route.group,
            enable_auto_commit=False,
            auto_offset_reset="none",
            isolation_level="read_committed",
        )
        self._producer = AIOKafkaProducer(
            bootstrap_servers=route.brokers, enable_idempotence=True, max_batch_size=256 << 10
        )
        self._busy = asyncio.Lock()
        self._ends: dict[TopicPartition, int] | None = None  # of the assigned partitions, when they were assigned
        self._failure: Exception | None = None
        self.stopping = False

    async def run(self) -> None:
        """Returns after the batch in hand once `stopping` is set. Any failure ends it, with that batch uncommitted."""
        try:
            await self._producer.start()
            self._consumer.subscribe([self._route.topic], listener=self)
            await self._consumer.start()
            await self._loop()
        except KafkaError as error:
            raise DupstreamError(f"Kafka at {self._route.brokers} failed: {error}") from error
        finally:
            await self._consumer.stop()
            await self._producer.stop()

    async def on_partitions_revoked(self, revoked: Collection[TopicPartition]) -> None:
        async with self._busy:
            self._ends = None

    async def on_partitions_assigned(self, assigned: Collection[TopicPartition]) -> None:
        try:
            await self._seek(list(assigned))
            notice(f"reading {self._route.topic}, partitions {sorted(partition.partition for partition in assigned)}")
        except Exception as error:  # aiokafka would only log it, and go on from Kafka's offsets
            self._failure = error

    async def _loop(self) -> None:
        published_at, reported_at = float("-inf"), time.monotonic()
        while not self.stopping:
            try:
                polled = await self._poll()
                async with self._busy:
                    if polled:
                        await self._take(polled)
                    if polled or time.monotonic() - published_at > _OUTBOX_CHECK_SEC:
                        await self._publish()
                        published_at = time.monotonic()
                    if self._exit_at_end and await self._at_end():
                        return
            except (Overtaken, OffsetOutOfRangeError):
                async with self._busy:
                    await self._seek(list(self._consumer.assignment()))
            if time.monotonic() - reported_at > _REPORT_SEC:
                notice(", ".join(f"{count:,} {name}" for name, count in self._engine.tally.items()))
                reported_at = time.monotonic()

    async def _poll(self) -> dict[TopicPartition, list[Message]]:
        try:
            polled: dict[TopicPartition, list[Message]] = await self._consumer.getmany(
                timeout_ms=_POLL_MS, max_records=FULL_ROWS
            )
            return polled
        finally:
            if self._failure:
                raise self._failure

    async def _seek(self, partitions: list[TopicPartition]) -> None:
        """Go to the store's offsets. Kafka's own are written for lag tools, and never read."""
        self._consumer.pause(*partitions)
        for partition in partitions:
            self._consumer.seek(partition, 0)
        stored = await asyncio.to_thread(self._intake.resume, [partition.partition for partition in partitions])
        firsts = await self._consumer.beginning_offsets(partitions) if partitions else {}
        ends = await self._consumer.end_offsets(partitions) if partitions else {}
        for partition in partitions:
            offset, first = stored[partition.partition], firsts[partition]
            where = f"{partition.topic} partition {partition.partition}"
            if offset is not None and offset > ends[partition]:
                raise DupstreamError(f"{where} ends at offset {ends[partition]}, but the store has read to {offset}")
            if offset is not None and offset < first:
                notice(f"{where}: Kafka deleted offsets {offset} to {first - 1} before they were read")
            self._consumer.seek(partition, max(offset or 0, first))
        self._consumer.resume(*partitions)
        self._ends = ends

    async def _at_end(self) -> bool:
        if self._ends is None:
            return False
        return all([await self._consumer.position(partition) >= end for partition, end in self._ends.items()])

    async def _take(self, polled: dict[TopicPartition, list[Message]]) -> None:
        messages = [message for messages in polled.values() for message in messages]
        batch, rejected = await asyncio.to_thread(self._intake.read, messages)
        await _delivered([await self._dead_letter(message, reason) for message, reason in rejected])
        await asyncio.to_thread(self._intake.commit, messages, batch)
        self._engine.tally["rejected"] += len(rejected)
        with suppress(CommitFailedError, IllegalStateError):  # the partitions have gone to another worker
            await self._consumer.commit({partition: messages[-1].offset + 1 for partition, messages in polled.items()})

    async def _dead_letter(self, message: Message, reason: str) -> Any:
        key, value, headers = message.key, message.value, list(message.headers)
        size = len(key or b"") + len(value or b"") + sum(len(name) + len(data or b"") for name, data in headers)
        if size > MAX_MESSAGE_BYTES:
            key, value, headers, reason = None, b"", [], f"{reason}; too long to copy, so read it at its offset"
        origin = {"reason": reason, "topic": message.topic, "partition": message.partition, "offset": message.offset}
        headers += [(f"dupstream-{name}", str(fact).encode()) for name, fact in origin.items()]
        value = b"" if key is None and value is None else value  # aiokafka sends no message that has neither
        return await self._producer.send(self._route.dead_letter_topic, value, key, headers=headers)

    async def _publish(self) -> None:
        outbox = pending(self._engine.store, self._route.destination)
        send, topic = self._producer.send, self._route.events_topic
        while lines := await asyncio.to_thread(next, outbox, b""):
            keyed = [(line, orjson.loads(line)["record_id"].encode()) for line in lines.splitlines()]
            await _delivered([await send(topic, line, key) for line, key in keyed])


async def _delivered(sends: Sequence[Awaitable[Any]]) -> None:
    """A send only queues its message. Its failure shows here."""
    for send in sends:
        await send
