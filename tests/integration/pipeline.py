import json
import time
from contextlib import closing

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, TopicPartition

from matcher import Deduplicator
from stream.kafka_client import Kafka
from stream.redis_store import RedisStore
from tests.people import as_sets


class Pipeline:
    """Topics and a namespace of one test's own, which every command finds through its variables."""

    def __init__(self, dupstream, brokers, redis_url, name):
        self.dupstream, self.brokers, self.topic, self.events_topic = dupstream, brokers, name, f"{name}-events"
        self.store = RedisStore(redis_url, name)
        settings = {"brokers": brokers, "store": redis_url, "namespace": name, "topic": name, "emit_new": "true"}
        settings |= {"events_topic": self.events_topic, "source": "records", "group_timeout": "3"}
        dupstream.env |= {f"DUPSTREAM_{key.upper()}": value for key, value in settings.items()}

    def admin(self):
        return closing(KafkaAdminClient(bootstrap_servers=self.brokers))

    def feed(self, records):
        self.dupstream("feed", "-", stdin="".join(json.dumps(record) + "\n" for record in records))

    def send(self, *messages, **options):
        Kafka(self.brokers).ensure_topics([self.topic])
        with closing(KafkaProducer(bootstrap_servers=self.brokers, **options)) as producer:
            for key, value in messages:
                producer.send(self.topic, value, key, headers=[("trace", b"7")]).get()

    def work(self, *flags, status=0):
        return self.dupstream("worker", "--exit-at-end", *flags, status=status)

    def create(self, partitions=1, **configs):
        with self.admin() as admin:
            admin.create_topics(
                {self.topic: {"num_partitions": partitions, "configs": configs}}, wait_for_metadata=True
            )

    def groups(self):
        return as_sets(Deduplicator(self.store).groups())

    def events(self, gaps=False):
        """In order of sequence, once each. An event that was published again must be identical."""
        lines = set(self.dupstream("tail", "--exit-at-end").stdout.splitlines())
        events = sorted(map(json.loads, lines), key=lambda event: event["sequence"])
        sequences = [event["sequence"] for event in events]
        assert sequences == (sorted(set(sequences)) if gaps else list(range(1, len(events) + 1)))
        return events

    def messages(self, topic, number=0):
        with closing(KafkaConsumer(bootstrap_servers=self.brokers, auto_offset_reset="earliest")) as consumer:
            consumer.assign([partition := TopicPartition(topic, number)])
            messages, end = [], consumer.end_offsets([partition])[partition]
            while consumer.position(partition) < end:
                messages += consumer.poll(500).get(partition, [])
            return messages

    def group_offsets(self):
        with self.admin() as admin:
            group = f"dupstream-{self.topic}-{self.topic}"
            return [offset.offset for offset in admin.list_group_offsets(group)[group].values()]

    def wait_for_events(self):
        while any(map(self.store.read_outbox, [f"restore:{self.topic}", f"kafka:{self.events_topic}"])):
            time.sleep(0.02)

    def wait_for(self, messages, *workers):
        while sum(self.store.read_state().offsets.values()) < messages:
            assert all(worker.poll() is None for worker in workers), [worker.stderr.read() for worker in workers]
            time.sleep(0.005)


def read_until(process, text):
    """Follow a command's standard error up to a line with this text."""
    lines = []
    for line in process.stderr:
        lines.append(line)
        if text in line:
            return line
    raise AssertionError("".join(lines))
