import random

import pytest

from matcher import Deduplicator
from matcher.model import Model
from matcher.paper.profile import FieldProfile, count_clusters
from matcher.paper.weighting import averaged_in, select_weights, table_score
from tests.people import people, word


@pytest.mark.parametrize(
    ("uniqueness", "nulls", "long_values", "points"),
    [(100, 0, 0, 100), (95, 4, 4, 100), (94, 0, 0, 90), (85, 5, 0, 75), (60, 15, 25, 35), (9, 80, 0, -30)],
)
def test_table_score(uniqueness, nulls, long_values, points):
    assert table_score(FieldProfile(uniqueness, nulls, long_values)) == points


def test_prefix_clusters_equal_comparing_every_pair():
    rng = random.Random(1)
    for _ in range(200):
        values = ["".join(rng.choices("ab", k=rng.randint(1, 6))) for _ in range(rng.randint(1, 12))]
        roots = {min((other for other in values if value.startswith(other)), key=len) for value in values}
        assert count_clusters(values) == len(roots)


@pytest.mark.parametrize(
    ("scores", "chosen"),
    [
        ([100, 100], 2),
        ([100, 90, 80, 10], 3),
        ([100] * 12, 5),
        ([40] * 12, 7),
        ([30, 0, -10, -30], 1),
    ],
)
def test_field_selection(scores, chosen):
    weights = select_weights({f"f{place:02}": score for place, score in enumerate(scores)})
    assert list(weights) == [f"f{place:02}" for place in range(chosen)]
    assert sum(weights.values()) == pytest.approx(1)


def test_new_scores_are_averaged_with_the_old():
    first = averaged_in(Model(), {"a": FieldProfile(100, 0, 0)}, 16)
    second = averaged_in(first, {"a": FieldProfile(40, 0, 0), "b": FieldProfile(30, 0, 0)}, 32)
    assert (second.number, second.scores, second.weights) == (2, {"a": 70, "b": 30}, {"a": 0.7, "b": 0.3})


def test_weights_follow_a_change_of_character_at_the_nth_record(store):
    rng, every = random.Random(1), 200
    deduplicator = Deduplicator(store, weighting="paper", reweight_every=every)
    deduplicator.add({"name": word(rng, 5), "phone": word(rng, 5), "email": "none"} for _ in range(every))
    before = deduplicator.model
    assert before.weights == {"name": 0.5, "phone": 0.5}

    def changed(count):
        return [{"name": word(rng, 5), "phone": "none", "email": word(rng, 5)} for _ in range(count)]

    deduplicator.add(changed(every - 1))
    assert deduplicator.model == before
    deduplicator.add(changed(1))
    assert deduplicator.model.number == before.number + 1
    assert deduplicator.model.scores == {"name": 100, "phone": 50, "email": 50}
    deduplicator.add(changed(every))
    assert deduplicator.model.weights.keys() == {"name", "email"}


def test_events_name_the_model_in_force_at_their_arrival():
    records = people(300)
    arrival = {record["id"]: place for place, record in enumerate(records)}
    events = Deduplicator(weighting="paper", reweight_every=100).add(records)
    scored = [event for event in events if event["type"] == "duplicate"]
    assert len(scored) > 50
    for event in scored:
        assert event["model"] == sum(arrival[event["record_id"]] >= made_at for made_at in (16, 32, 64, 100, 200))
        assert sum(field["contribution"] for field in event["fields"].values()) == pytest.approx(
            event["score"], abs=1e-3
        )
