"""What is read before its turn, or kept from an earlier one, must never be stale in it."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import redis

from matcher import Deduplicator, Settings
from matcher.batch import Batch
from matcher.engine import Engine
from matcher.errors import StoreUnavailable
from matcher.events import events_of
from matcher.ragged import Ragged
from matcher.store import Changes, Records
from scripts import servers
from stream import buckets, read_ahead
from stream.bucket_cache import BucketCache
from stream.redis_client import RedisClient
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


def looking_at(keys, records=()):
    def look(read):
        read(ints(keys))
        return ints(records)

    return look


def read_in_turn(store, offer, keys):
    with store.turn():
        offer()
        return rows_of(store.read_blocks(ints(keys)))


def test_blocks_that_were_read_ahead_are_not_read_again(redis_url, namespace):
    store = busy_store(redis_url, namespace)
    offer = store.read_ahead(looking_at([1, 2]))
    write(store, {2: [21]})
    with redis.Redis.from_url(redis_url) as client:
        assert client.delete(f"dupstream:{{{namespace}}}:index")
    assert read_in_turn(store, offer, [1, 2]) == [[10], [21]]


def write_records(store, bodies):
    entities = ints(map(len, bodies.values()))
    records = Records(entities, entities, Ragged.from_bytes(list(bodies.values())))
    commit(store, record_numbers=ints(bodies), records=records)


def records_in_turn(store, offer, numbers):
    with store.turn():
        offer()
        records = store.read_records(ints(numbers))
    assert records.entities.tolist() == records.bodies.lengths.tolist()
    return records.bodies.to_bytes()


def test_records_that_were_read_ahead_follow_the_commits_since(redis_url, namespace):
    store = busy_store(redis_url, namespace)
    write_records(store, {1: b"kept", 2: b"replaced", 3: b"erased"})
    offer = store.read_ahead(looking_at([], records=[1, 2, 3, 4]))
    write_records(store, {2: b"new", 3: b"", 4: b"added"})
    with redis.Redis.from_url(redis_url) as client:
        assert client.delete(f"dupstream:{{{namespace}}}:records")  # so none can have been read again
    assert records_in_turn(store, offer, [4, 3, 2, 1]) == [b"added", b"", b"new", b"kept"]


def test_a_record_that_another_writer_erased_is_gone(url, namespace):
    store = busy_store(url, namespace)
    write_records(store, {1: b"kept", 2: b"erased"})
    offer = store.read_ahead(looking_at([], records=[1, 2]))
    write_records(RedisStore(url, namespace), {2: b""})
    assert records_in_turn(store, offer, [1, 2]) == [b"kept", b""]


def test_a_lone_writer_keeps_the_blocks_that_it_has_read_or_written(redis_url, namespace):
    store = busy_store(redis_url, namespace)
    with store.turn() as state:
        store.read_blocks(ints([1]))
        store.commit(Changes(state))
    with redis.Redis.from_url(redis_url) as client:
        assert client.delete(f"dupstream:{{{namespace}}}:index")
    assert read_in_turn(store, lambda: None, [1, 2]) == [[10], [20]]


@pytest.mark.parametrize("applied", [False, True])
def test_a_commit_that_fails_leaves_only_what_redis_holds(url, namespace, monkeypatch, applied):
    store, swap, offers = busy_store(url, namespace), RedisClient.swap, []

    def fail(*arguments):
        if applied:
            swap(*arguments)
        offers.append(pool.submit(store.read_ahead, looking_at([2])).result())
        raise StoreUnavailable("timed out")

    with ThreadPoolExecutor(1) as pool, monkeypatch.context() as patch:
        patch.setattr(RedisClient, "swap", fail)
        with pytest.raises(StoreUnavailable):
            write(store, {2: [21]})
    for _ in range(3):
        assert read_in_turn(store, offers[0], [2]) == [[21 if applied else 20]]
        write(store, {3: [30]})


def test_writers_that_take_uneven_turns_see_each_others_blocks(url, namespace, monkeypatch):
    monkeypatch.setattr(buckets, "ENTRIES_PER_BUCKET", 1)  # so that they split
    monkeypatch.setattr(read_ahead, "BucketCache", lambda: BucketCache(entries=20_000, slot_bits=12))
    stores, rng, expected = [RedisStore(url, namespace) for _ in range(2)], np.random.default_rng(2), {}
    keys = rng.choice(1 << 40, 12_000, replace=False)
    for store in [stores[writer] for writer in (0, 0, 0, 0, 1, 0, 0, 0, 1, 1, 1, 0, 0, 0, 0)]:
        blocks = {key: rng.integers(1 << 40, size=rng.integers(15)).tolist() for key in rng.choice(keys, 3_000)}
        with store.turn() as state:
            assert rows_of(store.read_blocks(keys)) == [expected.get(key, []) for key in keys]
            store.commit(Changes(state, block_keys=ints(blocks), blocks=ragged(blocks.values())))
        expected.update(blocks)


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
        return ints([])

    for _ in range(3):
        offer = store.read_ahead(look)
        for _ in range(2):  # as for a batch that takes two steps
            change()
            assert read_in_turn(store, offer, keys) == [expected.get(key, []) for key in keys]


def test_another_writers_commit_is_seen(url, namespace):
    store = busy_store(url, namespace)
    offer = store.read_ahead(looking_at([1, 2]))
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
        offer = store.read_ahead(looking_at([1]))
        server.kill()
        store.read_ahead(looking_at([2]))  # the outage is for a turn to report
        server.start()
        assert read_in_turn(store, offer, [1]) == [[10]]


def test_blocks_that_were_kept_are_forgotten_when_redis_goes_back(tmp_path):
    with servers.Redis(tmp_path) as server:
        store = busy_store(server.url, "n")
        redis.Redis.from_url(server.url).save()
        write(store, {2: [21]})
        server.kill()
        server.start()
        for _ in range(3):
            assert read_in_turn(store, lambda: None, [2]) == [[20]]
            write(store, {3: [30]})


def test_preparing_batches_early_does_not_change_events(url, namespace):
    records, settings = changing_people(7_500), Settings(reweight_every=2_000)
    engine, batches, events = Engine(RedisStore(url, namespace), settings), [], []
    for at in range(0, len(records), 1_500):
        batches.append(Batch(settings, "records"))
        batches[-1].add(enumerate(records[at : at + 1_500]))
    for batch, following in zip(batches, [*batches[1:], Batch(settings, "records")], strict=True):
        engine.read_ahead(engine.prepare(following))
        for some in engine.process(batch, lambda outcome, *_: events_of(outcome, True, False)):
            events += some
    assert events == Deduplicator(reweight_every=2_000).add(records)
