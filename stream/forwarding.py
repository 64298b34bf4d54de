"""Kafka messages that are sent on as they came."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import orjson

Message = Any  # aiokafka's ConsumerRecord


class Outgoing(NamedTuple):
    value: bytes | None
    key: bytes | None
    headers: list[tuple[str, bytes | None]]


def size_of(message: Message) -> int:
    headers = sum(len(name) + len(data or b"") for name, data in message.headers)
    return len(message.key or b"") + len(message.value or b"") + int(headers)


def for_outbox(messages: Iterable[Message]) -> bytes:
    """A line of JSON, with a character for each byte."""
    parts = [(message.value, message.key, message.headers) for message in messages]
    return orjson.dumps(parts, lambda data: data.decode("latin-1"), orjson.OPT_APPEND_NEWLINE)


def from_outbox(lines: bytes) -> list[Outgoing]:
    return [
        Outgoing(_bytes(value), _bytes(key), [(name, _bytes(data)) for name, data in headers])
        for line in lines.splitlines()
        for value, key, headers in orjson.loads(line)
    ]


def _bytes(text: str | None) -> bytes | None:
    return None if text is None else text.encode("latin-1")
