"""Events, unique records and dead letters to Kafka. A call returns once the brokers have acknowledged them."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import closing
from typing import Any

from aiokafka import AIOKafkaProducer
from aiokafka.partitioner import DefaultPartitioner

from matcher.outbox import pending, record_id_of
from matcher.store import Store
from stream.forwarding import Message, Outgoing, from_outbox, size_of
from stream.kafka_client import Topic
from stream.messages import MAX_MESSAGE_BYTES
from stream.route import Route

_DELIVERY_TIMEOUT_SEC = 15  # an idempotent producer would retry in silence for ever


class Publisher:
    """Build it in a running event loop."""

    def __init__(self, route: Route) -> None:
        self._route = route
        self.producer = AIOKafkaProducer(enable_idempotence=True, max_batch_size=256 << 10, **route.kafka.options)

    async def publish(self, store: Store, topic: Topic) -> dict[str, int]:
        """Empty the outbox. Returns the offset after the last event sent to each partition."""
        ends: dict[int, int] = {}
        headers: Any = [self._route.header]
        with closing(pending(store, self._route.destination.name)) as outbox:
            while lines := await asyncio.to_thread(next, outbox, b""):
                events = [Outgoing(line, record_id_of(line).encode(), headers) for line in lines.splitlines()]
                ends |= await self._send(topic.name, events)
        await self._forward(store)
        return {topic.key(partition): end for partition, end in ends.items()}

    async def _forward(self, store: Store) -> None:
        if (topic := self._route.unique_topic) and (queue := self._route.unique_queue):
            with closing(pending(store, queue)) as outbox:
                while lines := await asyncio.to_thread(next, outbox, b""):
                    await self._send(topic, from_outbox(lines))

    async def dead_letter(self, topic: str, rejected: Iterable[tuple[Message, str]]) -> None:
        await self._send(self._route.dead_letters_of(topic), [_dead_letter(*each) for each in rejected])

    async def _send(self, topic: str, messages: Sequence[Outgoing]) -> dict[int, int]:
        """Returns the offset after the last message in each partition that took any."""
        if not messages:
            return {}
        async with asyncio.timeout(_DELIVERY_TIMEOUT_SEC):
            partitions = sorted(await self.producer.partitions_for(topic))
        shares = {partitions[0]: list(messages)} if len(partitions) == 1 else self._share(topic, partitions, messages)
        sending = (self._send_in_order(topic, partition, share) for partition, share in shares.items())
        ends = {}
        for partition, end in zip(shares, await asyncio.gather(*sending, return_exceptions=True), strict=True):
            if isinstance(end, BaseException):
                raise end
            ends[partition] = end
        return ends

    def _share(self, topic: str, partitions: list[int], messages: Sequence[Outgoing]) -> dict[int, list[Outgoing]]:
        """By key, as Java's producer does."""
        available = list(self.producer.client.cluster.available_partitions_for_topic(topic))
        choose, shares = DefaultPartitioner(), defaultdict(list)
        for message in messages:
            shares[choose(message.key, partitions, available)].append(message)
        return shares

    async def _send_in_order(self, topic: str, partition: int, messages: Sequence[Outgoing]) -> int:
        """In whole batches, as `send` takes several times as long over each message."""
        sent = 0
        while sent < len(messages):
            batch = self.producer.create_batch()
            for value, key, headers in map(messages.__getitem__, range(sent, len(messages))):
                if batch.append(key=key, value=value, timestamp=None, headers=headers) is None:
                    break
            async with asyncio.timeout(_DELIVERY_TIMEOUT_SEC):
                receipt = await (await self.producer.send_batch(batch, topic, partition=partition))
            sent += batch.record_count()
        return int(receipt.offset + batch.record_count())


def _dead_letter(message: Message, reason: str) -> Outgoing:
    key, value, headers = message.key, message.value, list(message.headers)
    if size_of(message) > MAX_MESSAGE_BYTES:
        key, value, headers, reason = None, b"", [], f"{reason}; too long to copy, so read it at its offset"
    origin = {"reason": reason, "topic": message.topic, "partition": message.partition, "offset": message.offset}
    headers += [(f"dupstream-{name}", str(fact).encode()) for name, fact in origin.items()]
    return Outgoing(b"" if key is None and value is None else value, key, headers)  # aiokafka needs one of the two
