import random

import pytest

from matcher.positional import field_score, word_score
from tests import oracle

ALPHABETS = ["ab", "abcdefgh", "0123456789", "абвгде", "ابتثج", "北京上海市", "𠀀𠀁𠀂a"]


@pytest.mark.parametrize(
    ("a", "b", "score"),
    [
        ("dean", "department", 0.55),
        ("tims", "smith", 0.25),
        ("john", "johns", 1),
        ("anderson", "enderson", 0.875),
        ("son", "anderson", 0),
        ("abc", "xyz", 0),
        ("", "", 0),
        ("a", "", 0),
    ],
)
def test_word_values(a, b, score):
    assert word_score(a, b) == word_score(b, a) == score


@pytest.mark.parametrize(
    ("a", "b", "score"),
    [
        ("John Johnson", "Johns Smith", 0.5),
        ("IBM", "International Business Machines", 1),
        ("IBX", "International Business Machines", 0),
        ("Smith, John", "john smith", 1),
        ("John John", "John Smith", 0.5),
        ("-", "-", 0),
    ],
)
def test_field_values(a, b, score):
    assert field_score(a, b) == field_score(b, a) == score


def test_word_threshold_decides_which_words_match():
    assert field_score("dean", "department", word_threshold=0.55) == 1
    assert field_score("dean", "department", word_threshold=0.56) == 0


def edited(rng, items, draw):
    items = list(items)
    for _ in range(rng.randint(0, 3)):
        at = rng.randrange(len(items))
        items[at : at + rng.randint(0, 2)] = [draw() for _ in range(rng.randint(0, 2))]
        items = items or [draw()]
    return items


@pytest.mark.parametrize("alphabet", ALPHABETS)
@pytest.mark.parametrize(("longest", "rounds"), [(12, 600), (700, 8)])
def test_words_agree_with_the_oracle(alphabet, longest, rounds):
    rng = random.Random(alphabet)
    for _ in range(rounds):
        a = "".join(rng.choices(alphabet, k=rng.randint(1, longest)))
        b = "".join(edited(rng, a, lambda: rng.choice(alphabet)))
        assert word_score(a, b) == pytest.approx(float(oracle.word_score(a, b))), (a, b)


@pytest.mark.parametrize("alphabet", ALPHABETS)
def test_fields_agree_with_the_oracle(alphabet):
    rng = random.Random(alphabet)

    def word():
        return "".join(rng.choices(alphabet, k=rng.randint(1, 7)))

    for _ in range(400):
        words = [word() for _ in range(rng.randint(1, 5))]
        others = edited(rng, rng.sample(words, len(words)), word)
        a, b, threshold = " ".join(words), " ".join(others), rng.choice([0.3, 0.55, 0.75, 0.9, 1])
        assert field_score(a, b, threshold) == pytest.approx(float(oracle.field_score(a, b, threshold))), (a, b)


def test_a_word_of_seventy_thousand_characters():
    word = "ab" * 35_000
    assert word_score(word, word[:-3] + "cab") == pytest.approx(1 - 1.2 / len(word))
