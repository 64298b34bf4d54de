"""Fold dupstream's events into a SQLite table that gives each record's entity.

    python examples/fold_events.py localhost:9092 duplicates entities.db

Events can come twice and out of order, so each row keeps the sequence of its last event. A deleted record stays as a
row with no entity, or a late event would bring it back. Run the worker with --emit-new to get a row for every record.
"""

import json
import sqlite3
import sys

from kafka import KafkaConsumer

TABLE = """CREATE TABLE IF NOT EXISTS entities (
    source TEXT, record_id TEXT, entity_id TEXT, sequence INTEGER NOT NULL, PRIMARY KEY (source, record_id))"""
FOLD = """INSERT INTO entities VALUES (:source, :record_id, iif(:type = 'removed', NULL, :entity_id), :sequence)
    ON CONFLICT (source, record_id) DO UPDATE SET entity_id = excluded.entity_id, sequence = excluded.sequence
    WHERE excluded.sequence > sequence"""


def fold(brokers: str, topic: str, path: str) -> None:
    database = sqlite3.connect(path)
    database.execute(TABLE)
    options = {"group_id": f"fold-{topic}", "enable_auto_commit": False, "auto_offset_reset": "earliest"}
    consumer = KafkaConsumer(topic, bootstrap_servers=brokers, **options)
    while True:
        if messages := [message for some in consumer.poll(timeout_ms=1000).values() for message in some]:
            with database:
                database.executemany(FOLD, (json.loads(message.value) for message in messages))
            consumer.commit()  # only once the table has them


if __name__ == "__main__":
    fold(*sys.argv[1:])
