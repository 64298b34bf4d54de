"""Words and names to draw from. Faker's lists are short, so they are stretched with blends of their entries."""

import itertools
import random
from collections.abc import Callable, Sequence
from functools import cache

from faker import Faker

Draw = Callable[[], str]
LOCALES = {"en_US": 10, "en_GB": 3, "de_DE": 2, "pl_PL": 2, "fr_FR": 1, "es_ES": 1, "ru_RU": 2, "zh_CN": 2, "ar_AA": 1}


@cache
def _made(locale: str, kind: str) -> list[str]:
    faker = Faker("en_US" if locale == "ar_AA" and kind in ("city", "street_name") else locale)
    faker.seed_instance(1)
    return list(dict.fromkeys(getattr(faker, kind)() for _ in range(2_500)))


def pool(rng: random.Random, kind: str, size: int, locale: str = "en_US") -> list[str]:
    """So many values of one of Faker's kinds, with the real ones first."""
    real = _made(locale, kind)
    values = real[:size] if "name" in kind and kind != "street_name" else rng.sample(real, min(size, len(real)))
    while len(values) < size:
        a, b = rng.choices(real, k=2)
        values.append(a[: rng.randint(1, len(a))] + b[rng.randint(1, max(len(b) - 1, 1)) :])
    return values


def zipf(rng: random.Random, values: Sequence[str], flatness: float = 5) -> Draw:
    """Draws earlier values more often."""
    weights = list(itertools.accumulate(1 / (rank + flatness) for rank in range(len(values))))
    return lambda: rng.choices(values, cum_weights=weights)[0]


def vocabulary(rng: random.Random, size: int, locale: str = "en_US") -> Draw:
    return zipf(rng, pool(rng, "word", size, locale), rng.choice([2, 5, 20]))


def any_locale(rng: random.Random) -> str:
    return rng.choices(list(LOCALES), list(LOCALES.values()))[0]


def pattern(rng: random.Random, shape: str) -> str:
    """A digit for each #, and a letter for each ?."""
    alphabets = {"#": "0123456789", "?": "ABCDEFGHJKLMNPRSTUVWXZ"}
    return "".join(rng.choice(alphabets.get(char, char)) for char in shape)


def some(rng: random.Random, *usual: float) -> float:
    """A rate near one of the usual ones."""
    return min(rng.choice(usual) * rng.uniform(0.6, 1.4), 0.98)
