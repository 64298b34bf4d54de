import copy
import json
import os
import random
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from importlib.resources import files
from itertools import chain, product
from typing import get_args, get_type_hints

import jsonschema
import pytest

from matcher import Deduplicator, Settings
from matcher.batch import Batch
from matcher.engine import Engine
from matcher.events import events_of
from matcher.memory_store import MemoryStore
from tests.conftest import ROOT
from tests.people import as_sets, changing_people, folded, people, person, word


@pytest.fixture(params=get_args(get_type_hints(Settings)["weighting"]))
def settings(request):
    return {"weighting": request.param, "reweight_every": 150}


def in_batches(deduplicator, records, size):
    return [event for at in range(0, len(records), size) for event in deduplicator.add(records[at : at + size])]


def test_source_values_are_never_changed(store, settings):
    record = {"name": "  ŁUCJA  Weiß-O’Neil ", "address": {"city": "Ko\u0308ln"}, "tags": ["B", "a"], "zip": "00120"}
    records = [{"id": 1, **record}, {"id": 2, **record}]
    untouched = copy.deepcopy(records)
    event = Deduplicator(store, emit_values=True, **settings).add(records)[1]
    assert records == untouched
    stored = {"name": [record["name"]], "address.city": ["Ko\u0308ln"], "tags": ["B", "a"], "zip": ["00120"]}
    assert event["values"] == event["duplicate_of_values"] == stored


@pytest.mark.parametrize(("kind", "size"), [*product(["memory", "redis"], [1, 7, 2000]), *product(["file"], [7, 2000])])
def test_batch_size_and_store_do_not_change_events(new_store, kind, size, settings):
    records = changing_people(2200)
    expected = Deduplicator(**settings).add(records)
    assert {event["type"] for event in expected} == {"new", "duplicate", "possible", "moved", "removed"}
    assert in_batches(Deduplicator(new_store(kind), **settings), records, size) == expected


@pytest.mark.parametrize("seed", range(12))
def test_crowded_streams_give_the_same_events_in_any_batches(seed, settings):
    """Few ids and few words: blocks fill, and one batch changes a record many times."""
    rng = random.Random(seed)
    words = [word(rng) for _ in range(rng.choice([3, 8, 30]))]
    records = [
        {"id": rng.randrange(120), "_deleted": rng.random() < 0.15}
        | {name: rng.choice(words) for name in rng.sample("abcdef", rng.randint(0, 6))}
        for _ in range(500)
    ]
    whole, single = Deduplicator(**settings), Deduplicator(**settings)
    events = whole.add(records)
    assert in_batches(single, records, 1) == events
    assert folded(events) == as_sets(whole.groups()) == as_sets(single.groups())


def test_field_order_does_not_change_events(settings):
    rng, records = random.Random(1), changing_people(500)
    shuffled = [dict(rng.sample(list(record.items()), len(record))) for record in records]
    assert json.dumps(Deduplicator(**settings).add(shuffled)) == json.dumps(Deduplicator(**settings).add(records))


def test_another_process_gives_the_same_events(settings):
    expected = Deduplicator(**settings).add(changing_people(400))
    code = f"""import json, matcher, tests.people as p
print(json.dumps(matcher.Deduplicator(**{settings}).add(p.changing_people(400))))"""
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, env=os.environ | {"PYTHONHASHSEED": "7"})
    assert json.loads(printed) == expected


def test_folded_events_equal_the_groups(store, settings):
    deduplicator, events, records = Deduplicator(store, **settings), [], changing_people(1500, seed=2)
    for at in range(0, len(records), 100):
        events += deduplicator.add(records[at : at + 100])
        groups, state = deduplicator.groups(), store.read_state()
        assert folded(events) == as_sets(groups)
        assert (state.entities, state.records) == (len(groups), sum(map(len, groups.values())))
    assert [event["sequence"] for event in events] == list(range(1, len(events) + 1))
    assert len({event["event_id"] for event in events}) == len(events)


def test_events_follow_the_schema(settings):
    validator = jsonschema.Draft202012Validator(json.loads(files("matcher").joinpath("event.schema.json").read_text()))
    for event in Deduplicator(emit_values=True, **settings).add(changing_people(400)):
        validator.validate(event)
        assert event.keys() <= validator.schema["properties"].keys()


