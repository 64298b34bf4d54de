"""A model whose sample is fixed some arrivals before it takes force is the same, whoever makes it and whenever."""

import random
import threading
import time
from itertools import chain
from types import SimpleNamespace

import orjson
import pytest

from matcher import Deduplicator, Settings, reweighting
from matcher.adaptive import weighting
from matcher.batch import Batch
from matcher.engine import Engine
from matcher.errors import StoreUnavailable
from matcher.events import events_of
from matcher.memory_store import MemoryStore
from matcher.store import State
from tests.people import changing_people, people

EVERY, LEAD = 1_000, 200
SETTINGS = Settings(reweight_every=EVERY)
STORES = ["memory", "file", "redis", "cluster"]
NOTES = [b"draft", *(b"overwritten:%d" % commit for commit in range(LEAD))]


@pytest.fixture(autouse=True)
def short_youth(monkeypatch):
    monkeypatch.setattr(weighting, "_REVISITS", [1, 30, 600])


class Held(weighting.AdaptiveWeighting):
    """In any thread but the test's, it waits to be let go, and then may fail."""

    def __init__(self, failure=None):
        super().__init__(SETTINGS)
        self.failure, self.go, self.made_in_turn = failure, threading.Event(), 0

    def next_model(self, stock):
        if threading.current_thread() is threading.main_thread():
            self.made_in_turn += 1
        else:
            assert self.go.wait(60)
            if self.failure:
                raise self.failure
        return super().next_model(stock)


def add(engine, records):
    batch = Batch(engine.settings, "records")
    batch.add(enumerate(records))
    return list(chain(*engine.process(batch, lambda outcome, *_: events_of(outcome, True, False))))


def up_to_draft(store, records):
    """Stores all but a few of the records before the first draft. Returns the others."""
    engine, at = Engine(store, SETTINGS), 0
    while (room := EVERY - 5 - store.read_state().arrivals) > 0:
        add(engine, records[at : at + room])
        at += room
    return records[at:]


def expected(records):
    """The events after `up_to_draft`, the state and the profile, when each model is made at once."""
    store = MemoryStore()
    events = add(Engine(store, SETTINGS), up_to_draft(store, records))
    return events, store.read_state(), store.read_profile()


def wait_until_made(store):
    deadline = time.monotonic() + 60
    while not store.read_state().draft.made:
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_a_model_takes_force_a_fifth_of_the_way_to_the_next():
    events = Deduplicator(reweight_every=EVERY).add(people(2_500))
    models = [(int(event["record_id"].split("-")[1]), event["model"]) for event in events if "model" in event]
    assert all(model == 3 + (row >= 1_200) + (row >= 2_200) for row, model in models if row >= 600)


def test_a_draft_is_the_model_that_its_arrival_would_give_at_once():
    drafted, at_once, records = MemoryStore(), MemoryStore(), people(EVERY + LEAD)
    add(Engine(drafted, SETTINGS), records)
    add(Engine(at_once, SETTINGS), records[:EVERY])
    Engine(at_once, SETTINGS).rescore(lambda *_: None)
    assert drafted.read_state().model == at_once.read_state().model
    assert drafted.read_profile() == at_once.read_profile()


def test_a_writer_that_only_deletes_leaves_the_model_to_one_with_its_settings(store):
    records, held, reference = people(1_300), Held(), MemoryStore()
    up_to_draft(reference, records)
    rest, engine = up_to_draft(store, records), Engine(store, SETTINGS, held)
    with engine.live():
        add(engine, rest[:10])
        Deduplicator(store, field_kind={"phone": "ignored"}).delete(record["id"] for record in records[:300])
        held.go.set()
    add(engine, rest[10:])
    add(Engine(reference, SETTINGS), rest)
    assert store.read_state().model.made_at == EVERY
    assert store.read_profile() == reference.read_profile()


def test_a_new_field_does_not_wait_for_a_draft():
    records = people(1_300)
    records[1_000 + 49]["nickname"] = "Ola"
    deduplicator = Deduplicator(reweight_every=EVERY)
    deduplicator.add(records[:1_250])
    assert [model["made_at"] for model in deduplicator.profile()["models"]][-2:] == [1_000, 1_250]


@pytest.mark.parametrize("kind", STORES)
def test_the_stream_goes_on_while_a_model_is_made(new_store, kind):
    store, records, held = new_store(kind), changing_people(1_700), Held()
    rest, engine = up_to_draft(store, records), Engine(store, SETTINGS, held)
    with engine.live():
        events = [event for at in range(0, 150, 10) for event in add(engine, rest[at : at + 10])]
        assert store.read_state().draft.commits >= 14
        held.go.set()
    assert store.read_state().draft.made
    assert not any(store.read_notes(NOTES[1:]))
    events += add(engine, rest[150:])
    assert (events, store.read_state(), store.read_profile()) == expected(records)
    assert not held.made_in_turn
    assert not any(store.read_notes(NOTES))


