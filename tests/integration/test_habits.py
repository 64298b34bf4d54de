"""What surrounds a worker: several topics, a topic of unique records, Debezium, consumers and HTTP."""

import json
import sqlite3
import subprocess
import sys
import time
from collections import defaultdict
from contextlib import closing, suppress

from kafka import KafkaProducer

from matcher import Deduplicator
from tests.conftest import ROOT
from tests.integration.pipeline import read_until
from tests.people import changing_people, folded, people
from tests.web import Client


def test_first_seen_records_are_forwarded_byte_for_byte(pipeline):
    records, unique = people(200), f"{pipeline.topic}-unique"
    sent = [(b"\xff%d" % at if at % 2 else None, json.dumps(r, indent=at % 3).encode()) for at, r in enumerate(records)]
    pipeline.send(*sent[:100], (None, b"{bad"), *sent[100:], sent[0])
    with pipeline.admin() as admin:  # the first worker commits them, and cannot send them
        admin.create_topics({unique: {"configs": {"max.message.bytes": "100"}}}, wait_for_metadata=True)
        pipeline.work("--unique-topic", unique, status=1)
        admin.delete_topics([unique])
    pipeline.work("--unique-topic", unique)
    new = {event["record_id"] for event in Deduplicator().add(records) if event["type"] == "new"}
    expected = [(*message, [("trace", b"7")]) for message, each in zip(sent, records, strict=True) if each["id"] in new]
    assert [(message.key, message.value, message.headers) for message in pipeline.messages(unique)] == expected


def test_several_topics_are_matched_together_and_keep_their_own_ids(pipeline, dupstream):
    del dupstream.env["DUPSTREAM_SOURCE"]
    crm, shop = topics = f"{pipeline.topic}-crm", f"{pipeline.topic}-shop"
    names = ["Ada Kowalska", "Benedict Ure"]
    for topic, order in zip(topics, (names, names[::-1]), strict=True):
        lines = "".join(json.dumps({"id": at, "name": name}) + "\n" for at, name in enumerate(order))
        dupstream("feed", "-", "--topic", topic, stdin=lines)
    with closing(KafkaProducer(bootstrap_servers=pipeline.brokers)) as producer:
        producer.send(shop, b"{bad").get()
    assert "4 added" in pipeline.work("--topic", crm, "--topic", shop).stderr
    assert "0 added" in pipeline.work("--topic", f"{shop},{crm}").stderr
    assert folded(pipeline.events()) == pipeline.groups()
    assert sorted(map(sorted, pipeline.groups().values())) == [[(crm, "0"), (shop, "1")], [(crm, "1"), (shop, "0")]]
    assert [len(pipeline.messages(f"{topic}-dead-letters")) for topic in topics] == [0, 1]


def test_debezium_changes_are_applied_to_their_rows(pipeline):
    def change(operation, number, before=None, after=None, wrapped=False):
        key = {"customer_no": number}
        value = {"before": before, "after": after and key | after, "source": {"table": "t"}, "op": operation}
        return [json.dumps({"schema": {}, "payload": it} if wrapped else it).encode() for it in (key, value)]

    ada, ben = {"name": "Ada Kowalska"}, {"name": "Benedict Ure"}
    deletion = change("d", 1, before={"customer_no": 1, "name": ""}, wrapped=True)
    pipeline.send(
        *(change("r", 1, after=ada), change("c", 2, after=ben, wrapped=True), change("u", 2, ben, ada)),
        *(deletion, (deletion[0], None), change("t", None)),
    )
    assert "1 rejected" in pipeline.work().stderr
    expected = [ada | {"id": 1}, ben | {"id": 2}, ada | {"id": 2}, {"id": 1, "_deleted": True}]
    assert pipeline.events() == Deduplicator().add(expected)
    (letter,) = pipeline.messages(f"{pipeline.topic}-dead-letters")
    assert b"truncate" in dict(letter.headers)["dupstream-reason"]


def test_the_example_consumer_folds_events_that_come_twice_and_out_of_order(pipeline, tmp_path):
    events, path = Deduplicator().add(changing_people(300)), tmp_path / "entities.db"
    last = events[0] | {"record_id": "last"}
    pipeline.send(*((None, json.dumps(event).encode()) for event in [*events, *events[::-3], last]))
    command = [sys.executable, ROOT / "examples" / "fold_events.py", pipeline.brokers, pipeline.topic, path]
    groups = defaultdict(set)
    with subprocess.Popen(command) as consumer, closing(sqlite3.connect(path)) as database:
        while consumer.poll() is None and ("records", "last") not in groups[last["entity_id"]]:
            time.sleep(0.1)
            groups.clear()
            with suppress(sqlite3.OperationalError):  # there is no table yet
                for *record, entity, _ in database.execute("SELECT * FROM entities WHERE entity_id IS NOT NULL"):
                    groups[entity].add(tuple(record))
        consumer.kill()
    assert groups == folded([*events, last])


def test_a_workers_api_shares_its_store_and_its_events_topic(pipeline, dupstream):
    pipeline.feed(records := people(50))
    pipeline.send((None, b"{bad"))
    worker = dupstream.start("worker", "--port", 0)
    http = Client(worker)
    read_until(worker, "reading")
    pipeline.wait_for(51, worker)
    http("GET /readyz")
    answer = http("POST /records", records[0] | {"id": "posted"})
    assert answer["records"][0]["verdict"] == "duplicate"
    pipeline.wait_for_events()
    assert pipeline.events()[-len(answer["events"]) :] == answer["events"]
    lag = f'dupstream_lag_messages{{partition="0",topic="{pipeline.topic}"}}'
    while (metrics := http.metrics()).get(lag) != 0:
        time.sleep(0.1)
    assert (metrics['dupstream_records_total{outcome="added"}'], metrics["dupstream_dead_letters_total"]) == (51, 1)
    assert metrics[f'dupstream_outbox_depth{{queue="kafka:{pipeline.events_topic}"}}'] == 0
    assert metrics["dupstream_latency_seconds_count"] == metrics["dupstream_batch_seconds_count"] > 0
    worker.terminate()
    assert worker.wait() == 0
