"""Events are committed with the step that made them, and stay in the store until they have been delivered."""

from collections.abc import Iterator, Sequence

import orjson

from matcher.events import Event
from matcher.store import Store


def as_lines(events: Sequence[Event], most_bytes: int | None = None) -> bytes:
    """An event that is too long for its destination would block all later ones, so it goes without its details."""
    lines = [orjson.dumps(event, option=orjson.OPT_APPEND_NEWLINE) for event in events]
    if most_bytes:
        lines = [
            line if len(line) <= most_bytes else as_lines([_without_details(event)])
            for event, line in zip(events, lines, strict=True)
        ]
    return b"".join(lines)


def _without_details(event: Event) -> Event:
    return {key: value for key, value in event.items() if not key.endswith("values")} | {"fields": {}}


def pending(store: Store, destination: str) -> Iterator[bytes]:
    """Undelivered events as JSON Lines. Asking for more acknowledges those that were given."""
    while messages := store.read_outbox(destination):
        yield b"".join(messages.values())
        store.acknowledge(destination, list(messages))
