"""The worker's loop: poll, dead-letter, commit to the store, publish.

It has its own consumer, because a Faust stream acknowledges records whether or not they were processed.
"""

import asyncio
import threading
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Collection
from contextlib import AsyncExitStack, suppress
from functools import partial
from typing import Any

from aiokafka import AIOKafkaConsumer, ConsumerRebalanceListener, TopicPartition
from aiokafka.errors import (
    CommitFailedError,
    IllegalStateError,
    NoOffsetForPartitionError,
    OffsetOutOfRangeError,
)

from matcher.batch import FULL_BYTES, FULL_ROWS
from matcher.engine import Engine
from matcher.errors import DupstreamError
from stream.background import Background
from stream.display import notice
from stream.forwarding import Message
from stream.intake import Intake, Offsets, Overtaken, StartOver
from stream.kafka_client import describe
from stream.publisher import Publisher
from stream.recovery import correct, recover
from stream.route import Route
from stream.vitals import Vitals

_POLL_MS, _TOP_UP_MS, _BUSY_TOP_UP_MS = 200, 5, 100
_BACKLOG = 2_000  # messages in one poll
_CHORES_SEC, _BUSY_CHORES_SEC = 1, 5
_REPORT_SEC = 60
_COURTESY_SEC = 3  # for calls that nothing depends on: leaving the group, and Kafka's own offsets


