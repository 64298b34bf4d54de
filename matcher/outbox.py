"""Events are committed with the outcome that made them, and stay in the store until they have been delivered."""

from collections.abc import Generator

import orjson

from matcher.events import Event, Outcome, events_of
from matcher.store import Destination, Store


def lines_for(outcome: Outcome, destination: Destination) -> bytes:
    """An event that is too long for its destination would block all later ones, so it goes without its details."""
    events = events_of(outcome, destination.emit_new, destination.emit_values)
    lines = list(map(_line, events))
    if most := destination.most_bytes:
        lines = [line if len(line) <= most else _line(_bare(event)) for event, line in zip(events, lines, strict=True)]
    return b"".join(lines)


def _line(event: Event) -> bytes:
    return orjson.dumps(event, option=orjson.OPT_APPEND_NEWLINE)


def record_id_of(line: bytes) -> str:
    """Only the start of the event is parsed. No text can hold the mark, as its quotes would be escaped."""
    return str(orjson.loads(line[: line.index(b',"entity_id":')] + b"}")["record_id"])


def _bare(event: Event) -> Event:
    return {key: value for key, value in event.items() if not key.endswith("values")} | {"fields": {}}


def pending(store: Store, destination: str) -> Generator[bytes, None, None]:
    """Undelivered messages, which are JSON Lines. Asking for more acknowledges those that were given."""
    with store.delivering(destination):
        while messages := store.read_outbox(destination):
            yield b"".join(messages.values())
            store.acknowledge(destination, list(messages))
