import pytest
import redis

from matcher import Deduplicator, StoreError
from stream.redis_shards import Shards
from stream.redis_store import RedisStore
from tests.people import changing_people, people


def keys_by_node(cluster, pattern):
    clients = [redis.Redis.from_url(node.url) for node in cluster]
    return {client: client.keys(pattern) for client in clients}


def test_a_cluster_gives_the_same_events_and_spreads_the_records(cluster, cluster_url, namespace):
    records, store = changing_people(1500), RedisStore(cluster_url, namespace)
    assert Deduplicator(store).add(records) == Deduplicator().add(records)
    held = [sum(map(node.hlen, keys)) for node, keys in keys_by_node(cluster, f"*{namespace}*:records").items()]
    assert sum(held) == store.read_state().records
    assert min(held) > 0.25 * sum(held)


@pytest.mark.parametrize("applied", [0, 10])
def test_a_commit_cut_off_between_shards_is_finished_by_the_next_and_never_repeated(
    cluster_url, namespace, monkeypatch, applied
):
    records, expected, late = people(90), Deduplicator(), []
    deduplicator = Deduplicator(RedisStore(cluster_url, namespace))
    deduplicator.add(records[:80])

    def die(shards, previous, token, writes):
        for shard in list(writes)[:applied]:
            shards._client.swap(shard + "token", previous, token, writes[shard])
        late.append((shards, previous, token, writes))
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        patch.setattr(Shards, "_apply", die)
        deduplicator.add(records[80:82])
    expected.add(records[:82])
    assert deduplicator.groups() == expected.groups()
    assert deduplicator.delete([records[81]["id"]]) == expected.delete([records[81]["id"]])
    Shards._apply(*late[0])
    assert deduplicator.add(records[82:]) == expected.add(records[82:])
    assert deduplicator.groups() == expected.groups()


def test_a_node_that_lost_commits_is_noticed(cluster, cluster_url, namespace):
    deduplicator = Deduplicator(RedisStore(cluster_url, namespace))
    deduplicator.add(people(50))
    node, keys = next(iter(keys_by_node(cluster, f"*{namespace}/*").items()))
    for key in keys:
        node.delete(key)
    for work in (lambda: deduplicator.add(people(60)), deduplicator.groups):
        with pytest.raises(StoreError, match="lost commits"):
            work()
