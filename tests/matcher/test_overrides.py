import random
from collections import Counter

import pytest

from matcher import Deduplicator, InvalidSetting
from tests.people import as_sets, changing_people, folded, people, person, retyped


def last_verdict(first, second, **settings):
    deduplicator = Deduplicator(**settings)
    deduplicator.add(people(150))
    return deduplicator.add([first, second])[1:], deduplicator.model


@pytest.fixture(params=["adaptive", "paper"])
def weighting(request):
    return request.param


def test_tenants_are_matched_apart_and_in_full(store, weighting):
    rng = random.Random(1)
    persons = [person(rng) for _ in range(8)]
    tenants = ["acme", "Acme", "", *(f"t{n}" for n in range(27))]  # more than fill a block
    records = [
        {"id": f"{tenant}/{who}/{copy}", "tenant": tenant, **record}
        for copy in range(2)
        for tenant in tenants
        for who, record in enumerate(persons)
    ]
    deduplicator = Deduplicator(store, scope_field="tenant", weighting=weighting)
    events = deduplicator.add(records)
    groups = {frozenset(record_id for _, record_id in group) for group in deduplicator.groups().values()}
    assert groups == {frozenset({f"{tenant}/{who}/0", f"{tenant}/{who}/1"}) for tenant in tenants for who in range(8)}
    assert not any("tenant" in event.get("fields", ()) for event in events)


def test_one_record_in_many_tenants_is_still_matched_in_its_own():
    record = person(random.Random(1))
    events = Deduplicator(scope_field="tenant").add({"tenant": n % 10, **record} for n in range(20))
    assert [event["type"] for event in events] == ["new"] * 10 + ["duplicate"] * 10


@pytest.mark.parametrize("size", [1, 500])
def test_an_entity_holds_one_record_of_a_clean_source(store, weighting, size):
    records, deduplicator, events = (
        changing_people(400),
        Deduplicator(store, clean_source=["a", "b"], weighting=weighting),
        [],
    )
    for source in ("a", "loose", "b"):
        for at in range(0, 400, size):
            events += deduplicator.add(records[at : at + size], source)
    for rescored in (False, True):
        events += deduplicator.rescore() if rescored else []
        counts = [Counter(source for source, _ in group) for group in deduplicator.groups().values()]
        assert max(count["a"] for count in counts) == max(count["b"] for count in counts) == 1
        assert max(count["loose"] for count in counts) > 1
        assert sum(count["a"] and count["b"] for count in counts) > 200
        assert folded(events) == as_sets(deduplicator.groups())


def test_a_rescoring_gives_a_clean_source_s_place_to_the_better_match():
    rng = random.Random(2)
    record, deduplicator = person(rng), Deduplicator(clean_source=["shop"])
    deduplicator.add([*people(300), {"id": "original", **record}], "crm")
    deduplicator.add([{"id": "rough", **record, "phone": ""}, {"id": "exact", **record}], "shop")
    assert [("crm", "original"), ("shop", "rough")] in deduplicator.groups().values()
    deduplicator.rescore()
    assert [("crm", "original"), ("shop", "exact")] in deduplicator.groups().values()


def test_a_pinned_kind_is_used():
    record = person(random.Random(5))
    twins = record | {"nick": "Ksawery"}, record | {"nick": "Bogumil"}
    assert last_verdict(*twins)[0][0]["type"] == "duplicate"
    assert last_verdict(*twins, field_kind={"nick": "given_name"})[0][0]["type"] == "new"
    assert last_verdict(*twins, field_kind={"town": "category"})[1].kinds["town"] == "category"


@pytest.mark.parametrize(("measure", "similarity"), [("exact", 0), ("levenshtein", 0.8889), ("positional", 1)])
def test_a_pinned_measure_is_used(measure, similarity):
    record = person(random.Random(5))
    events, _ = last_verdict(
        record | {"phone": "601234987"}, record | {"phone": "601234988"}, field_measure={"phone": measure}
    )
    assert events[0]["fields"]["phone"]["similarity"] == similarity


def test_a_weight_scales_a_field_s_evidence():
    record = person(random.Random(5))
    pair = record, record | {"phone": "601234987"}
    assert last_verdict(*pair)[0][0]["type"] == "duplicate"
    assert last_verdict(*pair, field_weight={"phone": 50})[0][0]["type"] == "new"
    events, model = last_verdict(*pair, field_weight={"phone": 0})
    assert events[0]["score"] == 1
    assert "phone" not in events[0]["fields"].keys() | model.weights.keys()


def test_rescoring_applies_other_settings_and_reports_each_move(store):
    rng, strict = random.Random(1), Deduplicator(store, weighting="paper", threshold=1)
    persons = [person(rng) for _ in range(200)]
    events = strict.add(
        {"id": f"{who}-{copy}", **retyped(rng, persons[who])} for copy in range(3) for who in range(200)
    )
    before, usual = strict.groups(), Deduplicator(store)
    with pytest.raises(InvalidSetting, match=r"built with weighting 'paper'.*rescore"):
        usual.add([persons[0]])
    moves = usual.rescore()
    assert {(event["type"], event["cause"]) for event in moves} == {("moved", "rescore")}
    assert len(usual.groups()) == store.read_state().entities < 205 < len(before)
    assert all(int(event["entity_id"][1:]) < int(event["previous_entity_id"][1:]) for event in moves)
    events += moves + usual.add({"id": f"{who}-0", "_deleted": True} for who in range(200))
    assert folded(events) == as_sets(usual.groups())


def test_a_store_keeps_its_scope_field(store):
    Deduplicator(store, scope_field="tenant").add(people(3))
    with pytest.raises(InvalidSetting, match="built with scope_field 'tenant'"):
        Deduplicator(store).add(people(4))


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"field_kind": {"a": "colour"}}, "kind of 'a' must be one of"),
        ({"field_measure": {"a": "magic"}}, "measure of 'a' must be one of"),
        ({"field_weight": {"a": -1}}, "weight of 'a' must be 0 or more"),
        ({"field_weight": {"a": 2}, "weighting": "paper"}, "needs the adaptive"),
        ({"scope_field": "org.id", "ignore_field": ["org"]}, "cannot be the id or an ignored"),
        ({"clean_source": "crm"}, "list of names"),
    ],
)
def test_invalid_overrides(settings, reason):
    with pytest.raises(InvalidSetting, match=reason):
        Deduplicator(**settings)
