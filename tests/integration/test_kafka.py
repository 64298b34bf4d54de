import json
import signal
import time
from contextlib import closing

import pytest
from kafka import KafkaProducer

from matcher import Deduplicator
from tests.integration.pipeline import Pipeline, read_until
from tests.people import as_sets, changing_people, folded, people


def test_feed_worker_tail_and_export_give_what_run_gives(pipeline, dupstream, tmp_path):
    name = dupstream.write_csv("in.csv", people(3000))
    assert "3,000 records sent" in dupstream("feed", name).stderr
    assert "3,000 added" in pipeline.work().stderr
    assert [path.name for path in tmp_path.iterdir()] == [name]
    assert dupstream("tail", "--exit-at-end").stdout == dupstream("run", name, "--store", "memory").stdout
    in_memory = dupstream("run", name, "--store", "memory", "--clusters", "-")
    assert dupstream("export", "--clusters", "-").stdout == in_memory.stdout
    assert all(m.key.decode() == json.loads(m.value)["record_id"] for m in pipeline.messages(pipeline.events_topic))
    assert pipeline.group_offsets() == [3000]


@pytest.mark.parametrize(("stop", "status"), [(signal.SIGTERM, 0), (signal.SIGKILL, -signal.SIGKILL)])
def test_a_worker_stopped_midway_ends_with_the_same_result(pipeline, dupstream, stop, status):
    records = changing_people(20_000)
    pipeline.feed(records)
    worker = dupstream.start("worker")
    pipeline.wait_for(3_000, worker)
    worker.send_signal(stop)
    assert worker.wait() == status
    assert sum(pipeline.store.read_state().offsets.values()) < len(records)
    pipeline.work("--group", f"{pipeline.topic}-other")  # so Kafka's offsets cannot be what it goes on from
    assert pipeline.events() == Deduplicator().add(records)


def test_a_worker_makes_the_next_model_while_no_records_come(pipeline):
    records, settings = people(34_000), {"reweight_every": 28_000}
    Deduplicator(pipeline.store, **settings).add(records[:27_900])
    pipeline.feed(records[27_900:28_100])
    pipeline.work("--reweight-every", 28_000)
    draft = pipeline.store.read_state().draft
    assert (draft.arrivals, draft.made, draft.commits) == (28_000, True, 0)
    pipeline.feed(records[28_100:])
    pipeline.work("--reweight-every", 28_000)
    assert pipeline.store.read_state().model.made_at == 28_000
    reference = Deduplicator(**settings)
    reference.add(records[:27_900])
    assert pipeline.events(gaps=True) == reference.add(records[27_900:])


def test_events_are_shared_among_partitions_as_other_producers_do_it(pipeline, brokers):
    records = changing_people(6_000)
    pipeline.feed(records)
    with pipeline.admin() as admin:
        admin.create_topics({pipeline.events_topic: {"num_partitions": 3}}, wait_for_metadata=True)
    pipeline.work()
    assert pipeline.events() == Deduplicator().add(records)
    with closing(KafkaProducer(bootstrap_servers=brokers)) as producer:
        for partition in range(3):
            messages = pipeline.messages(pipeline.events_topic, partition)
            sequences = [json.loads(message.value)["sequence"] for message in messages]
            assert len(messages) > 1_000
            assert sequences == sorted(sequences)
            for message in messages[:20]:
                assert producer.send(pipeline.events_topic, b"", message.key).get().partition == partition


def test_events_that_the_broker_refused_are_published_by_the_next_worker(pipeline):
    records = people(300)
    pipeline.feed(records)
    with pipeline.admin() as admin:
        admin.create_topics({pipeline.events_topic: {"configs": {"max.message.bytes": "100"}}}, wait_for_metadata=True)
        assert f"Kafka at {pipeline.brokers} failed" in pipeline.work(status=1).stderr
        admin.delete_topics([pipeline.events_topic])
    pipeline.work()
    assert pipeline.events() == Deduplicator().add(records)


