"""Workers under crashes, outages and restores."""

import json
import random
import subprocess
import sys
import time
from contextlib import closing

import pytest
import redis
from kafka import KafkaProducer

from matcher import Deduplicator
from matcher.batch import FULL_ROWS
from scripts import servers
from tests.conftest import ROOT
from tests.integration.pipeline import Pipeline, read_until
from tests.people import changing_people, folded, people, person

CRASHING_WORKER = """
import inspect, os, pkgutil, sys
from stream.cli import main

when, path = sys.argv.pop(1).split()
owner, _, name = path.rpartition(".")
owner = pkgutil.resolve_name(owner)
real, poll = getattr(owner, name), pkgutil.resolve_name("stream.pump.Pump._start_storing")

def crash(*arguments, **keywords):
    if when == "after":
        real(*arguments, **keywords)
    os._exit(77)

async def crash_later(*arguments, **keywords):
    if when == "after":
        await real(*arguments, **keywords)
    os._exit(77)

def take(pump, polled):
    if polled:  # the trap is set once there is a batch in hand
        setattr(owner, name, crash_later if inspect.iscoroutinefunction(real) else crash)
    return poll(pump, polled)

pkgutil.resolve_name("stream.pump.Pump")._start_storing = take
main()
"""
STEPS = [
    "after stream.intake.Intake.read",
    "after stream.publisher.Publisher.dead_letter",
    "before stream.redis_store.RedisStore.commit",
    "after stream.redis_store.RedisStore.commit",
    "after stream.intake.Intake.commit",
    "before stream.redis_store.RedisStore.acknowledge",
    "before stream.pump.Pump._commit_offsets",
    "after stream.pump.Pump._commit_offsets",
]


def test_a_crash_at_any_step_loses_and_repeats_nothing(pipeline, dupstream):
    records = changing_people(100 * len(STEPS))
    for number, step in enumerate(STEPS):
        part = [json.dumps(record).encode() for record in records[100 * number :][:100]]
        pipeline.send(*((None, value) for value in [*part[:50], step.encode(), *part[50:]]))
        command = [sys.executable, "-c", CRASHING_WORKER, step, "worker", "--group", f"{pipeline.topic}-{number}"]
        assert subprocess.run(command, env=dupstream.env).returncode == 77, step
    pipeline.work()
    assert pipeline.events() == Deduplicator().add(records)
    assert {letter.value.decode() for letter in pipeline.messages(f"{pipeline.topic}-dead-letters")} == set(STEPS)


def test_a_worker_killed_on_a_backlog_loses_nothing_of_the_batch_that_it_read_ahead(pipeline, dupstream):
    records = people(4 * FULL_ROWS)
    pipeline.feed(records)
    worker = dupstream.start("worker")
    pipeline.wait_for(FULL_ROWS + 1, worker)
    worker.kill()
    pipeline.work()
    assert pipeline.events() == Deduplicator().add(records)


STUMBLING_WORKER = """
import itertools, time
from matcher.errors import StoreUnavailable
from stream.cli import main
from stream.intake import Intake, Overtaken

real, calls, failures = Intake.commit, itertools.count(), {1: Overtaken(), 3: StoreUnavailable("gone")}

def commit(intake, messages, batch, decided):
    if failure := failures.get(next(calls)):
        decided()
        time.sleep(1)  # while the next polls are read
        raise failure
    real(intake, messages, batch, decided)

Intake.commit = commit
main()
"""


def test_no_poll_is_stored_after_an_earlier_one_has_failed(pipeline, dupstream):
    records = people(5 * FULL_ROWS)
    pipeline.feed(records)
    command = [sys.executable, "-c", STUMBLING_WORKER, "worker", "--exit-at-end"]
    assert "gone" in subprocess.run(command, env=dupstream.env, capture_output=True, text=True, check=True).stderr
    assert pipeline.events() == Deduplicator().add(records)


