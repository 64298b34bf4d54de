import json

import numpy as np
import pytest
import redis

from matcher import Deduplicator, InvalidSetting, StoreError
from matcher.errors import Conflict
from matcher.store import Changes
from stream.redis_store import RedisStore
from tests.people import people


@pytest.fixture
def client(redis_url):
    with redis.Redis.from_url(redis_url) as client:
        yield client
        client.config_set("maxmemory", 0, "maxmemory-policy", "noeviction")


def test_a_writer_that_outlives_its_lease_can_neither_read_nor_commit(redis_url, namespace, client):
    slow = RedisStore(redis_url, namespace)
    with slow.turn() as state:
        client.delete(f"dupstream:{{{namespace}}}:turn")
        Deduplicator(RedisStore(redis_url, namespace)).add(people(3))
        with pytest.raises(Conflict):
            slow.read_records(np.arange(2))
        with pytest.raises(Conflict):
            slow.commit(Changes(state))
    assert slow.read_state().records == 3


def test_a_long_turn_keeps_its_lease(redis_url, namespace, client):
    lease = f"dupstream:{{{namespace}}}:turn"
    with RedisStore(redis_url, namespace).turn():
        while (left := client.pttl(lease)) >= client.pttl(lease):  # until it is renewed
            assert left > 0
    assert not client.exists(lease)


def test_namespaces_are_apart(redis_url, namespace):
    Deduplicator(RedisStore(redis_url, namespace)).add(people(3))
    assert Deduplicator(RedisStore(redis_url, namespace + "2")).groups() == {}
    with pytest.raises(InvalidSetting, match="namespace"):
        RedisStore(redis_url, namespace + ":links")


def test_another_format_is_refused(redis_url, namespace, client):
    client.hset(f"dupstream:{{{namespace}}}:head", "format", 99)
    with pytest.raises(StoreError, match="format 99"):
        RedisStore(redis_url, namespace)


def test_a_redis_that_may_evict_is_refused(redis_url, client):
    client.config_set("maxmemory", "8gb", "maxmemory-policy", "allkeys-lru")
    with pytest.raises(StoreError, match="noeviction"):
        RedisStore(redis_url)


def test_a_full_redis_takes_none_of_a_commit_and_no_value_is_shown(redis_url, namespace, client):
    store = RedisStore(redis_url, namespace)
    with store.turn() as state:
        client.config_set("maxmemory", 1)
        with pytest.raises(StoreError, match="is full") as raised:
            store.commit(Changes(state, names=["private"]))
        client.config_set("maxmemory", 0)
    assert "private" not in str(raised.value)
    assert store.read_names(0) == []


def test_runs_go_on_from_each_other(dupstream, redis_url, namespace, tmp_path):
    records = people(600)
    (tmp_path / "e.jsonl").write_text("from another store\n")
    dupstream.env |= {"DUPSTREAM_STORE": redis_url, "DUPSTREAM_NAMESPACE": namespace, "DUPSTREAM_SOURCE": "crm"}
    for part in (records[:400], records[200:]):
        dupstream("run", dupstream.write_csv("in.csv", part), "--events", "e.jsonl", "--emit-new")
    written = [json.loads(line) for line in (tmp_path / "e.jsonl").read_text().splitlines()]
    assert written == Deduplicator().add(records, "crm")
    in_memory = dupstream("run", dupstream.write_csv("in.csv", records), "--store", "memory", "--clusters", "-")
    assert dupstream("export", "--clusters", "-").stdout == in_memory.stdout


def test_events_that_could_not_be_written_come_with_the_next_run(dupstream, redis_url, namespace):
    command = "run", dupstream.write_csv("in.csv", people(100)), "--store", redis_url, "--namespace", namespace
    broken = dupstream.start(*command)
    broken.stdout.close()
    assert broken.wait() == 1
    assert dupstream(*command).stdout == dupstream(*command[:2]).stdout != ""


def test_rescore_keeps_the_stores_settings_unless_given_others(dupstream, redis_url, namespace):
    store = RedisStore(redis_url, namespace)
    Deduplicator(store, weighting="paper", version_field="v").add(record | {"v": 1} for record in people(20))
    dupstream("rescore", "--store", redis_url, "--namespace", namespace)
    assert store.read_state().settings == {"weighting": "paper", "scope_field": None, "version_field": "v"}
    dupstream("rescore", "--store", redis_url, "--namespace", namespace, "--weighting", "adaptive", "--version-field=")
    assert store.read_state().settings == {"weighting": "adaptive", "scope_field": None, "version_field": None}
