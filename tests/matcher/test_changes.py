"""Versions, deletion, retention and people's decisions."""

import random
import time

import pytest

from matcher import Deduplicator, InvalidDecision, InvalidRecord, InvalidSetting, Settings
from matcher.batch import Batch
from matcher.engine import Engine
from matcher.memory_store import MemoryStore
from tests.people import as_sets, folded, people, person

ANN, BEN, CAT = (person(random.Random(seed)) for seed in range(3))


def outline(events):
    return [(event["type"], event["record_id"], event.get("cause")) for event in events]


def groups(deduplicator):
    return sorted("".join(sorted(record_id for _, record_id in group)) for group in deduplicator.groups().values())


@pytest.mark.parametrize(
    ("old", "new"),
    [(9, 10), (1.5, "2"), (2**70, 2**70 + 1), ("2026-01-01T12:00:00+02:00", "2026-01-01T11:00:00Z"), (-1, 0)],
)
def test_a_late_old_version_loses(store, old, new):
    deduplicator = Deduplicator(store, version_field="v")
    deduplicator.add([{"id": "a", **ANN, "v": 0}, {"id": "b", **ANN, "v": new}])
    assert deduplicator.add([{"id": "b", **BEN, "v": old}, {"id": "b", "_deleted": True, "v": old}]) == []
    assert groups(deduplicator) == ["ab"]


def test_a_deletion_outranks_the_versions_up_to_its_own(store):
    deduplicator = Deduplicator(store, version_field="v")
    deduplicator.add([{"id": "a", "_deleted": True, "v": 5}, {"id": "b", **BEN, "v": 5}, {"id": "c", **CAT, "v": 5}])
    deduplicator.add([{"id": "b", "_deleted": True}])
    deduplicator.delete(["c"])
    assert deduplicator.add({"id": name, **ANN, "v": version} for name in "abc" for version in (4, 5)) == []
    deduplicator.add({"id": name, **ANN, "v": 6} for name in "abc")
    assert groups(deduplicator) == ["abc"]


def test_a_version_rises_even_if_the_content_stays():
    deduplicator = Deduplicator(version_field="v")
    deduplicator.add([{"id": "a", **ANN, "v": 1}])
    assert deduplicator.add([{"id": "a", **ANN, "v": 3}, {"id": "a", **BEN, "v": 2}]) == []


@pytest.mark.parametrize("seed", range(4))
def test_versions_in_any_order_and_any_batches_leave_the_latest(seed):
    rng = random.Random(seed)
    history = [
        record | {"id": rng.randrange(60), "v": v, "_deleted": rng.random() < 0.2}
        for v, record in enumerate(people(400))
    ]
    latest = {record["id"]: record for record in history}
    rng.shuffle(history)
    whole, single = Deduplicator(version_field="v"), Deduplicator(version_field="v")
    assert whole.add(history) == [event for record in history for event in single.add([record])]
    assert whole.add(record | {"v": 1000} for record in latest.values()) == []


@pytest.mark.parametrize("version", [None, "", "soon", "NaN", "1e99999999999999999999", [1, 2]])
def test_a_record_without_a_readable_version_is_refused(version):
    with pytest.raises(InvalidRecord, match="version"):
        Deduplicator(version_field="v").add([{"id": 1, **ANN, "v": version}])


def test_a_writer_without_the_version_field_is_refused(store):
    Deduplicator(store, version_field="v").add([{"id": 1, **ANN, "v": 1}])
    before = store.read_state()
    with pytest.raises(InvalidSetting, match="version_field 'v'"):
        Deduplicator(store).add([{"id": 1, **BEN}])
    assert store.read_state() == before


def test_delete_finds_the_source_or_asks_for_it(store):
    deduplicator = Deduplicator(store)
    deduplicator.add([{"id": 1, **ANN}, {"id": 2, **BEN}], "crm")
    deduplicator.add([{"id": 1, **ANN}], "shop")
    with pytest.raises(InvalidRecord, match="'crm', 'shop'"):
        deduplicator.delete([2, 1])
    events = deduplicator.delete([2, 2, ("crm", 1), "unknown", ("nowhere", 1)])
    assert outline(events) == [("removed", "2", "delete"), ("removed", "1", "delete")]
    assert deduplicator.groups() == {"e1": [("shop", "1")]}


@pytest.fixture
def set_day(monkeypatch):
    start = time.time()
    return lambda day: monkeypatch.setattr(time, "time", lambda: start + day * 86_400)


def test_records_expire_after_their_last_change(store, set_day):
    Deduplicator(store).add([{"id": "a", **ANN}])
    deduplicator = Deduplicator(store, retention="30d")
    set_day(0)
    deduplicator.add([{"id": "b", **BEN}, {"id": "c", **CAT}])
    set_day(20)
    Deduplicator(store).add([{"id": "b", **ANN}])
    set_day(29)
    assert deduplicator.add([]) == []
    set_day(31)
    events = deduplicator.add([{"id": "d", **CAT}])
    assert outline(events)[:3] == [("removed", "a", "expire"), ("removed", "c", "expire"), ("new", "d", None)]
    set_day(51)
    assert outline(deduplicator.add([])) == [("removed", "b", "expire")]


