"""Events, unique records and dead letters to Kafka. A call returns once the brokers have acknowledged them."""

import asyncio
from collections.abc import Iterable, Sequence
from contextlib import closing
from typing import Any

from aiokafka import AIOKafkaProducer

from matcher.outbox import pending, record_id_of
from matcher.store import Store
from stream.forwarding import Message, Outgoing, from_outbox, size_of
from stream.kafka_client import Topic
from stream.messages import MAX_MESSAGE_BYTES
from stream.route import Route

_DELIVERY_TIMEOUT_SEC = 15  # an idempotent producer would retry in silence for ever
_SENT_AT_ONCE = 5_000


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
                ends |= {sent.partition: sent.offset + 1 for sent in await self._send(topic.name, events)}
        await self._forward(store)
        return {topic.key(partition): end for partition, end in ends.items()}

    async def _forward(self, store: Store) -> None:
        if (topic := self._route.unique_topic) and (queue := self._route.unique_queue):
            with closing(pending(store, queue)) as outbox:
                while lines := await asyncio.to_thread(next, outbox, b""):
                    await self._send(topic, from_outbox(lines))

    async def dead_letter(self, topic: str, rejected: Iterable[tuple[Message, str]]) -> None:
        await self._send(self._route.dead_letters_of(topic), [_dead_letter(*each) for each in rejected])

    async def _send(self, topic: str, messages: Sequence[Outgoing]) -> list[Any]:
        receipts: list[Any] = []
        for start in range(0, len(messages), _SENT_AT_ONCE):
            async with asyncio.timeout(_DELIVERY_TIMEOUT_SEC):
                queued = [
                    await self.producer.send(topic, value, key, headers=headers)
                    for value, key, headers in messages[start : start + _SENT_AT_ONCE]
                ]
                receipts += [await sending for sending in queued]  # a failure shows only here
        return receipts


def _dead_letter(message: Message, reason: str) -> Outgoing:
    key, value, headers = message.key, message.value, list(message.headers)
    if size_of(message) > MAX_MESSAGE_BYTES:
        key, value, headers, reason = None, b"", [], f"{reason}; too long to copy, so read it at its offset"
    origin = {"reason": reason, "topic": message.topic, "partition": message.partition, "offset": message.offset}
    headers += [(f"dupstream-{name}", str(fact).encode()) for name, fact in origin.items()]
    return Outgoing(b"" if key is None and value is None else value, key, headers)  # aiokafka needs one of the two
