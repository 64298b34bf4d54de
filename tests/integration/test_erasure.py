"""Deleting, expiring and deciding through the command line and Kafka, and what is left in Redis."""

import json
import random
import time

import pytest
import redis

from matcher import Deduplicator
from scripts import servers
from stream.redis_store import RedisStore
from tests.integration.pipeline import Pipeline
from tests.people import folded, people, person

READERS = {
    b"string": lambda client, key: client.get(key),
    b"hash": lambda client, key: client.hgetall(key),
    b"list": lambda client, key: client.lrange(key, 0, -1),
    b"stream": lambda client, key: client.xrange(key),
    b"none": lambda client, key: None,  # a lease that has just ended
}


def everything(urls):
    clients = [redis.Redis.from_url(url) for url in urls]
    return repr([(key, READERS[each.type(key)](each, key)) for each in clients for key in each.scan_iter()])


@pytest.mark.parametrize("clustered", [False, True])
def test_a_deleted_record_leaves_none_of_its_values(dupstream, brokers, namespace, tmp_path, clustered):
    ways = ["message", "tombstone", "command", "library"]
    secret = {way: {"id": f"id-by-{way}", "given": f"Given{way}", "note": f"note by {way}"} for way in ways}
    records = [record | {"v": 1} for record in people(300)]
    records[100:100] = [records[number] | secret[way] for number, way in enumerate(ways)]
    with servers.redis_cluster(tmp_path) if clustered else servers.Redis(tmp_path) as started:
        urls = [node.url for node in (started if clustered else [started])]
        pipeline = Pipeline(dupstream, brokers, urls[0], namespace)
        pipeline.feed(records)
        worker = dupstream.start(
            "worker", "--id-from-key", "--emit-values", "--version-field", "v", "--retention", "9d"
        )
        pipeline.wait_for(len(records), worker)
        values = [value for record in secret.values() for value in record.values()]
        assert all(value in everything(urls) for value in values)
        pipeline.send((b"id-by-message", b'{"_deleted": true}'), (b"id-by-tombstone", None))
        assert json.loads(dupstream("delete", "id-by-command").stdout.splitlines()[0])["type"] == "removed"
        Deduplicator(pipeline.store, version_field="v").delete(["id-by-library"])
        pipeline.wait_for(len(records) + 2, worker)
        pipeline.wait_for_events()
        held = everything(urls)
        assert [value for value in values if value in held] == []
        assert folded(pipeline.events()) == pipeline.groups()


def test_every_writers_events_reach_the_topic(pipeline, dupstream):
    a, b = (person(random.Random(seed)) for seed in range(2))
    pipeline.feed([a | {"id": "a"}, a | {"id": "b"}])
    pipeline.work()
    name = dupstream.write_csv("in.csv", [b | {"id": "a"}, b | {"id": "c"}])
    assert '"values"' in dupstream("run", name, "--source", "file", "--emit-values").stdout
    del dupstream.env["DUPSTREAM_SOURCE"]
    assert "several sources" in dupstream("unlink", "a", "b", status=1).stderr
    assert json.loads(dupstream("unlink", "a", "b", "--source", "records").stdout)["cause"] == "unlink"
    assert (
        json.loads(dupstream("link", "a", "b", "--source", "file", "--other-source", "records").stdout)["cause"]
        == "link"
    )
    assert "1 of the ids" in dupstream("delete", "c", "nobody", status=1).stderr
    pipeline.work("--source", "records")
    events = pipeline.events()
    assert folded(events) == pipeline.groups() == {"e1": {("records", "a")}, "e2": {("file", "a"), ("records", "b")}}
    assert not any("values" in event for event in events)


def test_an_idle_worker_expires_records(pipeline, dupstream):
    pipeline.feed(people(50))
    worker = dupstream.start("worker", "--retention", "1s")
    pipeline.wait_for(50, worker)
    while pipeline.store.read_state().records:
        time.sleep(0.05)
    pipeline.wait_for_events()
    assert sum(event.get("cause") == "expire" for event in pipeline.events()) == 50


def test_with_retention_an_endless_stream_holds_a_steady_amount(redis_url, namespace, monkeypatch):
    client, start, sizes = redis.Redis.from_url(redis_url), time.time(), []
    deduplicator = Deduplicator(RedisStore(redis_url, namespace), retention="3d", version_field="v")
    for day in range(16):
        monkeypatch.setattr(time, "time", lambda day=day: start + day * 86_401)
        deduplicator.add(
            each | {"id": f"{day} {n}", "v": 1, "_deleted": n < 30} for n, each in enumerate(people(400, day))
        )
        keys = [key for key in client.scan_iter(f"*{namespace}*", 10_000) if not key.endswith(b"profile")]
        sizes.append(sum(len(repr(READERS[client.type(key)](client, key))) for key in keys))
    assert sizes[-1] < 1.1 * sizes[4]
