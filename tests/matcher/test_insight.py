"""Explanations, searches and profiles, against what the engine does."""

import math
import random
from collections import Counter

import orjson
import pytest

from matcher import Deduplicator, InvalidRecord
from matcher.memory_store import MemoryStore
from matcher.positional import field_score, word_score
from matcher.tracing import align_characters, match_values
from tests.matcher import test_judgement as judgement
from tests.people import changing_people, people, person, word

SETTINGS = [
    {},
    {"weighting": "paper"},
    {"field_weight": {"phone": 2.5, "town": 0.5}, "field_measure": {"street": "jaro"}},
]


def parts(why):
    return [field["contribution"] for field in why["fields"].values()]


@pytest.mark.parametrize("settings", SETTINGS, ids=str)
@pytest.mark.parametrize("size", [12, 300, 3_000])
def test_contributions_add_up_to_the_decision(settings, size):
    rng, deduplicator = random.Random(size), Deduplicator(**settings)
    events = deduplicator.add(changing_people(size, seed=size))
    stored = [record_id for members in deduplicator.groups().values() for _, record_id in members]
    pairs = [(event["record_id"], event["duplicate_of"]) for event in events if "score" in event]
    pairs = [pair for pair in pairs[-150:] if {*pair} <= {*stored}] + [rng.sample(stored, 2) for _ in range(50)]
    added_up = 0
    for a, b in pairs:
        why = deduplicator.explain(a, b)
        assert why == deduplicator.explain(b, a) == orjson.loads(orjson.dumps(why))
        others = why["other_contributions"]
        assert sum(parts(why)) + sum(others.values()) == pytest.approx(why["total"], abs=1e-3)
        if why["overruled"]:
            assert why["score"] == (why["overruled"] == "copy")
            continue
        as_score = float if why["scale"] == "score" else lambda log_odds: 1 / (1 + math.exp(-log_odds))
        assert as_score(why["total"]) == pytest.approx(why["score"], abs=2e-4)
        assert as_score(why["total"] - others.get("rivals", 0)) == pytest.approx(why["own_score"], abs=2e-4)
        added_up += 1
    assert added_up > min(size, 300) / 12


@pytest.mark.parametrize("settings", SETTINGS, ids=str)
def test_a_search_before_and_an_explanation_after_give_the_event_s_figures(store, settings):
    deduplicator, records, matched = Deduplicator(store, **settings), people(1_250), 0
    deduplicator.add(records[:1_150])
    for record in records[1_150:]:
        before, found = store.read_state(), deduplicator.search(record)
        assert store.read_state() == before
        assert [match["score"] for match in found] == sorted((match["score"] for match in found), reverse=True)
        for event in deduplicator.add([record]):
            if "score" in event:
                (match,) = (match for match in found if match["record_id"] == event["duplicate_of"])
                why = deduplicator.explain(record["id"], event["duplicate_of"])
                assert match["score"] == why["score"] == event["score"]
                assert match["fields"] == event["fields"]
                assert (why["blocking"], why["same_entity"]) == ("candidate", event["type"] == "duplicate")
                for name, figures in event["fields"].items():
                    assert figures.items() <= why["fields"][name].items()
                matched += 1
    assert matched > 30


def test_a_search_takes_any_record(store):
    deduplicator = Deduplicator(store, version_field="v", scope_field="tenant")
    assert deduplicator.search({"name": "Ann"}) == []
    deduplicator.add([{"id": 1, "v": 1, "tenant": "a", "name": "Ingrid Sørensen"}])
    (match,) = deduplicator.search({"tenant": "a", "name": "Ingrid Sorensen", "never": {"seen": "before"}})
    assert (match["source"], match["record_id"], match["values"]["name"]) == ("records", "1", ["Ingrid Sørensen"])
    assert deduplicator.search({"tenant": "b", "name": "Ingrid Sørensen"}) == deduplicator.search({}) == []
    assert "never.seen" not in store.read_names(0)
    with pytest.raises(InvalidRecord, match="not list"):
        deduplicator.search([{"name": "Ann"}])


def explained(case, **settings):
    make, pair = case
    deduplicator = Deduplicator(**settings)
    deduplicator.add([*judgement.crowd(make, 40), pair[0] | {"id": "a"}, pair[1] | {"id": "b"}])
    return deduplicator.explain("a", "b")


@pytest.mark.parametrize(
    ("case", "reason"),
    [
        ("twins", "given_names_differ"),
        ("parent and child of one name", "born_far_apart"),
        ("senior and junior", "generations_differ"),
        ("model numbers", "model_numbers_differ"),
        ("an office phone", "below_threshold"),
        ("blanks", "no_shared_key"),
    ],
)
def test_the_reason_for_keeping_two_records_apart(case, reason):
    why = explained(judgement.APART[case])
    assert (why["same_entity"], why["reason"], why["later"]["record_id"]) == (False, reason, "b")


