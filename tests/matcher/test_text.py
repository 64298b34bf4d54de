import random
import unicodedata

import pytest

from matcher.text import fold, normalise_strings


def normal(text):
    return "".join(normalise_strings([text]).strings())


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("  Łódź,\tPOLSKA ", "lodz polska"),
        ("Straße STRAẞE", "strasse strasse"),
        ("İzmir ızmır", "izmir izmir"),
        ("O’Brien-Smith", "obrien smith"),
        ("ＡＢＣ１２ ﬁn", "abc12 fin"),
        ("Σίσυφος", "σισυφοσ"),
        ("Пётр", "петр"),
        ("مُحَمَّد ٣", "محمد 3"),
        ("北京市", "北京市"),
        ("किताब", "किताब"),
        ("co\u00adop\u200b", "coop"),
        ("--- \0", ""),
    ],
)
def test_normal_forms(text, expected):
    assert normal(text) == expected


@pytest.mark.parametrize(("a", "b"), [("か", "が"), ("कि", "का"), ("한", "하")])
def test_marks_that_spell_are_kept(a, b):
    assert normal(a) != normal(b)


def test_compiled_text_equals_folding_each_character():
    rng = random.Random(1)
    codes = [*range(0x3100), *range(0xAC00, 0xAD00), *range(0xFB00, 0x10000), *range(0x1F600, 0x1F650)]
    for _ in range(500):
        text = "".join(map(chr, rng.choices(codes, k=rng.randint(1, 30))))
        assert normal(text) == " ".join("".join(map(fold, text)).split())


@pytest.mark.parametrize("text", ["Szczepański", "Nguyễn Thị", "한국어", "ガギグ", "Ångström", "Йошкар"])
def test_composed_and_decomposed_text_are_equal(text):
    assert normal(unicodedata.normalize("NFC", text)) == normal(unicodedata.normalize("NFD", text))
