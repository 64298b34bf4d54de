"""Labelled customers by the million: households, moves, nicknames, typos, blanks and placeholders."""

import csv
import random
from collections.abc import Iterable, Iterator
from datetime import date
from itertools import islice
from pathlib import Path

from nicknames import NickNamer

from scripts.synthetic.pools import pool, zipf
from scripts.synthetic.slips import Record, typo

_FIRST_BIRTH, _LAST_BIRTH = date(1935, 1, 1).toordinal(), date(2008, 12, 31).toordinal()
_STREET_TYPES = [("Street", "St"), ("Road", "Rd"), ("Avenue", "Ave"), ("Way", "Way"), ("Place", "Pl")]
PLACEHOLDERS = {"birth_date": "1901-01-01", "phone": "999-999-9999", "email": "noemail@example.com"}


class Customers:
    """A record has 10 fields, or 20 if `wide`."""

    def __init__(self, seed: int, wide: bool = False) -> None:
        self._rng, self._wide = (rng := random.Random(seed)), wide
        self._given = {
            sex: zipf(rng, pool(rng, f"first_name_{kind}", 3_000), 15) for sex, kind in (("F", "female"), ("M", "male"))
        }
        self._family = zipf(rng, pool(rng, "last_name", 80_000), 30)
        self._word, self._job = zipf(rng, pool(rng, "last_name", 9_000), 50), zipf(rng, pool(rng, "job", 500))
        states, cities = pool(rng, "state_abbr", 50), zipf(rng, pool(rng, "city", 12_000), 20)
        self._places = [(cities(), f"{code:05}") for code in rng.sample(range(1_000, 100_000), 30_000)]
        self._state = {city: rng.choice(states) for city, _ in self._places}
        self._nicknames = {name.title(): sorted(shorts) for name, shorts in NickNamer().nickname_lookup.items()}

    def shuffled(self, count: int) -> tuple[list[str], list[str], list[int]]:
        """The field names, so many rows in no order, and each row's person. A row's cells are joined by tabs."""
        records = self._labelled()
        names = list(next(records)[0])
        rows = [("\t".join(record.values()), person) for record, person in islice(records, count)]
        self._rng.shuffle(rows)
        return names, [row for row, _ in rows], [person for _, person in rows]

    def _labelled(self) -> Iterator[tuple[Record, int]]:
        for label, person in enumerate(self._people()):
            yield self._entered(person), label
            while self._rng.random() < 0.3:
                person = self._later(person)
                yield self._entered(person), label

    def _people(self) -> Iterator[Record]:
        rng = self._rng
        while True:
            family, home, landline = self._family(), self._home(), self._phone()
            for _ in range(rng.choice([1, 1, 1, 2, 2, 3])):
                sex = rng.choice("FM")
                given, born = self._given[sex](), date.fromordinal(rng.randint(_FIRST_BIRTH, _LAST_BIRTH))
                person = {"first_name": given, "last_name": family, "sex": sex, "birth_date": str(born), **home}
                person |= {"phone": landline if rng.random() < 0.3 else self._phone(), "email": self._email(person)}
                yield person | self._more() if self._wide else person

    def _home(self) -> Record:
        rng = self._rng
        city, code = rng.choice(self._places)
        street = f"{int(10 ** rng.uniform(0.3, 4))} {self._word()} {rng.choice(_STREET_TYPES)[0]}"
        return {"street": street, "city": city, "state": self._state[city], "zip": code}

    def _phone(self) -> str:
        return str(self._rng.randrange(2 * 10**9, 10**10))

    def _email(self, person: Record) -> str:
        rng, given = self._rng, person["first_name"]
        mailbox = f"{rng.choice([given + '.', given, given[0]])}{person['last_name']}{rng.randrange(200)}"
        return f"{mailbox}@{rng.choice(['mail', 'post', 'inbox', 'web'])}.example".lower().replace(" ", "")

    def _more(self) -> Record:
        rng = self._rng
        return {
            "middle_name": self._given[rng.choice("FM")](),
            "employer": f"{self._word()} {rng.choice(['Ltd', 'Inc', 'Group', 'and Sons'])}",
            "occupation": self._job(),
            "work_phone": self._phone(),
            "birth_place": rng.choice(self._places)[0],
            "card": f"C{rng.randrange(10**8):08}",
            "joined": str(date.fromordinal(_LAST_BIRTH + rng.randrange(6_000))),
            "tier": rng.choice(["basic", "basic", "silver", "gold"]),
            "language": rng.choice(["en", "en", "en", "es", "fr"]),
            "children": str(rng.choice([0, 0, 1, 2, 3])),
        }

    def _later(self, person: Record) -> Record:
        rng, person = self._rng, dict(person)
        if rng.random() < 0.2:
            person |= self._home()
        if rng.random() < 0.03:
            person["last_name"] = self._family()
        if rng.random() < 0.2:
            person["phone"] = self._phone()
        if rng.random() < 0.2:
            person["email"] = self._email(person)
        return person

    def _entered(self, person: Record) -> Record:
        rng, record, phone = self._rng, dict(person), person["phone"]
        if rng.random() < 0.15 and (shorts := self._nicknames.get(record["first_name"])):
            record["first_name"] = rng.choice(shorts).title()
        if rng.random() < 0.5:
            record["phone"] = f"{phone[:3]}-{phone[3:6]}-{phone[6:]}"
        if rng.random() < 0.5:
            start, _, kind = record["street"].rpartition(" ")
            record["street"] = f"{start} {dict(_STREET_TYPES)[kind]}"
        for name, value in record.items():
            roll = rng.random()
            if roll < 0.04 and name not in ("sex", "state"):
                record[name] = typo(rng, value)
            elif roll > (0.8 if name in PLACEHOLDERS else 0.97):
                record[name] = PLACEHOLDERS.get(name, "") if roll > 0.97 else ""
        return {name: value.upper() for name, value in record.items()} if rng.random() < 0.1 else record


def as_record(names: Iterable[str], row: str) -> Record:
    return dict(zip(names, row.split("\t"), strict=True))


def write_csv(path: Path, names: Iterable[str], rows: Iterable[str], first_id: int = 0) -> Path:
    """A row's id is its place."""
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["id", *names])
        writer.writerows((number, *row.split("\t")) for number, row in enumerate(rows, first_id))
    return path