@pytest.mark.parametrize("url", ["redis_url", "cluster_url"])
def test_two_workers_share_partitions_and_lose_nothing(dupstream, brokers, namespace, url, request):
    pipeline, records = Pipeline(dupstream, brokers, request.getfixturevalue(url), namespace), people(9000)
    pipeline.create(partitions=4)
    first = dupstream.start("worker")
    assert "[0, 1, 2, 3]" in read_until(first, "reading")
    second = dupstream.start("worker")
    pipeline.feed(records[:3000])
    read_until(second, "reading")
    pipeline.feed(records[3000:6000])
    first.terminate()
    pipeline.feed(records[6000:])
    pipeline.wait_for(len(records), second)
    second.terminate()
    assert (first.wait(), second.wait()) == (0, 0)
    groups = as_sets(Deduplicator(pipeline.store).groups())
    assert folded(pipeline.events()) == groups
    assert set().union(*groups.values()) == {("records", record["id"]) for record in records}


def test_a_worker_that_was_overtaken_replays_no_old_version(pipeline, dupstream):
    workers = [dupstream.start("worker", "--group", f"{pipeline.topic}-{name}") for name in "ab"]
    for worker in workers:
        read_until(worker, "reading")
    records = changing_people(3000)
    pipeline.feed(records)
    pipeline.wait_for(len(records), *workers)
    for worker in workers:
        worker.terminate()
    assert [worker.wait() for worker in workers] == [0, 0]
    assert pipeline.events() == Deduplicator().add(records)


def test_unreadable_messages_become_dead_letters_and_the_stream_goes_on(pipeline):
    bad = [b"{not json", b"\xff\xfe", b"[1]", b"", None, b'{"id": [1, 2]}']
    good = b'{"name": "Ada Kowalska"}'
    pipeline.send(*((b"key", value) for value in [good, *bad, good]))
    assert "6 rejected" in pipeline.work().stderr
    pipeline.send((None, b"x" * 2_000_000), compression_type="gzip", max_request_size=3_000_000)
    assert "1 rejected" in pipeline.work().stderr
    assert "0 rejected" in pipeline.work().stderr
    assert [event["type"] for event in pipeline.events()] == ["new", "duplicate"]
    letters = pipeline.messages(f"{pipeline.topic}-dead-letters")
    assert [letter.value for letter in letters] == [*bad, b""]
    headers = [dict(letter.headers) for letter in letters]
    assert [int(header["dupstream-offset"]) for header in headers] == [1, 2, 3, 4, 5, 6, 8]
    assert (headers[0]["trace"], letters[0].key) == (b"7", b"key")
    for place, reason in [(0, b"not valid JSON"), (2, b"not list"), (4, b"tombstone"), (6, b"too long to copy")]:
        assert reason in headers[place]["dupstream-reason"]


def test_the_key_is_the_id_on_request(pipeline):
    record = b'{"name": "Ada Kowalska"}'
    pipeline.send((b"a", record), (b"b", record), (b"a", None), (None, record))
    assert "1 rejected" in pipeline.work("--id-from-key").stderr
    outline = [(event["type"], event["record_id"]) for event in pipeline.events()]
    assert outline == [("new", "a"), ("duplicate", "b"), ("removed", "a")]


def test_a_topic_made_again_is_read_from_its_start_and_overwrites_nothing(pipeline):
    pipeline.send((None, b'{"name": "Ada Kowalska"}'))
    pipeline.work()
    with pipeline.admin() as admin:
        admin.delete_topics([pipeline.topic])
        while pipeline.topic in admin.list_topics():
            time.sleep(0.05)
    pipeline.send((None, b'{"name": "Benedict Ure"}'))
    assert "2 records in 2 entities" in pipeline.work().stderr


def test_an_event_too_long_for_kafka_goes_without_its_values(pipeline):
    pipeline.feed({"id": number, "text": "word " * 150_000} for number in (1, 2))
    pipeline.work("--emit-values")
    event = pipeline.events()[1]
    assert (event["duplicate_of"], "values" in event) == ("1", False)


def test_a_rescoring_reaches_the_events_topic(pipeline, dupstream):
    pipeline.feed(people(600))
    pipeline.work("--threshold", 1)
    before = pipeline.events()
    moves = [json.loads(line) for line in dupstream("rescore").stdout.splitlines()]
    assert {event["type"] for event in moves} == {"moved"}
    pipeline.work()
    assert pipeline.events() == before + moves
    assert folded(before + moves) == as_sets(Deduplicator(pipeline.store).groups()) != folded(before)
