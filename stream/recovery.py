"""What a worker does before it reads: find events that were published from commits that Redis has since lost.

Their records come again from the input topic. Their sequence numbers and entity ids are never used again, and once
the input has been read again, any record that consumers still have wrong gets an event that sets it right.
"""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from itertools import islice

import orjson
from kafka import KafkaConsumer

from matcher.batch import FULL_ROWS
from matcher.engine import Engine
from matcher.errors import Unavailable
from matcher.lookup import Identity
from matcher.store import Changes, State
from stream.display import notice
from stream.intake import StartOver
from stream.kafka_client import Topic
from stream.options import HTTP_SOURCE
from stream.route import Route

_MARGIN = 1_000_000  # numbers skipped beyond the last one published, for those that were given out in silence
_SILENT_POLLS = 20  # of half a second, after which the brokers count as away


def recover(engine: Engine, route: Route, inputs: Sequence[Topic], events: Topic) -> str:
    """Also has every writer's events sent to this route. Returns the incarnation of the store that was checked."""
    with engine.store.turn() as before:
        incarnation = engine.store.incarnation
    options = {"isolation_level": "read_committed", "auto_offset_reset": "earliest", "max_poll_records": FULL_ROWS}
    with closing(route.kafka.connect(KafkaConsumer, fetch_max_wait_ms=50, **options)) as consumer:
        later, published = _events_after(consumer, before, route, events)
        ends = {
            topic.key(each.partition): end
            for topic in inputs
            for each, end in consumer.end_offsets(topic.partitions).items()
        }
    lost_records = 0

    def repair(changes: Changes) -> None:
        nonlocal lost_records
        if engine.store.incarnation != incarnation:
            raise StartOver("Redis has restarted")
        state = changes.state
        lost = [(*identity, *event) for identity, event in later.items() if event[0] > state.sequence]
        if lost_records := len(lost):
            skipped = max(record[2] for record in lost) - state.sequence + _MARGIN  # each new entity took a sequence
            state = replace(state, sequence=state.sequence + skipped, next_entity=state.next_entity + skipped)
            changes.outbox[_queue(inputs[0])] = orjson.dumps({"ends": ends, "records": lost})
        destinations = state.destinations | dict.fromkeys(route.topics, route.destination)
        changes.state = replace(state, destinations=destinations, published=state.published | published)

    engine.amend(repair)
    if lost_records:
        notice(
            f"Redis has lost commits whose events were published, about {lost_records:,} records: reading them again"
        )
    return incarnation


def _events_after(
    consumer: KafkaConsumer, state: State, route: Route, topic: Topic
) -> tuple[dict[Identity, tuple[int, int, bool]], dict[str, int]]:
    """Each record's last event beyond the state's: its sequence, its entity and whether it leaves the record stored.

    Then where the partitions end.
    """
    consumer.assign(topic.partitions)
    ends, sources = (
        consumer.end_offsets(topic.partitions),
        {*map(route.source_of, route.topics), HTTP_SOURCE, *state.sources},
    )
    for partition, first in consumer.beginning_offsets(topic.partitions).items():
        consumer.seek(
            partition, min(max(state.published.get(topic.key(partition.partition), 0), first), ends[partition])
        )
    later: dict[Identity, tuple[int, int, bool]] = {}
    silent_polls = 0
    while any(consumer.position(partition) < end for partition, end in ends.items()):
        messages = [message for polled in consumer.poll(timeout_ms=500).values() for message in polled]
        if (silent_polls := 0 if messages else silent_polls + 1) > _SILENT_POLLS:
            raise Unavailable(f"Kafka at {route.kafka.brokers} does not serve the topic {topic.name}")
        for event in (orjson.loads(message.value) for message in messages if route.header in message.headers):
            if event["sequence"] > state.sequence and event["source"] in sources:
                identity = event["source"], event["record_id"]
                said = event["sequence"], int(event["entity_id"][1:]), event["type"] != "removed"
                later[identity] = max(said, later.get(identity, said))
    return later, {topic.key(partition.partition): end for partition, end in ends.items()}


def correct(engine: Engine, inputs: Sequence[Topic]) -> None:
    """Publish the corrections that are due. None waits for a topic that has been made again."""
    keys = {topic.key(each.partition) for topic in inputs for each in topic.partitions}
    for queue in map(_queue, inputs):
        for receipt, message in engine.store.read_outbox(queue).items():
            doubt, offsets = orjson.loads(message), engine.store.read_state().offsets
            if all(offsets.get(key, 0) >= end for key, end in doubt["ends"].items() if key in keys):
                believed = (((source, name), (entity, stored)) for source, name, _, entity, stored in doubt["records"])
                while page := dict(islice(believed, FULL_ROWS)):
                    engine.restate(page)
                engine.store.acknowledge(queue, [receipt])


def _queue(topic: Topic) -> str:
    return f"restore:{topic.name}"