def test_the_short_chaos_run(compiled):
    command = [sys.executable, "-m", "scripts.chaos", "--records", "8000", "--kills", "2", "--tolerance", "0.02"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_pairs_sent_to_two_partitions_at_once_match_as_they_do_for_one_worker(pipeline, dupstream):
    rng = random.Random(1)
    pairs = [[{"id": f"{n}a", **(record := person(rng))}, {"id": f"{n}b", **record, "street": ""}] for n in range(5000)]
    pipeline.create(partitions=2)
    workers = [dupstream.start("worker") for _ in range(2)]
    for worker in workers:
        while "[0, 1]" in read_until(worker, "reading"):
            pass
    with closing(KafkaProducer(bootstrap_servers=pipeline.brokers)) as producer:
        for pair in pairs:
            for partition, record in enumerate(pair):
                producer.send(pipeline.topic, json.dumps(record).encode(), partition=partition)
    pipeline.wait_for(10_000, *workers)
    for worker in workers:
        worker.terminate()
        assert " s: 0 added" not in worker.stderr.read()
    alone = Deduplicator()
    alone.add(record for pair in pairs for record in pair)
    found = set(map(frozenset, pipeline.groups().values()))
    assert found == set(map(frozenset, alone.groups().values()))
    assert found == {frozenset(("records", record["id"]) for record in pair) for pair in pairs}


@pytest.fixture
def own_redis(tmp_path):
    with servers.Redis(tmp_path / "redis") as server, redis.Redis.from_url(server.url) as server.client:
        yield server


@pytest.mark.parametrize("running", [True, False])
def test_a_restore_from_an_older_snapshot_reuses_nothing_and_is_corrected(
    dupstream, brokers, own_redis, namespace, running
):
    pipeline, records = Pipeline(dupstream, brokers, own_redis.url, namespace), changing_people(900)
    pipeline.feed(records[:300])
    worker = dupstream.start("worker")
    pipeline.wait_for(300, worker)
    own_redis.client.save()
    early = sorted(record_id for group in pipeline.groups().values() for _, record_id in group)
    lost = Deduplicator(pipeline.store)  # what it does is not in the topic, and so does not come again
    lost.add([{"id": "stray", "name": "Ada Kowalska"}])
    lost.delete(early[:1])
    lost.link(early[1], early[-1])
    pipeline.feed(records[300:])
    pipeline.wait_for(900, worker)
    pipeline.wait_for_events()
    before = pipeline.events()
    if not running:
        worker.terminate()
        assert worker.wait() == 0
    own_redis.kill()
    own_redis.start()
    worker = worker if running else dupstream.start("worker")
    read_until(worker, "Redis has lost commits whose events were published")
    pipeline.wait_for(900, worker)
    pipeline.wait_for_events()
    events = pipeline.events(gaps=True)
    assert events[: len(before)] == before
    assert folded(events) == pipeline.groups()
    assert [e["record_id"] for e in events if (e["type"], e.get("cause")) == ("removed", "restore")] == ["stray"]
    calm = Deduplicator()
    calm.add(records)
    assert set(map(frozenset, pipeline.groups().values())) == set(map(frozenset, calm.groups().values()))
    known = {event["entity_id"] for event in before}
    assert not known & {
        event["entity_id"]
        for event in events[len(before) :]
        if event["type"] == "new" and event["record_id"] not in early
    }


def test_a_full_redis_is_waited_for_and_one_that_may_evict_is_left(dupstream, brokers, own_redis, namespace):
    pipeline, records = Pipeline(dupstream, brokers, own_redis.url, namespace), people(200)
    worker = dupstream.start("worker")
    read_until(worker, "reading")
    own_redis.client.config_set("maxmemory", 1)
    pipeline.feed(records)
    read_until(worker, "is full")
    own_redis.client.config_set("maxmemory", 0)
    pipeline.wait_for(len(records), worker)
    pipeline.wait_for_events()
    assert pipeline.events() == Deduplicator().add(records)
    own_redis.client.config_set("maxmemory", "8gb", "maxmemory-policy", "allkeys-lru")
    read_until(worker, "noeviction")
    assert worker.wait() == 1


def test_a_worker_stops_cleanly_during_an_outage(dupstream, brokers, own_redis, namespace):
    Pipeline(dupstream, brokers, own_redis.url, namespace)
    worker = dupstream.start("worker")
    read_until(worker, "reading")
    own_redis.kill()
    read_until(worker, "trying again")
    worker.terminate()
    assert worker.wait() == 0


def test_a_topic_made_again_under_a_running_worker_is_read_from_its_start(pipeline, dupstream):
    records = people(30)
    pipeline.feed(records[:10])
    worker = dupstream.start("worker")
    pipeline.wait_for(10, worker)
    with pipeline.admin() as admin:
        admin.delete_topics([pipeline.topic])
    pipeline.feed(records[10:])
    while pipeline.store.read_state().records < len(records):
        assert worker.poll() is None, worker.stderr.read()
        time.sleep(0.05)
    pipeline.wait_for_events()
    assert folded(pipeline.events()) == pipeline.groups()


def test_aborted_transactions_are_skipped_and_leave_no_lag(pipeline):
    pipeline.create()
    with closing(KafkaProducer(bootstrap_servers=pipeline.brokers, transactional_id=pipeline.topic)) as producer:
        producer.init_transactions()
        for number, record in enumerate(records := people(6)):
            producer.begin_transaction()
            producer.send(pipeline.topic, json.dumps(record).encode()).get()
            (producer.abort_transaction if number % 2 else producer.commit_transaction)()
    pipeline.work()
    assert pipeline.events() == Deduplicator().add(records[::2])
    assert pipeline.group_offsets() == list(pipeline.store.read_state().offsets.values()) == [12]


def test_a_compacted_topic_is_read_across_its_gaps(pipeline):
    pipeline.create(**{"cleanup.policy": "compact", "segment.ms": "1", "min.cleanable.dirty.ratio": "0"})
    records = [record | {"id": str(number % 3 if number else "first")} for number, record in enumerate(people(10))]
    for record in [*records, {"id": "last", "name": "Ada"}]:
        pipeline.send((record["id"].encode(), json.dumps(record).encode()))
    while len(left := pipeline.messages(pipeline.topic)) > 5:
        time.sleep(0.1)
    pipeline.work()
    assert pipeline.events() == Deduplicator().add(json.loads(message.value) for message in left)
    assert pipeline.group_offsets() == [11]
