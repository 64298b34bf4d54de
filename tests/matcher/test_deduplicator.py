import datetime
import random
from decimal import Decimal

import pytest

from matcher import Deduplicator, InvalidRecord, InvalidSetting
from tests.people import people, person, word

ADA = {"name": "Ada Kowalska", "born": "1990-04-12", "phone": "555 0134 221", "email": "ada.k@post.example"}
BEN = {"name": "Benedict Ure", "born": "1961-11-30", "phone": "707 9886 450", "email": "bure@mail.test"}


def outline(events):
    return [(event["type"], event["record_id"], event["entity_id"]) for event in events]


def nested(depth):
    return {"a": nested(depth - 1)} if depth else "x"


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ({"n": 1, "ok": True}, {"n": "1", "ok": "true"}),
        ({"n": 12.0}, {"n": Decimal(12)}),
        ({"day": datetime.date(2020, 1, 2)}, {"day": "2020-01-02"}),
        ({"a": {"b": "text"}}, {"a.b": "text"}),
        ({"tags": ["x", "y", "x"]}, {"tags": ["y", "x"]}),
        ({"kids": [{"name": "Al"}, {"name": "Bo"}]}, {"kids": {"name": ["Bo", "Al"]}}),
        ({"x": "text", "y": None, "z": float("nan"), "w": []}, {"x": "text", "v": ""}),
    ],
)
def test_forms_of_one_record(a, b):
    deduplicator = Deduplicator()
    assert deduplicator.add([{"id": 1, **a}, {"id": 2, **b}])[1]["score"] == 1
    assert deduplicator.add([{"id": "1", **b}]) == []


def test_blank_records_match_nothing():
    events = Deduplicator().add([{}, {}, {"a": ""}, {"a": " - "}, {"a": None}])
    assert [event["type"] for event in events] == ["new"] * 5


@pytest.mark.parametrize(("field", "settings"), [("id", {}), ("ID", {}), ("ref", {"id_field": "ref"})])
def test_the_id_names_a_record_and_is_not_compared(field, settings):
    first, second = Deduplicator(**settings).add([{field: "a", **ADA}, {field: "b", **ADA}])
    assert (first["record_id"], second["duplicate_of"], second["fields"].keys()) == ("a", "a", ADA.keys())


def test_copies_without_ids_are_duplicates():
    deduplicator = Deduplicator()
    assert outline(deduplicator.add([ADA]) + deduplicator.add([ADA])) == [
        ("new", "#1", "e1"),
        ("duplicate", "#2", "e1"),
    ]


def test_two_sources_may_use_one_id():
    deduplicator = Deduplicator()
    deduplicator.add([{"id": 1, **ADA}], source="crm")
    deduplicator.add([{"id": 1, **BEN}, {"id": 2, **ADA}], source="shop")
    assert deduplicator.groups() == {"e1": [("crm", "1"), ("shop", "2")], "e2": [("shop", "1")]}


def test_ignored_fields_are_not_compared():
    records = [{**ADA, "meta": {"seen": word(random.Random(n))}} for n in range(2)]
    assert Deduplicator(ignore_field=["meta", "born"]).add(records)[1]["fields"].keys() == {"name", "phone", "email"}


def test_events_hold_no_values_unless_asked():
    assert "Kowalska" not in str(Deduplicator().add([ADA, ADA]))
    assert "Kowalska" in str(Deduplicator(emit_values=True).add([ADA, ADA]))


def test_a_bridge_merges_into_the_oldest_entity_and_its_deletion_splits_it():
    deduplicator = Deduplicator(weighting="paper")
    deduplicator.add([{"id": "a", **ADA}, {"id": "b1", **BEN}, {"id": "b2", **BEN}])
    merged = deduplicator.add([{"id": "bridge", **{name: [ADA[name], BEN[name]] for name in ADA}}])
    assert outline(merged) == [("duplicate", "bridge", "e1"), ("moved", "b1", "e1"), ("moved", "b2", "e1")]
    split = deduplicator.add([{"id": "bridge", "_deleted": True}])
    assert outline(split) == [("removed", "bridge", "e1"), ("moved", "a", "e3")]


def test_a_replaced_record_is_matched_afresh():
    deduplicator = Deduplicator()
    deduplicator.add([{"id": "a", **ADA}, {"id": "b", **BEN}, {"id": "c", **ADA}])
    assert outline(deduplicator.add([{"id": "c", **BEN}])) == [("duplicate", "c", "e2"), ("moved", "c", "e2")]


def test_thousands_of_copies_are_one_entity_and_survive_losing_the_first():
    deduplicator = Deduplicator()
    deduplicator.add({"id": n, **ADA} for n in range(10_000))
    deduplicator.add({"id": n, "_deleted": True} for n in range(40))
    deduplicator.add([{"id": "last", **ADA}])
    assert {entity: len(records) for entity, records in deduplicator.groups().items()} == {"e1": 9_961}


def test_a_copy_is_found_when_all_its_words_are_common():
    rng = random.Random(1)
    words = [word(rng) for _ in range(6)]
    records = [{name: f"{name}{rng.choice(words)}" for name in "abcdefg"} for _ in range(20_000)]
    deduplicator = Deduplicator(weighting="paper", threshold=1)
    deduplicator.add(records)
    assert all(event["type"] != "new" for event in deduplicator.add(records[5_000:5_300]))


def test_long_text_is_matched():
    rng = random.Random(1)
    words = [word(rng, 4) for _ in range(20_000)]
    events = Deduplicator().add({"text": " ".join(text)} for text in (words, words[50:], [word(rng, 5)] * 500))
    assert [event["type"] for event in events] == ["new", "duplicate", "new"]


def test_generated_people_are_found():
    deduplicator = Deduplicator()
    deduplicator.add(people(3000))
    groups = [{record_id.split("-")[0] for _, record_id in group} for group in deduplicator.groups().values()]
    assert max(map(len, groups)) == 1
    assert len(groups) < 1.25 * len(set().union(*groups))


@pytest.mark.parametrize(
    ("record", "reason"),
    [
        ("text", "not str"),
        ({"a": b"bytes"}, "'a' holds a bytes"),
        ({"a": "\ud800"}, "not valid Unicode"),
        ({"\ud800": "a"}, "not valid Unicode"),
        ({"a": "x" * 2**21}, "bytes of text"),
        ({"a": list(range(10_001))}, "10,000 values"),
        ({"a": 10**5000}, "too long a number"),
        ({"id": [1, 2]}, "several values"),
        ({"id": "x" * 1001}, "longer than"),
        ({"_deleted": True}, "needs an id"),
        (nested(70), "nested"),
    ],
)
def test_an_invalid_record_is_named_and_nothing_is_stored(record, reason):
    deduplicator = Deduplicator()
    with pytest.raises(InvalidRecord, match=rf"records\[1\]: .*{reason}"):
        deduplicator.add([person(random.Random(1)), record])
    assert deduplicator.groups() == {}


@pytest.mark.parametrize(
    "settings",
    [{"threshold": 0}, {"threshold": "high"}, {"word_threshold": 2}, {"reweight_every": 0}, {"weighting": "x"}],
)
def test_invalid_settings(settings):
    with pytest.raises(InvalidSetting, match=next(iter(settings))):
        Deduplicator(**settings)
