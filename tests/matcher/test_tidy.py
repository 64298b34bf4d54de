import random

import numba
import numpy as np
import pytest
from rapidfuzz.distance import OSA

from matcher.adaptive.edits import MOST_CHARACTERS, PLACES, edit_distance
from matcher.kinds import hinted_kind
from matcher.text import normalise_strings
from matcher.tidy import tidy


@pytest.mark.parametrize(
    ("spellings", "tidied"),
    [
        (
            ["1971-03-09", "19710309", "3/9/1971", "09.03.1971", "9th March 1971", "Mar 9, 71", "1971-03-09T00:00:00Z"],
            "19710309",
        ),
        (["25/12/2003", "12/25/03", "25 grudnia 2003", "2003 Dec 25"], "20031225"),
        (["(570) 555-0142", "570.555.0142", "0570 555 0142"], "5705550142"),
        (["Anna.Berg@Post.example", "anna_berg@post.example"], "annaberg postexample"),
        (["Corvo WH-410/B", "corvo WH410B"], "corvo wh410b"),
        (["Kwarc Sp. z o.o.", "KWARC SPÓŁKA Z OGR. ODP.", "Kwarc Co., Ltd.", "Kwarc L.L.C."], "kwarc"),
        (["$49.00", "049"], "49"),
        (["Limited"], "limited"),
        (["Stoke-on-Trent"], "stoke on trent"),
        (["pp. 197-227"], "pp 197 227"),
        (["12:30:45"], "12 30 45"),
    ],
)
def test_spellings_of_one_value(spellings, tidied):
    assert tidy(normalise_strings(spellings), np.zeros(1, bool)).text.strings() == [tidied] * len(spellings)


@pytest.mark.parametrize(
    "value",
    [
        "N/A",
        "null",
        "Not Applicable",
        "1900-01-01",
        "1/1/1900",
        "0000-00-00",
        "000-000-0000",
        "999-99-9999",
        "none@x.example",
    ],
)
def test_a_placeholder_is_no_value(value):
    assert tidy(normalise_strings([value]), np.zeros(1, bool)).text.strings() == []


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("First Name", "given_name"),
        ("Imię", "given_name"),
        ("customer.surname", "family_name"),
        ("birth_place", "place"),
        ("e-mail address", "email"),
        ("PHONE_TYPE", "category"),
        ("company.name", "name"),
        ("updatedAt", "ignored"),
        ("colour", None),
    ],
)
def test_hints_in_field_names(name, kind):
    assert hinted_kind(name) == kind


def test_edit_distance_equals_rapidfuzz():
    distance = numba.njit(lambda chars, size, places: edit_distance(chars, 0, size, size, len(chars) - size, places))
    rng, places = random.Random(1), np.zeros(PLACES, np.int64)
    for _ in range(3_000):
        alphabet = rng.choice(["ab", "abcdef", "абв王明"])
        a, b = ("".join(rng.choices(alphabet, k=rng.choice([1, 3, 9, 63, MOST_CHARACTERS]))) for _ in range(2))
        assert distance(np.array(list(map(ord, a + b)), np.uint32), len(a), places) == OSA.distance(a, b)
