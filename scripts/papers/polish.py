"""Surnames, streets and institutions, with the errors that Andrzejewski et al. found in Polish customer data."""

import random
from collections.abc import Callable

from faker import Faker

_PLAIN = str.maketrans("ĄĆĘŁŃÓŚŹŻ", "ACELNOSZZ")
_STREET_TITLES = ["GENERAŁA", "KSIĘDZA", "ŚWIĘTEGO", "MARSZAŁKA", "PROFESORA", "ALEJA", "PLAC", "OSIEDLE"]
_BODIES = ["PRZEDSIĘBIORSTWO", "ZAKŁAD", "BIURO", "CENTRUM", "TOWARZYSTWO", "GOSPODARSTWO", "FIRMA"]
_TRADES = ["HANDLOWE", "USŁUGOWE", "PRODUKCYJNE", "BUDOWLANE", "TRANSPORTOWE", "ROLNE", "WIELOBRANŻOWE", "PROJEKTOWE"]
_LIMITED = "SP. Z O. O."
_OTHER_LIMITED = ["SPÓŁKA Z O. O.", "SP. Z O.O.", "SP Z OO", "SPÓŁKA Z OGR. ODPOW.", "SPOLKA Z OGRANICZONA ODP."]


class Polish:
    def __init__(self, seed: int) -> None:
        self._rng, self._faker = random.Random(seed), Faker("pl_PL")
        self._faker.seed_instance(seed)

    def surname(self) -> str:
        while not 7 <= len(name := self._faker.last_name()) <= 14:
            pass
        return name.upper()

    def double_surname(self) -> str:
        return f"{self.surname()}-{self.surname()}"

    def any_surname(self) -> str:
        return self.double_surname() if self._rng.random() < 0.02 else self.surname()

    def street(self) -> str:
        rng = self._rng
        patron = (
            f"{self._faker.first_name_male()} {self.surname()}" if rng.random() < 0.6 else self._faker.street_name()
        )
        return " ".join([*rng.sample(_STREET_TITLES, rng.random() < 0.5), patron.upper()])

    def institution(self) -> str:
        rng = self._rng
        start = [rng.choice(_BODIES), *rng.sample(_TRADES, rng.randint(0, 2))] if rng.random() < 0.8 else []
        end = [_LIMITED] if rng.random() < 0.6 else ["W", self._faker.city().upper()]
        return " ".join([*start, self.surname(), *end])

    def with_errors(self, value: str) -> str:
        """One or two of those that can befall it."""
        errors: list[Callable[[str], str]] = [self._omitted, self._transposed, lambda text: text.translate(_PLAIN)]
        if " " in value:
            errors += [self._reordered, self._abbreviated]
        if value.endswith(_LIMITED):
            errors.append(lambda text: text.replace(_LIMITED, self._rng.choice(_OTHER_LIMITED)))
        damaged = value
        while damaged == value:
            for error in self._rng.sample(errors, self._rng.choice([1, 2])):
                damaged = error(damaged)
        return damaged

    def _omitted(self, text: str) -> str:
        at = self._rng.randrange(len(text))
        return text[:at] + text[at + 1 :]

    def _transposed(self, text: str) -> str:
        at = self._rng.randrange(len(text) - 1)
        return text[:at] + text[at + 1] + text[at] + text[at + 2 :]

    def _reordered(self, text: str) -> str:
        words = text.split()
        at = self._rng.randrange(max(len(words) - 1, 1))
        words[at : at + 2] = words[at : at + 2][::-1]
        return " ".join(words)

    def _abbreviated(self, text: str) -> str:
        word = self._rng.choice([word for word in text.split() if len(word) > 5] or [text])
        return text.replace(word, f"{word[: self._rng.randint(1, 5)]}.", 1)