@pytest.mark.parametrize(
    ("case", "field", "expected"),
    [
        ("a nickname", "first_name", {"later": "peggy", "earlier": "margaret", "match": "nickname"}),
        ("an initial", "first_name", {"later": "m", "earlier": "margaret", "match": "initial"}),
        ("swapped names", "first_name", {"later": "holloway", "match": "equal", "other_field": "last_name"}),
        ("Cyrillic typos", "last_name", {"later": "кузнецв", "earlier": "кузнецов", "match": "typo"}),
        ("a dialling code", "phone", {"later": "15705550142", "earlier": "5705550142", "match": "part"}),
    ],
)
def test_words_show_how_they_matched(case, field, expected):
    why = explained(judgement.TOGETHER[case])
    assert why["reason"] == "matched"
    assert expected.items() <= why["fields"][field]["words"][0].items()


def test_the_user_s_rules_and_decisions_are_reasons():
    deduplicator, record = Deduplicator(scope_field="tenant", clean_source=["shop"]), person(random.Random(0))
    deduplicator.add(people(20))
    deduplicator.add([record | {"id": 1}, record | {"id": 2}, record | {"id": 3, "tenant": "x"}, {"id": 4, "a": "b"}])
    deduplicator.add([record | {"id": 5}, record | {"id": 6}], "shop")
    assert deduplicator.explain(1, 2)["overruled"] == "copy"
    deduplicator.unlink(1, 2)
    deduplicator.link(1, 4)
    reasons = [deduplicator.explain(*pair)["reason"] for pair in ((1, 2), (1, 3), (1, 4), (5, 6))]
    assert reasons == ["unlinked", "other_scope", "linked", "clean_source"]
    deduplicator.add([{"id": 7, "c": "d"}])
    deduplicator.link(4, 7)
    why = deduplicator.explain(1, 7)
    assert (why["reason"], [record["record_id"] for record in why["through"]]) == ("joined_through_others", ["4"])
    for pair, message in (((1, 1), "two different"), ((1, 99), "no record '99'")):
        with pytest.raises(InvalidRecord, match=message):
            deduplicator.explain(*pair)


def test_records_that_were_never_compared_say_why():
    rng, deduplicator = random.Random(1), Deduplicator()
    deduplicator.add({"id": number, "name": word(rng, 5), "town": "Ely"} for number in range(60))
    whys = [deduplicator.explain(59, number) for number in range(59)]
    assert Counter(why["blocking"] for why in whys).keys() == {"candidate", "outranked", "common_keys"}
    assert all(why["reason"] == why["blocking"] for why in whys if why["blocking"] != "candidate")


def test_a_trace_adds_up_to_the_positional_score():
    rng = random.Random(1)
    for _ in range(2_000):
        a, b = ("".join(rng.choices("abcde", k=rng.randint(1, 9))) for _ in range(2))
        search = align_characters(a, b)
        found = [step for step in search["characters"] if step["position"] is not None]
        assert all(search["within"][step["position"]] == step["character"] for step in found)
        points = sum(1 - step["gap_penalty"] - step["disorder_penalty"] for step in found)
        assert max(points, 0) / len(search["sought"]) == pytest.approx(word_score(a, b))
        assert search["score"] == round(word_score(a, b), 4)


def test_traced_words_add_up_to_the_field_score():
    rng = random.Random(1)
    for _ in range(1_000):
        a, b = ([word(rng, 1) for _ in range(rng.randint(2, 5))] for _ in range(2))
        matches = match_values([" ".join(a)], [" ".join(b)], 0.5)
        assert sorted(match.left for match in matches if match.left) == sorted(a)
        matched = sum(match.way is not None for match in matches)
        assert matched / min(len(a), len(b)) == field_score(" ".join(a), " ".join(b), 0.5)
    acronym = match_values(["big blue machines"], ["bbm"], 0.75)
    assert [match[:3] for match in acronym] == [(part, "bbm", "acronym") for part in ("big", "blue", "machines")]


def test_a_profile_counts_what_the_records_hold(store):
    rng, deduplicator = random.Random(1), Deduplicator(store, field_measure={"town": "exact"}, reweight_every=100)
    assert deduplicator.profile()["fields"] == {}
    born = ["", "n/a", "1911-11-11", *[None] * 7]
    records = [person(rng) | {"id": row, "shop": "main"} for row in range(410)]
    deduplicator.add(
        record | ({} if born[row % 10] is None else {"born": born[row % 10]}) for row, record in enumerate(records)
    )
    deduplicator.delete(range(400, 410))
    profile = deduplicator.profile()
    fields = profile["fields"]
    assert (profile["records"], profile["sampled"]) == (400, 400)
    assert [fields["born"][key] for key in ("kind", "nulls", "placeholders", "longest")] == ["birth_date", 0.1, 0.2, 10]
    assert fields["born"]["commonest_placeholders"] == ["n/a", "1911-11-11"]
    assert [fields[name]["uniqueness"] for name in ("phone", "town")] == [1, 5 / 400]
    assert [fields[name]["measure"] for name in ("phone", "town", "shop")] == ["adaptive", "exact", None]
    weights = {name: field["weight"] for name, field in fields.items() if field["weight"]}
    assert weights == deduplicator.model.weights == profile["models"][-1]["weights"]
    assert [model["model"] for model in profile["models"]] == list(range(1, deduplicator.model.number + 1))


def test_only_the_latest_models_are_kept():
    deduplicator = Deduplicator(MemoryStore(), weighting="paper", reweight_every=1)
    deduplicator.add(people(130))
    assert [model["made_at"] for model in deduplicator.profile()["models"]] == list(range(31, 131))
