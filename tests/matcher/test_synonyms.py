"""Sources that name the same fields differently."""

import random

import pytest

from matcher import Deduplicator
from tests.matcher.test_invariants import in_batches
from tests.people import as_sets, people, person, word

OTHER_NAMES = {"given": "forename", "surname": "c2", "born": "dob", "street": "c4", "town": "city", "phone": "tel"}


def translated(record):
    return {OTHER_NAMES.get(name, name): value for name, value in record.items()}


def groups_of(records, **settings):
    deduplicator = Deduplicator(**settings)
    deduplicator.add(records)
    deduplicator.rescore()
    return {frozenset(group) for group in as_sets(deduplicator.groups()).values()}


@pytest.mark.parametrize("layout", ["mixed", "one after the other", "ten schemas"])
def test_other_headers_give_the_same_entities(layout):
    records = people(3000)
    renamed = {
        "mixed": [translated(record) if row % 2 else record for row, record in enumerate(records)],
        "one after the other": records[:1500] + [translated(record) for record in records[1500:]],
        "ten schemas": [
            {name if name == "id" else f"{name}_{row % 10}": value for name, value in record.items()}
            for row, record in enumerate(records)
        ],
    }[layout]
    expected = groups_of(records)
    assert len(groups_of(renamed) & expected) >= 0.995 * len(expected)


def test_a_new_source_is_soon_compared_field_by_field():
    """Its records arrive long before the next model is due, and twins must stay apart."""
    rng, deduplicator = random.Random(3), Deduplicator()
    known = [person(rng) for _ in range(27_000)]
    deduplicator.add(known)
    deduplicator.add([translated(person(rng)) for _ in range(201)], source="shop")
    twins = [translated(each | {"given": "Wenceslas"}) for each in known[:20]]
    moved = [translated(each | {"town": "Frome"}) for each in known[20:40]]
    events = [event for event in deduplicator.add(twins + moved, source="shop") if event["type"] != "possible"]
    assert [event["type"] for event in events] == ["new"] * 20 + ["duplicate"] * 20
    assert all(event["fields"].keys() == set(OTHER_NAMES.values()) for event in events[20:])


def test_unlike_fields_and_pinned_fields_stay_apart():
    rng = random.Random(4)
    extras = {
        "home_phone": lambda: str(rng.randrange(10**8, 10**9)),
        "passport": lambda: str(rng.randrange(10**8, 10**9)),
        "c1": lambda: word(rng),
        "c2": lambda: f"{rng.random():.3f}",
        "c3": lambda: word(rng),
    }
    records = [{"name": word(rng), name: make()} for _ in range(300) for name, make in extras.items()]
    free, pinned = Deduplicator(), Deduplicator(field_weight={"c3": 2})
    for deduplicator in (free, pinned):
        deduplicator.add(records)
    assert pinned.model.kinds.keys() == {"name", *extras}
    assert free.model.kinds.keys() == {"name", *extras} - {"c3"}


@pytest.mark.parametrize("size", [1, 64])
def test_new_fields_give_the_same_events_in_any_batches(size):
    records = people(1900)
    records[1300:] = map(translated, records[1300:])
    whole = Deduplicator()
    assert whole.add(records) == in_batches(Deduplicator(), records, size)