def test_a_replay_changes_nothing(store, settings):
    deduplicator, records = Deduplicator(store, **settings), people(400)
    deduplicator.add(records)
    state, groups = store.read_state(), deduplicator.groups()
    assert deduplicator.add(records + records[::-1]) == []
    assert (store.read_state(), deduplicator.groups()) == (state, groups)


def test_a_record_never_matches_its_own_earlier_version(settings):
    events = Deduplicator(**settings).add(changing_people(1000))
    assert all(event.get("duplicate_of") != event["record_id"] for event in events)


def test_reweighting_hides_no_earlier_record(store, settings):
    rng, deduplicator = random.Random(1), Deduplicator(store, **settings)
    early = [person(rng) for _ in range(150)]
    deduplicator.add({"id": f"early {n}", **record} for n, record in enumerate(early))
    first = deduplicator.model
    deduplicator.add({**early[0], "code": word(rng, 6), "note": word(rng, 6), "surname": ""} for _ in range(900))
    assert deduplicator.model.weights.keys() != first.weights.keys()
    events = deduplicator.add({"id": f"late {n}", **record} for n, record in enumerate(early) if n)
    verdicts = [event for event in events if event["type"] in ("new", "duplicate")]
    assert [event.get("duplicate_of") for event in verdicts] == [f"early {n}" for n in range(1, 150)]


def test_entity_ids_are_stable_and_never_reused(settings):
    deduplicator, before, highest, causes = Deduplicator(**settings), {}, 0, Counter()
    for record in changing_people(900, seed=3):
        events = deduplicator.add([record])
        after = as_sets(deduplicator.groups())
        assert all(int(entity[1:]) > highest for entity in after.keys() - before.keys())
        moves = [event for event in events if event["type"] == "moved"]
        for move in moves:
            causes[move["cause"]] += 1
            old, new = move["previous_entity_id"], move["entity_id"]
            if move["cause"] == "merge":
                assert int(new[1:]) < int(old[1:])
            if move["cause"] == "split" and events[0]["type"] == "removed":
                assert len(after[old]) >= len(after[new])
        before, highest = after, max([highest, *(int(entity[1:]) for entity in after)])
    assert causes.keys() >= {"merge", "split", "update"}


def test_a_fresh_engine_goes_on_from_the_store_alone(store, settings):
    records = changing_people(600)
    events = [e for at in range(0, 600, 25) for e in Deduplicator(store, **settings).add(records[at : at + 25])]
    assert events == Deduplicator(**settings).add(records)


def test_racing_writers_find_each_others_records(store, settings):
    rng = random.Random(1)
    records = [{"id": n, **person(rng)} for n in range(300)]

    def add_all(source):
        deduplicator = Deduplicator(store, **settings)
        return [event for at in range(0, 300, 10) for event in deduplicator.add(records[at : at + 10], source)]

    with ThreadPoolExecutor(2) as pool:
        left, right = pool.map(add_all, ["left", "right"])
    groups = as_sets(Deduplicator(store).groups())
    assert folded(left + right) == groups
    assert set(map(frozenset, groups.values())) == {
        frozenset({("left", f"{n}"), ("right", f"{n}")}) for n in range(300)
    }


@pytest.mark.parametrize("make", [people, changing_people])
def test_preparing_batches_ahead_does_not_change_events(make, settings):
    """Each is prepared before the one ahead of it is processed, and one of them brings a new field."""
    records = make(900)
    records[500] |= {"nickname": "Ola"}
    records += records[:100]
    engine, batches, events = Engine(MemoryStore(), Settings(**settings)), [], []
    for start in range(0, len(records), 70):
        batches.append(Batch(engine.settings, "records"))
        batches[-1].add(enumerate(records[start : start + 70]))
    for batch, following in zip(batches, [*batches[1:], batches[0]], strict=True):
        engine.prepare(following)
        events += chain(*engine.process(batch, lambda outcome, *_: events_of(outcome, True, False)))
    assert sum(batch.prepared is not None for batch in batches) > 10
    assert events == Deduplicator(**settings).add(records)