class Pump(ConsumerRebalanceListener):  # type: ignore[misc]
    """Runs once. A lock keeps a rebalance from taking its partitions in the middle of a batch."""

    def __init__(
        self, engine: Engine, route: Route, vitals: Vitals, exit_at_end: bool, stopping: threading.Event
    ) -> None:
        self._engine, self._route, self._vitals = engine, route, vitals
        self._exit_at_end, self._stopping = exit_at_end, stopping
        self._busy, self._asking = asyncio.Lock(), asyncio.Lock()  # the second is for the admin client
        self._ends: Offsets | None = None  # of the assigned partitions, when they were assigned
        self._storing, self._publishing, self._reporting = Background(), Background(), Background()
        self._waiting = Background()  # the poll that is to be stored next
        self._decided = asyncio.Event()  # the latest poll needs no more of this process before it is stored
        self._chores_at = float("-inf")
        self._failure: Exception | None = None
        self._unreported: Offsets = {}  # those that the store has, and Kafka has not been told
        self.has_worked = False  # it has stored and published a batch, or found that there was none

    async def run(self) -> None:
        """Returns after the batch in hand once `stopping` is set. Any failure ends it, with that batch uncommitted."""
        route = self._route
        with route.kafka.errors():
            async with AsyncExitStack() as stack:
                self._admin = await asyncio.to_thread(route.kafka.admin)
                stack.callback(self._admin.close)
                self._topics = await asyncio.to_thread(describe, self._admin, [*route.topics, route.events_topic])
                *self._inputs, self._events = self._topics
                incarnation = await asyncio.to_thread(recover, self._engine, route, self._inputs, self._events)
                self._intake = Intake(self._engine, route, self._inputs, incarnation)
                self._publisher, self._consumer = Publisher(route), _consumer(route)
                self._consumer.subscribe(list(route.topics), listener=self)
                for client in (self._publisher.producer, self._consumer):
                    stack.push_async_callback(_courtesy, client.stop)
                    await client.start()
                for job in (self._reporting, self._publishing, self._storing, self._waiting):
                    stack.push_async_callback(job.aclose)
                self._vitals.problem, self._vitals.incarnation = None, incarnation
                await self._loop()
                with suppress(Overtaken):
                    await self._all_stored()
                await self._publishing.finished()
                await self._reporting.finished()
                await self._commit_offsets()

    async def on_partitions_revoked(self, revoked: Collection[TopicPartition]) -> None:
        async with self._busy:
            self._ends = None

    async def on_partitions_assigned(self, assigned: Collection[TopicPartition]) -> None:
        try:
            self._hold()
            self._unreported = {}
            async with self._busy:
                await self._seek()
            for topic in self._route.topics:
                notice(f"reading {topic}, partitions {sorted(number for name, number in assigned if name == topic)}")
        except Exception as error:  # aiokafka would only log it, and go on from Kafka's offsets
            self._failure = error

    async def _loop(self) -> None:
        reported_at = time.monotonic()
        while not self._stopping.is_set():
            try:
                polled = await self._poll()
                await self._start_storing(polled)
                behind = sum(map(len, polled.values())) >= _BACKLOG  # then the next batch is read beside this one
                if not behind and await self._rest(idle=not polled):
                    return
            except (Overtaken, OffsetOutOfRangeError, NoOffsetForPartitionError):
                async with self._busy:
                    if self._ends is not None:  # or else a new assignment will seek
                        self._hold()
                        await self._seek()
            if time.monotonic() - reported_at > _REPORT_SEC:
                notice(", ".join(f"{count:,} {name}" for name, count in self._engine.tally.items() if count) or "idle")
                reported_at = time.monotonic()

    async def _rest(self, idle: bool) -> bool:
        """Wait until all that was polled is stored, and do any chores. Returns whether it is time to exit."""
        await self._all_stored()
        async with self._busy:
            at_end = self._exit_at_end and await self._at_end()
            if at_end or time.monotonic() - self._chores_at > _CHORES_SEC:
                passed = await asyncio.to_thread(self._intake.pass_over, await self._positions())
                self._unreported |= passed
                await self._do_chores()
                self.has_worked |= idle and self._ends is not None and await self._at_end()
            return at_end

    async def _poll(self) -> dict[TopicPartition, list[Message]]:
        """aiokafka fetches only once ahead, as the last batch began. A second fetch brings what has come since."""
        polled = await self._fetch(_POLL_MS, FULL_ROWS)
        if 0 < (room := FULL_ROWS - sum(map(len, polled.values()))) < FULL_ROWS:
            wait_ms = _BUSY_TOP_UP_MS if FULL_ROWS - room >= _BACKLOG else _TOP_UP_MS
            ends, later = self._ends, await self._fetch(wait_ms, room)
            if self._ends is not ends:  # a rebalance has gone back to the store's offsets
                return later
            for partition, messages in later.items():
                polled.setdefault(partition, []).extend(messages)
        return polled

    async def _fetch(self, wait_ms: int, most: int) -> dict[TopicPartition, list[Message]]:
        try:
            return dict(await self._consumer.getmany(timeout_ms=wait_ms, max_records=most))
        finally:
            if self._failure:
                raise self._failure

    def _hold(self) -> None:
        """Fetch nothing until the next seek."""
        self._ends = None
        for partition in self._consumer.assignment():
            self._consumer.pause(partition)
            self._consumer.seek(partition, 0)

    async def _seek(self) -> None:
        """Go to the store's offsets. Kafka's own are written for lag tools, and never read."""
        partitions = list(self._consumer.assignment())
        stored = await asyncio.to_thread(self._intake.resume, partitions)
        firsts = await self._consumer.beginning_offsets(partitions) if partitions else {}
        ends = await self._consumer.end_offsets(partitions) if partitions else {}
        await self._check_topics()
        for partition in partitions:
            offset, first, end = stored[partition], firsts[partition], ends[partition]
            where = f"{partition.topic} partition {partition.partition}"
            if offset > end:
                raise DupstreamError(f"{where} ends at offset {end}, but the store has read to {offset}")
            if 0 < offset < first:
                notice(f"{where}: Kafka deleted offsets {offset} to {first - 1} before they were read")
            self._consumer.seek(partition, max(offset, first))
            self._unreported[partition] = offset
        self._consumer.resume(*partitions)
        self._ends = ends

    async def _positions(self) -> Offsets:
        return {partition: await self._consumer.position(partition) for partition in self._ends or ()}

    async def _at_end(self) -> bool:
        positions = await self._positions()
        return self._ends is not None and all(positions[each] >= end for each, end in self._ends.items())

    async def _start_storing(self, polled: dict[TopicPartition, list[Message]]) -> None:
        """Each topic's messages are a batch. While the last poll's are decided, the store is read ahead for these.

        Returns once the last poll's commit is with Redis. That leaves a core free to read the next poll.
        """
        ends, by_topic = self._ends, defaultdict[str, list[Message]](list)
        for partition, messages in polled.items():
            by_topic[partition.topic] += messages
        if ends is None or not by_topic:
            return
        batches = {topic: await asyncio.to_thread(self._intake.read, some) for topic, some in by_topic.items()}
        await self._waiting.finished()
        if self._storing.running:  # or else Redis would stand idle meanwhile
            for batch, _ in batches.values():
                await asyncio.to_thread(self._engine.read_ahead, batch)
        earlier, self._decided = self._decided, (decided := asyncio.Event())
        tell_decided = partial(asyncio.get_running_loop().call_soon_threadsafe, decided.set)

        async def store() -> None:
            async with self._busy:
                if self._ends is ends:  # or else a seek has gone back to the store's offsets
                    for topic, (batch, rejected) in batches.items():
                        await self._publisher.dead_letter(topic, rejected)
                        with self._vitals.batch_seconds.time():
                            await asyncio.to_thread(self._intake.commit, by_topic[topic], batch, tell_decided)
                        self._engine.tally["rejected"] += len(rejected)
                    produced = min(some[0].timestamp for some in polled.values()) / 1000
                    self._vitals.latency.observe(max(time.time() - produced, 0))
                    self._unreported |= {partition: some[-1].offset + 1 for partition, some in polled.items()}
                    await self._start_publishing(after_batch=True)
                    if time.monotonic() - self._chores_at > _BUSY_CHORES_SEC:
                        await self._do_chores()

        async def wait_for_turn() -> None:
            try:
                await self._storing.finished()
            finally:
                earlier.set()
            if self._stopping.is_set():
                self._ends = None  # the consumer is now ahead of the store, and its positions must not be kept
            await self._storing.start(store)

        await self._waiting.start(wait_for_turn)
        await earlier.wait()

    async def _all_stored(self) -> None:
        await self._waiting.finished()
        await self._storing.finished()

    async def _do_chores(self) -> None:
        """Among them, to publish the events of other writers, and of a worker that died just after its commit."""

        async def report() -> None:
            await self._check_topics()
            await self._commit_offsets()

        await self._reporting.start(report)
        await asyncio.to_thread(self._intake.look_after_store)
        positions, ends = await self._positions(), self._ends or {}
        self._vitals.lag = {
            each: max(ends[each], self._consumer.last_stable_offset(each) or 0, at) - at
            for each, at in positions.items()
        }
        await asyncio.to_thread(correct, self._engine, self._inputs)
        await self._start_publishing(after_batch=False)
        self._chores_at = time.monotonic()

    async def _check_topics(self) -> None:
        async with self._asking:
            topics = await asyncio.to_thread(describe, self._admin, [topic.name for topic in self._topics])
        for now, before in zip(topics, self._topics, strict=True):
            if now != before:
                raise StartOver(f"the topic {now.name} {'has grown' if now.id == before.id else 'was made again'}")

    async def _start_publishing(self, after_batch: bool) -> None:
        """It goes on beside the next batch, but no further, so the outbox stays short."""

        async def publish() -> None:
            ends = await self._publisher.publish(self._engine.store, self._events)
            self._intake.published = self._intake.published | ends  # another thread may be reading the old one
            self.has_worked |= after_batch

        await self._publishing.start(publish)

    async def _commit_offsets(self) -> None:
        offsets, self._unreported = self._unreported, {}
        if offsets:
            with suppress(CommitFailedError, IllegalStateError, TimeoutError):  # the group is being rebalanced
                await asyncio.wait_for(self._consumer.commit(offsets), _COURTESY_SEC)


def _consumer(route: Route) -> AIOKafkaConsumer:
    return AIOKafkaConsumer(
        group_id=route.group,
        enable_auto_commit=False,
        auto_offset_reset="none",
        max_partition_fetch_bytes=FULL_BYTES,  # so that one partition can fill a batch
        isolation_level="read_committed",
        session_timeout_ms=1000 * route.group_timeout,
        rebalance_timeout_ms=60_000,  # for the others to finish their batches
        heartbeat_interval_ms=min(1000, 1000 * route.group_timeout // 4),
        **route.kafka.options,
    )


async def _courtesy(call: Callable[[], Awaitable[Any]]) -> None:
    """Its failure must not hide the one that ended the pump."""
    await asyncio.wait([asyncio.gather(call(), return_exceptions=True)], timeout=_COURTESY_SEC)