def test_a_deleted_version_expires_too(store, set_day):
    deduplicator = Deduplicator(store, retention="1d", version_field="v")
    set_day(0)
    deduplicator.add([{"id": "a", "_deleted": True, "v": 5}, {"id": "b", **BEN, "v": 5}])
    set_day(2)
    deduplicator.add([{"id": "a", **ANN, "v": 1}, {"id": "b", **BEN, "v": 1}])
    assert groups(deduplicator) == ["a", "b"]


@pytest.mark.parametrize("retention", ["30", "0d", "1.5h", "d", 30])
def test_a_retention_needs_a_unit(retention):
    with pytest.raises(InvalidSetting, match="such as 30d"):
        Deduplicator(retention=retention)


@pytest.fixture(params=["adaptive", "paper"])
def deduplicator(store, request):
    made = Deduplicator(store, weighting=request.param)
    made.add({"id": name, **record} for name, record in zip("abcde", [ANN, ANN, BEN, BEN, CAT], strict=True))
    return made


def test_a_link_outlasts_updates_deletions_and_rescoring(deduplicator):
    assert outline(deduplicator.link("c", "b")) == [("moved", "c", "link"), ("moved", "d", "link")]
    assert deduplicator.rescore() == []
    deduplicator.add([{"id": "c", **CAT}])
    assert groups(deduplicator) == ["abce", "d"]
    deduplicator.delete(["b"])
    assert groups(deduplicator) == ["a", "ce", "d"]


def test_a_link_within_an_entity_holds_when_its_match_goes(deduplicator):
    assert deduplicator.link("a", "b") == []
    deduplicator.add([{"id": "a", **person(random.Random(9))}])
    assert groups(deduplicator) == ["ab", "cd", "e"]


def test_an_unlink_outlasts_copies_updates_and_rescoring(deduplicator):
    assert outline(deduplicator.unlink("a", "b")) == [("moved", "b", "unlink")]
    events = deduplicator.add([{"id": "f", **ANN}, {"id": "b", **ANN, "phone": ""}])
    assert "a" not in {event.get("duplicate_of") for event in events if event["record_id"] == "b"}
    assert groups(deduplicator) == ["af", "b", "cd", "e"]
    deduplicator.rescore()
    assert groups(deduplicator) == ["af", "b", "cd", "e"]


def test_a_link_parts_records_from_matches_that_an_unlink_forbids(deduplicator):
    deduplicator.unlink("a", "d")
    deduplicator.link("a", "c")
    assert groups(deduplicator) == ["abc", "d", "e"]


def test_the_later_decision_on_a_pair_wins_and_a_contradiction_is_refused(deduplicator):
    deduplicator.unlink("a", "e")
    deduplicator.link("e", "a")
    deduplicator.link("e", "c")
    with pytest.raises(InvalidDecision, match="earlier decisions"):
        deduplicator.unlink("a", "c")
    assert groups(deduplicator) == ["abcde"]
    deduplicator.unlink("e", "c")
    assert groups(deduplicator) == ["abe", "cd"]


@pytest.mark.parametrize(("other", "reason"), [("x", "no record 'x'"), ("a", "two different"), ("b", "scopes")])
def test_a_decision_that_cannot_hold_is_refused(other, reason):
    deduplicator = Deduplicator(scope_field="tenant")
    deduplicator.add([{"id": "a", **ANN, "tenant": 1}, {"id": "b", **ANN, "tenant": 2}])
    with pytest.raises(InvalidDecision, match=reason):
        deduplicator.link("a", other)


def test_ids_and_field_names_cannot_collide(store):
    names = ["a:b", "a", "b", "{a}", "{", "}:", "é", "e\u0301", "\0", "head", "links:1", "😀"]
    rng, deduplicator = random.Random(1), Deduplicator(store)
    events = [e for source in names for e in deduplicator.add(({"id": n, n: rng.random()} for n in names), source)]
    stored = as_sets(deduplicator.groups())
    assert folded(events) == stored
    assert set().union(*stored.values()) == {(source, name) for source in names for name in names}


@pytest.mark.parametrize("again", [{}, {"_deleted": True, "version": 2}, {"version": 0}], ids=str)
def test_rows_that_bring_no_model_nearer_take_few_steps_when_one_is_nearly_due(again):
    settings = Settings(weighting="paper", reweight_every=5_000, version_field="version")
    records, store = [record | {"version": 1} for record in people(4_999)], MemoryStore()
    Deduplicator(store, **vars(settings)).add(records)
    batch = Batch(settings, "records")
    batch.add(enumerate(record | again for record in records))
    assert len(list(Engine(store, settings).process(batch, lambda *_: None))) == 5
