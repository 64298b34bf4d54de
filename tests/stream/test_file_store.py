import json
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from matcher import Deduplicator, StoreError
from stream.file_store import FileStore
from tests.people import as_sets, folded, people


def test_tomorrows_file_is_matched_against_todays(dupstream, tmp_path):
    records, library = people(900), Deduplicator()
    for name, part in (("monday.csv", records[:600]), ("tuesday.csv", records[600:])):
        done = dupstream("run", dupstream.write_csv(name, part), "--store", "s.db", "--emit-new")
        assert list(map(json.loads, done.stdout.splitlines())) == library.add(part, name)
    again = dupstream("run", "tuesday.csv", "--store", "s.db", "--unique", "-")
    fresh = [group[0][1] for group in library.groups().values() if group[0][0] == "tuesday.csv"]
    assert [line.split(",")[0] for line in again.stdout.splitlines()] == ["id", *fresh]
    assert "300 unchanged" in again.stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == ["monday.csv", "s.db", "tuesday.csv"]


def test_a_killed_run_is_taken_up_by_the_next(dupstream, tmp_path):
    records, store = people(6000), FileStore(tmp_path / "s.db")
    command = "run", dupstream.write_csv("in.csv", records), "--store", "s.db", "--events", "e.jsonl", "--emit-new"
    for least in (40, 2500):
        process = dupstream.start(*command)
        while store.read_state().records < least:
            time.sleep(0.001)
        process.kill()
        process.wait()
        assert store.read_state().records < len(records)
    with (tmp_path / "e.jsonl").open("a") as file:
        file.write('{"version":1,"ty')  # as a kill in the middle of a write leaves it
    dupstream(*command)
    events = {event["sequence"]: event for event in map(json.loads, (tmp_path / "e.jsonl").open())}
    assert list(events.values()) == Deduplicator().add(records, "in.csv")


def test_writers_take_turns(tmp_path):
    def add(part):
        deduplicator = Deduplicator(FileStore(tmp_path / "s.db"))
        return [event for at in range(0, len(part), 10) for event in deduplicator.add(part[at : at + 10])]

    records = people(300)
    with ThreadPoolExecutor(3) as pool:
        events = [event for some in pool.map(add, [records[start::3] for start in range(3)]) for event in some]
    groups = as_sets(Deduplicator(FileStore(tmp_path / "s.db")).groups())
    assert (folded(events), sum(map(len, groups.values()))) == (groups, 300)


def test_namespaces_stay_apart_whatever_their_letter_case(tmp_path):
    Deduplicator(FileStore(tmp_path / "s.db", "shop")).add(people(3))
    assert [FileStore(tmp_path / "s.db", name).read_state().records for name in ("shop", "Shop")] == [3, 0]


def test_a_deleted_record_leaves_nothing_in_the_file(dupstream, tmp_path):
    records = people(300)
    records[100]["street"] = "Secret Street"
    dupstream("run", dupstream.write_csv("in.csv", records), "--store", "s.db", "--emit-values")
    assert b"Secret Street" in (tmp_path / "s.db").read_bytes()
    dupstream("delete", records[100]["id"], "--store", "s.db")
    assert not any(b"Secret Street" in path.read_bytes() for path in tmp_path.glob("s.db*"))


def test_other_files_and_formats_are_refused_and_left_untouched(tmp_path):
    (tmp_path / "text").write_text("id,name\n" * 50)
    Deduplicator(FileStore(tmp_path / "newer")).add(people(3))
    for name, statement in (("newer", "PRAGMA user_version = 2"), ("other", "CREATE TABLE mine (a)")):
        with closing(sqlite3.connect(tmp_path / name)) as database:
            database.execute(statement)
    for name, cause in (("text", "not a dupstream store"), ("other", "not a dupstream store"), ("newer", "format 2")):
        before = (tmp_path / name).read_bytes()
        with pytest.raises(StoreError, match=cause):
            FileStore(tmp_path / name)
        assert (tmp_path / name).read_bytes() == before


def test_a_mistyped_store_makes_no_file(dupstream, tmp_path):
    assert "there is no store at s.db" in dupstream("export", "--store", "s.db", "--clusters", "-", status=1).stderr
    assert "redis://" in dupstream("run", "-", "--store", "localhost:6379", status=1).stderr
    assert list(tmp_path.iterdir()) == []