def commit_between_reads(engine, rest, size, monkeypatch):
    """Begin a draft, and take so many of the `rest` after each of its turns until it is made. Returns the events."""
    events, begun = [], threading.Event()

    def commit_some(_):
        assert begun.wait(60)
        events.extend(add(engine, [rest.pop(0) for _ in range(size)]))

    monkeypatch.setattr(reweighting, "time", SimpleNamespace(sleep=commit_some))
    with engine.live():
        events += add(engine, [rest.pop(0) for _ in range(10)])
        begun.set()
        wait_until_made(engine.store)
    return events


@pytest.mark.parametrize("kind", STORES)
def test_commits_between_its_reads_do_not_change_the_model(new_store, kind, monkeypatch):
    store, records = new_store(kind), changing_people(1_700, seed=4)
    rest, engine = up_to_draft(store, records), Engine(store, SETTINGS)
    monkeypatch.setattr(reweighting, "_PAGE", 400)
    events = commit_between_reads(engine, rest, 4, monkeypatch)
    assert EVERY + 50 < store.read_state().arrivals < EVERY + LEAD
    events += add(engine, rest)
    assert (events, store.read_state(), store.read_profile()) == expected(records)


def test_a_writer_that_never_rests_has_its_model_in_good_time(monkeypatch):
    engine, records = Engine(MemoryStore(), Settings()), people(62_000)
    add(engine, records[:49_995])
    commit_between_reads(engine, records[49_995:], 200, monkeypatch)
    assert 51_000 < engine.store.read_state().arrivals < 55_000


@pytest.mark.parametrize("before_the_crash", [100, 400])
def test_a_model_that_was_never_finished_is_made_from_the_same_sample(store, before_the_crash):
    records, held = changing_people(1_700), Held(StoreUnavailable("away"))
    rest, engine = up_to_draft(store, records), Engine(store, SETTINGS, held)
    held.go.set()
    with engine.live():
        events = [event for at in range(0, before_the_crash, 10) for event in add(engine, rest[at : at + 10])]
    assert held.made_in_turn == (before_the_crash > LEAD)
    events += add(Engine(store, SETTINGS), rest[before_the_crash:])
    assert (events, store.read_state(), store.read_profile()) == expected(records)
    assert not any(store.read_notes(NOTES))


@pytest.mark.parametrize("seed", range(4))
def test_a_live_engine_gives_the_same_events_in_any_batches(store, seed):
    rng, records, events = random.Random(seed), changing_people(4_000, seed), []
    rest, engine = up_to_draft(store, records), Engine(store, SETTINGS)
    with engine.live():
        while rest:
            size = rng.choice([1, 10, 60, 300])
            events, rest = events + add(engine, rest[:size]), rest[size:]
    assert (events, store.read_state(), store.read_profile()) == expected(records)


def test_a_fault_in_the_thread_is_raised():
    store, held = MemoryStore(), Held(ZeroDivisionError())
    rest, engine = up_to_draft(store, people(1_100)), Engine(store, SETTINGS, held)
    held.go.set()
    with engine.live():
        add(engine, rest[:10])
    with engine.live(), pytest.raises(ZeroDivisionError):
        add(engine, rest[10:])


@pytest.mark.parametrize("ending", ["thread", "another writer", "rescore", "large commit"])
def test_a_deleted_record_is_kept_only_until_the_model_is_made(store, ending, monkeypatch):
    records, held = people(1_100), Held()
    records[990]["given"] = "Unmistakable"
    rest, engine = up_to_draft(store, records), Engine(store, SETTINGS, held)
    monkeypatch.setattr(reweighting, "_LARGE_COMMIT", 50)
    with engine.live():
        add(engine, [*rest[:10], {"id": records[990]["id"], "_deleted": True}])
        assert b"Unmistakable" in b"".join(store.read_notes(NOTES))
        if ending == "thread":
            held.go.set()
            wait_until_made(store)
        elif ending == "another writer":
            add(Engine(store, SETTINGS), rest[10:11])
        elif ending == "rescore":
            engine.rescore(lambda *_: None)
        else:
            add(engine, rest[10:])
        state, notes = store.read_state(), store.read_notes(NOTES)
        held.go.set()
    assert b"Unmistakable" not in b"".join(notes)
    assert store.read_state() == state
    assert (state.draft is None) == (ending == "rescore")


def test_a_state_needs_no_draft():
    assert State.from_bytes(orjson.dumps({"arrivals": 3, "model": {}, "destinations": {}})) == State(arrivals=3)
