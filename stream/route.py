"""Where a worker reads and writes."""

from collections.abc import Sequence
from dataclasses import dataclass

from matcher.errors import InvalidSetting
from matcher.store import Destination
from stream.kafka_client import Kafka
from stream.messages import MAX_MESSAGE_BYTES


@dataclass(frozen=True, kw_only=True)
class Route:
    kafka: Kafka
    namespace: str
    topics: Sequence[str]
    events_topic: str
    unique_topic: str | None
    dead_letter_topic: str | None
    group: str
    group_timeout: int
    source: str | None
    emit_new: bool
    emit_values: bool
    id_from_key: bool

    def __post_init__(self) -> None:
        if len(set(self.all_topics)) < len(self.all_topics):
            raise InvalidSetting("the input, events, unique and dead-letter topics must differ")

    @property
    def all_topics(self) -> list[str]:
        dead_letters = dict.fromkeys(map(self.dead_letters_of, self.topics))
        return [*self.topics, self.events_topic, *dead_letters, *filter(None, [self.unique_topic])]

    def source_of(self, topic: str) -> str:
        return self.source or topic

    def dead_letters_of(self, topic: str) -> str:
        return self.dead_letter_topic or f"{topic}-dead-letters"

    @property
    def destination(self) -> Destination:
        return Destination(f"kafka:{self.events_topic}", self.emit_new, self.emit_values, MAX_MESSAGE_BYTES)

    @property
    def unique_queue(self) -> str | None:
        """In the outbox."""
        return self.unique_topic and f"unique:{self.unique_topic}"

    @property
    def header(self) -> tuple[str, bytes]:
        """On each event, so that a worker can tell this store's from any others in the topic."""
        return "dupstream-namespace", self.namespace.encode()
