"""How to reach the brokers, for kafka-python and aiokafka alike, and what their errors mean."""

import ssl
from asyncio import CancelledError
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import aiokafka.errors
from kafka import KafkaAdminClient, TopicPartition, errors

from matcher.errors import DupstreamError, InvalidSetting, Unavailable

_CONNECT_TIMEOUT_MS = 8_000
# These end a client, and a new one may do better. The libraries call other passing errors retriable.
_PASSING = (
    CancelledError,  # aiokafka lets it out when one of its own waits has been cut short
    *(TimeoutError, errors.KafkaTimeoutError, aiokafka.errors.KafkaTimeoutError),
    *(aiokafka.errors.OutOfOrderSequenceNumber, aiokafka.errors.UnknownProducerId),
)


class Topic(NamedTuple):
    name: str
    id: str  # a topic that is deleted and made again has a new one
    partitions: list[TopicPartition]

    def key(self, partition: int) -> str:
        """Names a partition in the store."""
        return f"{self.name}:{self.id}:{partition}"


@dataclass(frozen=True)
class Kafka:
    brokers: str
    security: str | None = None
    user: str | None = None
    password: str | None = field(default=None, repr=False)
    mechanism: str = "PLAIN"
    ca: str | None = None
    cert: str | None = None
    key: str | None = None

    @cached_property
    def options(self) -> dict[str, Any]:
        """Both libraries' clients take these."""
        security = self.security or ("SASL_SSL" if self.user else "SSL" if self.ca or self.cert else "PLAINTEXT")
        if len({security.startswith("SASL"), bool(self.user), bool(self.password)}) > 1:
            raise InvalidSetting("SASL needs --kafka-user, --kafka-password and no other --kafka-security")
        options: dict[str, Any] = {"bootstrap_servers": self.brokers.split(","), "security_protocol": security}
        if self.user:
            options |= {"sasl_plain_username": self.user, "sasl_plain_password": self.password}
            options["sasl_mechanism"] = self.mechanism
        if security.endswith("SSL"):
            try:
                options["ssl_context"] = context = ssl.create_default_context(cafile=self.ca)
                if self.cert:
                    context.load_cert_chain(self.cert, self.key)
            except ssl.SSLError as error:
                raise InvalidSetting(f"a Kafka certificate or key is not in PEM format: {error}") from None
        return options

    @contextmanager
    def errors(self) -> Iterator[None]:
        try:
            yield
        except (errors.KafkaError, aiokafka.errors.KafkaError, *_PASSING) as error:
            passing = isinstance(error, _PASSING) or getattr(error, "retriable", False)
            reason = str(error) or "no answer in time"
            raise (Unavailable if passing else DupstreamError)(f"Kafka at {self.brokers} failed: {reason}") from error

    def connect(self, client: Any, **options: Any) -> Any:
        """One of kafka-python's clients."""
        shared = self.options
        try:
            return client(bootstrap_timeout_ms=_CONNECT_TIMEOUT_MS, **shared, **options)
        except (errors.KafkaError, ValueError) as error:
            raise Unavailable(f"cannot reach Kafka at {self.brokers}: {error}") from error

    def admin(self) -> Any:
        return self.connect(KafkaAdminClient, request_timeout_ms=_CONNECT_TIMEOUT_MS)

    def ensure_topics(self, names: Sequence[str]) -> list[Topic]:
        """Describe topics, first creating any that is missing. It gets one partition, which keeps records in order."""
        with self.errors(), closing(self.admin()) as admin:
            for topic in admin.describe_topics(list(names)):
                if topic["error_code"] == errors.UnknownTopicOrPartitionError.errno:
                    with suppress(errors.TopicAlreadyExistsError):
                        admin.create_topics({topic["name"]: {"num_partitions": 1}})
            admin.wait_for_topics(list(names))
            return describe(admin, names)


def describe(admin: Any, names: Sequence[str]) -> list[Topic]:
    topics = {}
    for topic in admin.describe_topics(list(names)):
        if topic["error_code"]:
            raise errors.for_code(topic["error_code"])(topic["name"])
        numbers = sorted(partition["partition_index"] for partition in topic["partitions"])
        partitions = [TopicPartition(topic["name"], number) for number in numbers]
        topics[topic["name"]] = Topic(topic["name"], str(topic["topic_id"])[:8], partitions)
    return [topics[name] for name in names]
