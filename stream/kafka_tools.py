"""`dupstream feed` and `dupstream tail`, on kafka-python."""

import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from itertools import chain

import orjson
from kafka import KafkaConsumer, KafkaProducer

from matcher.batch import FULL_ROWS
from matcher.errors import DupstreamError, InvalidRecord
from matcher.layouts import id_name
from stream.display import EventView, notice, progress
from stream.inputs.files import InputFile
from stream.inputs.pages import PAUSE, Page
from stream.inputs.reading import Reading
from stream.kafka_client import Kafka
from stream.messages import MAX_MESSAGE_BYTES, dump_json


def feed_files(paths: Sequence[str], reading: Reading, kafka: Kafka, topic: str, id_field: str | None) -> None:
    """Returns once the brokers have acknowledged every record."""
    started = time.monotonic()
    reading.respelled([id_field] if id_field else [])
    files = [InputFile(path, reading) for path in paths]
    kafka.ensure_topics([topic])
    producer = kafka.connect(KafkaProducer, batch_size=256 << 10, linger_ms=20)
    with kafka.errors(), closing(producer):
        for file in files:
            sent = []
            with progress(file.size) as advance:
                for page in chain(file.pages(id_field), [PAUSE]):
                    sent += [producer.send(topic, value, key) for key, value in _messages(file, page, id_field)]
                    if not page.places or len(sent) >= 4 * FULL_ROWS:
                        producer.flush()
                        while sent:
                            sent.pop().get()
                        advance(reading.taken, file.bytes_read)
    reading.require_records()
    unused = ", ".join(f"{count:,} {name}" for name, count in reading.unused.items())
    notice(f"done in {time.monotonic() - started:.1f} s: {reading.taken:,} records sent to {topic}, {unused}")


def _messages(file: InputFile, page: Page, id_field: str | None) -> Iterator[tuple[bytes | None, bytes]]:
    """Each record as JSON, keyed by its id so that its versions stay in order."""
    for place, record in zip(*page, strict=True):
        try:
            fields = dict(zip(file.names, record, strict=True)) if file.names else record
            if not isinstance(fields, dict):
                raise InvalidRecord(f"a record is an object of fields, not {type(fields).__name__}")
            record_id = fields.get(id_name(tuple(fields), id_field))
            value, key = dump_json(fields), b"" if record_id is None else str(record_id).encode()
            if len(value) + len(key) > MAX_MESSAGE_BYTES:
                raise InvalidRecord(f"the message would be longer than {MAX_MESSAGE_BYTES:,} bytes")
            yield key or None, value
        except InvalidRecord as error:
            file.reject(place, error)


def tail_events(kafka: Kafka, topic: str, from_now: bool, exit_at_end: bool) -> None:
    partitions = kafka.ensure_topics([topic])[0].partitions
    reset = "latest" if from_now else "earliest"
    consumer = kafka.connect(KafkaConsumer, auto_offset_reset=reset, max_poll_records=FULL_ROWS)
    view = EventView() if sys.stdout.isatty() else None
    with kafka.errors(), closing(consumer), suppress(KeyboardInterrupt):
        consumer.assign(partitions)
        ends = consumer.end_offsets(partitions)
        while not (exit_at_end and all(consumer.position(partition) >= end for partition, end in ends.items())):
            for messages in consumer.poll(timeout_ms=500).values():
                lines = b"".join(message.value + b"\n" for message in messages if message.value)
                if view:
                    try:
                        view.show(lines)
                    except (orjson.JSONDecodeError, KeyError, TypeError):
                        raise DupstreamError(f"the topic {topic} holds messages that are not events") from None
                else:
                    sys.stdout.buffer.write(lines)
                sys.stdout.flush()
