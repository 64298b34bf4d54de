"""Blocks that are read before their turn must never be stale in it."""

import numpy as np
import pytest
import redis

from matcher import Deduplicator, Settings
from matcher.batch import Batch
from matcher.engine import Engine
from matcher.events import events_of
from scripts import servers
from stream import buckets
from stream.redis_store import RedisStore
from tests.matcher.test_store import commit, ints, ragged, rows_of
from tests.people import changing_people


@pytest.fixture(params=["redis_url", "cluster_url"])
def url(request):
    return request.getfixturevalue(request.param)


def write(store, blocks):
    commit(store, block_keys=ints(blocks), blocks=ragged(blocks.values()))


def busy_store(url, namespace):
    store = RedisStore(url, namespace)
    write(store, {1: [10]})
    write(store, {2: [20]})
    return store


def read_in_turn(store, offer, keys):
    with store.turn():
        offer()
        return rows_of(store.read_blocks(ints(keys)))


def test_blocks_that_were_read_ahead_are_not_read_again(redis_url, namespace):
    store = busy_store(redis_url, namespace)
    offer = store.read_ahead(lambda read: read(ints([1, 2])))
    write(store, {2: [21]})
    with redis.Redis.from_url(redis_url) as client:
        assert client.delete(f"dupstream:{{{namespace}}}:index")
    assert read_in_turn(store, offer, [1, 2]) == [[10], [21]]


def test_commits_during_and_after_the_reading_are_laid_over_it(url, namespace, monkeypatch):
    monkeypatch.setattr(buckets, "ENTRIES_PER_BUCKET", 1)  # so that they split
    store, rng, expected = busy_store(url, namespace), np.random.default_rng(1), {}
    keys = rng.choice(1 << 40, 20_000, replace=False)

    def change():
        blocks = {key: rng.integers(1 << 40, size=rng.integers(15)).tolist() for key in rng.choice(keys, 8_000)}
        write(store, blocks)
        expected.update(blocks)

    def look(read):
        read(keys[:6_000])
        change()
        read(keys[6_000:12_000])

    for _ in range(3):
        offer = store.read_ahead(look)
        for _ in range(2):  # as for a batch that takes two steps
            change()
            assert read_in_turn(store, offer, keys) == [expected.get(key, []) for key in keys]


def test_another_writers_commit_is_seen(url, namespace):
    store = busy_store(url, namespace)
    offer = store.read_ahead(lambda read: read(ints([1, 2])))
    write(RedisStore(url, namespace), {1: [11]})
    assert read_in_turn(store, offer, [1, 2]) == [[11], [20]]
    write(store, {2: [21]})
    assert read_in_turn(store, offer, [1, 2]) == [[11], [21]]
    store.read_ahead(lambda _: pytest.fail("writers that take turns would read ahead in vain"))


def test_what_a_restored_redis_has_lost_is_forgotten(tmp_path):
    with servers.Redis(tmp_path) as server:
        store = busy_store(server.url, "n")
        redis.Redis.from_url(server.url).save()
        write(RedisStore(server.url, "n"), {1: [11]})
        offer = store.read_ahead(lambda read: read(ints([1])))
        server.kill()
        store.read_ahead(lambda read: read(ints([2])))  # the outage is for a turn to report
        server.start()
        assert read_in_turn(store, offer, [1]) == [[10]]


def test_preparing_batches_early_does_not_change_events(url, namespace):
    records, settings = changing_people(7_500), Settings(reweight_every=2_000)
    engine, batches, events = Engine(RedisStore(url, namespace), settings), [], []
    for at in range(0, len(records), 1_500):
        batches.append(Batch(settings, "records"))
        batches[-1].add(enumerate(records[at : at + 1_500]))
    for batch, following in zip(batches, [*batches[1:], Batch(settings, "records")], strict=True):
        engine.prepare(following)
        for some in engine.process(batch, lambda outcome, *_: events_of(outcome, True, False)):
            events += some
    assert events == Deduplicator(reweight_every=2_000).add(records)
