import random
from functools import cache

import numpy as np
import pytest

from matcher import Deduplicator, Settings
from matcher.insight.ranking import CURRENT, Sample, rank
from matcher.insight.rehearsal import try_pins
from matcher.measures import MEASURES
from tests.conftest import ROOT
from tests.people import people, word

TABLE_1 = {"levenshtein": 0.676, "jaro": 0.740, "jaccard": 0.694, "1gram": 0.694, "2gram": 0.465, "overlap": 0.926}


@pytest.mark.parametrize("name", TABLE_1)
def test_the_table_of_andrzejewski_et_al(name):
    similarity = MEASURES[name]("Avenida de la Reina María Cristina", "ave. de la reina M.Cristina")
    assert round(similarity, 3) == TABLE_1[name]


@pytest.mark.parametrize(("a", "b", "positional"), [("tims", "smith", 0), ("john johnson", "johns smith", 0.5)])
def test_the_false_matches_of_the_recursive_algorithm(a, b, positional):
    assert MEASURES["recursive_characters"](a, b) == 1
    assert MEASURES["positional"](a, b) == positional


def test_the_recursive_algorithm_on_words_makes_only_one_of_them():
    assert MEASURES["recursive_words"]("john johnson", "johns smith") == 1
    assert MEASURES["recursive_words"]("tims", "smith") == 0


@pytest.mark.parametrize("name", MEASURES)
def test_every_measure_keeps_the_contract(name):
    measure, rng = MEASURES[name], random.Random(name)
    values = [" ", "a", "ab", "ß", "北京", "\0", "a b", "..", *(f"{word(rng, 2)} {word(rng, 1)}" for _ in range(4))]
    for a in values:
        assert (measure(a, a), measure(a, ""), measure("", "")) == (1, 0, 0)
        for b in rng.sample(values, 5):
            assert 0 <= measure(a, b) == measure(b, a) <= 1
    assert 0 <= measure("ab " * 300_000, "ba " * 300_000) <= 1
    if name != "exact":
        assert measure("maria kowalska", "maria kowalsk") > measure("maria kowalska", "edvin tufty")


@pytest.mark.parametrize("name", MEASURES)
def test_every_measure_can_be_pinned(name):
    record = {"name": "Ingrid Sorensen", "street": "Havnegade 3", "phone": "555-0113"}
    deduplicator = Deduplicator(field_measure={"street": name})
    deduplicator.add([record | {"id": 1}, record | {"id": 2, "street": "Havngade 3"}])
    similarity = deduplicator.explain(1, 2)["fields"]["street"]["similarity"]
    assert similarity == pytest.approx(MEASURES[name]("havnegade 3", "havngade 3"), abs=1e-4)


def test_the_manual_lists_every_measure():
    page = (ROOT / "docs" / "measures.md").read_text()
    assert [name for name in MEASURES if f"`{name}`" not in page] == []


def test_the_longest_alignment_is_that_of_a_plain_search():
    @cache
    def best(a, b):
        """The fewest edits, and then the most columns, negated."""
        if not (a and b):
            return len(a + b), -len(a + b)
        steps = (best(a[1:], b), 1), (best(a, b[1:]), 1), (best(a[1:], b[1:]), a[0] != b[0])
        return min((edits + cost, columns - 1) for (edits, columns), cost in steps)

    rng = random.Random(1)
    for _ in range(300):
        a, b = ("".join(rng.choices("abc", k=rng.randint(1, 7))) for _ in range(2))
        edits, columns = best(a, b)
        assert MEASURES["levenshtein_longest"](a, b) == pytest.approx(1 + edits / columns)


def test_monge_elkan_is_the_mean_of_each_word_s_best_score():
    assert MEASURES["monge_elkan"]("anna nowak", "nowak ania") == pytest.approx((0.75 + 1) / 2)


@pytest.fixture(scope="module")
def typos_against_anagrams():
    rng = random.Random(1)
    names = [record["surname"].lower() * 2 for record in people(60) if record["surname"]][:30]
    pairs = [(name, name[:5] + name[6:]) for name in names]
    pairs += [(name, "".join(rng.sample(name, len(name)))) for name in names]
    sample = Sample(pairs, np.arange(60) < 30, np.array([rng.random() for _ in pairs]))
    return sample, {standing.measure: standing for standing in rank(sample)}


def test_a_measure_that_finds_everything_alike_does_not_win(typos_against_anagrams):
    _, standings = typos_against_anagrams
    assert standings["overlap"][1:4] == (0.5, 1, 1)
    assert standings["levenshtein"].separation == next(iter(standings.values())).separation == 1
    assert [standings[name].beats_current for name in ("levenshtein", "overlap", CURRENT)] == [True, False, False]


def test_separation_is_the_share_of_all_comparisons_that_are_won(typos_against_anagrams):
    sample, standings = typos_against_anagrams
    scores = [MEASURES["prefix"](*pair) for pair in sample.pairs], sample.current
    for name, each in zip(("prefix", CURRENT), scores, strict=True):
        won = [(true > miss) + (true == miss) / 2 for true in each[:30] for miss in each[30:]]
        assert standings[name].separation == pytest.approx(np.mean(won), abs=1e-4)


@pytest.mark.parametrize("labelled", [True, False])
def test_a_pin_that_merges_strangers_is_not_kept(labelled):
    rng = random.Random(1)
    codes = ["".join(rng.sample("abcdefghijkl", 12)) for _ in range(150)]
    truth = [*range(150), *range(50)]
    records = [{"source": "s", "values": {"name": [f"shop {codes[at]}"], "town": [f"t{at % 5}"]}} for at in truth]
    trials = try_pins(Settings(), records, truth if labelled else None, {"name": "overlap", "town": "exact"})
    assert [(trial.f1 > 0.9, trial.kept) for trial in trials] == [(False, False), (True, True)]
