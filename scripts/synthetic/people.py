"""People in households, with spouses, twins and children named after a parent."""

import random
from collections.abc import Iterator
from typing import Any

from nicknames import NickNamer

from scripts.synthetic.pools import any_locale, pattern, pool, some, zipf
from scripts.synthetic.slips import Clerk, Record, spelled_date

Person = dict[str, Any]
_NICKNAMES = NickNamer()
_DETAILS = {"born": 0.75, "address": 0.65, "city": 0.55, "phone": 0.45, "email": 0.45, "ssn": 0.25}
_EXTRAS = {"sex": 0.35, "middle": 0.25, "state": 0.3, "zip": 0.4, "occupation": 0.2}
_STREETS = {"Street": "St", "Avenue": "Ave", "Road": "Rd", "Drive": "Dr", "Lane": "Ln"}


class People:
    def __init__(self, rng: random.Random, size: int) -> None:
        self._rng, self._locale = rng, any_locale(rng)
        locale, spread = self._locale, rng.choice([0.02, 0.2, 1, 1])
        variety = rng.choice([300, 1_000, 2_000]) if size < 5_000 else 2_000
        self._given = {
            sex: zipf(rng, pool(rng, f"first_name_{sex}", variety, locale), 10) for sex in ("male", "female")
        }
        surnames = 400 if locale == "zh_CN" else variety * rng.choice([2, 8, 20])
        self._family = zipf(rng, pool(rng, "last_name", surnames, locale), rng.choice([5, 30]))
        self._street = zipf(rng, pool(rng, "last_name", int(5_000 * spread), locale), 20)
        cities = pool(rng, "city", int(rng.choice([500, 8_000]) * spread), locale)
        states = pool(rng, "state_abbr", rng.choice([3, 8, 50]))
        self._places = {city: (rng.choice(states), pattern(rng, "####"), pattern(rng, "###")) for city in cities}
        self._city, self._job = zipf(rng, cities, rng.choice([0.5, 5, 100])), zipf(rng, pool(rng, "job", 200), 2)
        self._domain = zipf(rng, pool(rng, "domain_name", rng.choice([4, 30, 2_000])), 1)
        self._zip_end, self._id_shape = (
            rng.choice(["", "#", " #??"]),
            rng.choice(["###-##-####", "#######", "??######"]),
        )

        self._columns: set[str] = set()
        richness = rng.choice([1, 1, 1.7])
        while not self._columns & {"born", "address", "phone", "email", "ssn"}:
            self._columns = {name for name, chance in (_DETAILS | _EXTRAS).items() if rng.random() < chance * richness}
        self._naming = rng.choice(["parts"] * 5 + ["whole"] * 3 + ["both", "either"] * 2)
        self._addressing, self._split_date = rng.choice(["line", "line", "parts", "whole"]), rng.random() < 0.1
        self._display, self._identifiers = (
            rng.random() < 0.5,
            rng.choice([["ssn"], ["ssn"], ["ssn", "passport", "id_card"]]),
        )
        self._date_styles = rng.sample(range(7), rng.choice([1, 1, 3]))
        self._vague_dates, self._housemates = some(rng, 0, 0, 0, 0, 0.5), some(rng, 0.004, 0.03, 0.25, 0.3, 0.6)
        self._shared_phone, self._shared_email = some(rng, 0.3, 0.9), some(rng, 0, 0, 0.15)
        self._rates = {
            "move": some(rng, 0.03, 0.08, 0.15, 0.3),
            "contact": some(rng, 0.01, 0.05, 0.15, 0.3),
            "surname": some(rng, 0, 0.02, 0.05),
            "nickname": some(rng, 0.01, 0.08, 0.2),
            "initial": some(rng, 0.005, 0.03, 0.1),
            "swap": some(rng, 0.005, 0.03, 0.1),
            "misdated": some(rng, 0, 0, 0, 0.15),
            "alias": some(rng, 0, 0, 0.08) * (self._housemates < 0.1),
            "titled": some(rng, 0, 0, 0, 0.08),
            "one name": some(rng, 0, 0, 0, 0.1),
        }
        mixups = some(rng, 0, 0, 0.02, 0.08) * (self._housemates < 0.1)
        self._clerk = Clerk(
            rng, some(rng, 0.01, 0.03, 0.06, 0.12, 0.25), some(rng, 0, 0.05, 0.05, 0.15, 0.3, 0.4), mixups
        )

    def entities(self) -> Iterator[Person]:
        rng = self._rng
        while True:
            family = [self._person(self._home(), self._family(), rng.randint(1930, 1990))]
            while rng.random() < self._housemates and len(family) < 6:
                family.append(self._relative(family))
            yield from family

    def _home(self) -> Person:
        rng, city = self._rng, self._city()
        state, district, area = self._places[city]
        return {
            "number": str(int(10 ** rng.uniform(0.3, 4))),
            "street": (self._street(), rng.choice(list(_STREETS))),
            "city": city,
            "state": state,
            "zip": district + pattern(rng, self._zip_end),
            "phone": area + pattern(rng, "#######"),
        }

    def _person(self, home: Person, family: str, year: int) -> Person:
        rng, sex = self._rng, self._rng.choice(["male", "female"])
        person = home | {"sex": sex, "given": self._given[sex](), "middle": self._given[sex](), "family": family}
        born = (year, 1, 1) if rng.random() < self._vague_dates else (year, rng.randint(1, 12), rng.randint(1, 28))
        person |= {"born": born, "ssn": pattern(rng, self._id_shape), "occupation": self._job(), "suffix": ""}
        return person | {"email": self._email(person)}

    def _relative(self, family: list[Person]) -> Person:
        rng, kin = self._rng, self._rng.choice(family)
        tie = rng.choices(["spouse", "child", "twin", "namesake", "lodger"], [8, 6, 3, 2, 1])[0]
        years = rng.randint(-5, 5) if tie == "spouse" else rng.randint(20, 36)
        person = self._person(kin, self._family() if tie == "lodger" else kin["family"], kin["born"][0] + years)
        while any(person["given"] == other["given"] for other in family):
            person["given"] = self._given[person["sex"]]()
        if tie == "twin":
            person["born"] = kin["born"]
        marked = self._naming == "whole" and rng.random() < 0.5
        if tie == "namesake" and len(family) == 1 and (marked or self._columns & {"born", "ssn"}):
            person |= {"given": kin["given"], "sex": kin["sex"], "suffix": " Jr" * marked}
            kin["suffix"] = " Sr" * marked
        person["email"] = kin["email"] if rng.random() < self._shared_email else self._email(person)
        if rng.random() > self._shared_phone:
            person["phone"] = kin["phone"][:3] + pattern(rng, "#######")
        return person

    def _email(self, person: Person) -> str:
        given, family = person["given"].lower(), person["family"].lower()
        box = self._rng.choice([f"{given}.{family}", given[0] + family, given + family[0], given])
        return f"{box}{pattern(self._rng, self._rng.choice(['', '##', '####']))}@{self._domain()}".replace(" ", "")

    def records(self, person: Person, count: int) -> Iterator[Record]:
        rng = self._rng
        for copy in range(count):
            happens = {change for change, rate in self._rates.items() if copy and rng.random() < rate}
            lasting = dict(person)
            if "move" in happens:
                lasting |= self._home() | ({"phone": person["phone"]} if rng.random() < 0.5 else {})
            if "contact" in happens:
                lasting |= rng.choice([{"email": self._email(person)}, {"phone": pattern(rng, "##########")}])
            if "surname" in happens:
                lasting["family"] = self._family()
            person, now = lasting if count < 5 else person, dict(lasting)
            if "nickname" in happens:
                now["given"] = rng.choice(sorted(_NICKNAMES.nicknames_of(now["given"])) or [now["given"][:4]]).title()
            if "initial" in happens:
                now["given"] = now["given"][0]
            if "alias" in happens:
                now["given"] = rng.choice([now["middle"], self._given[now["sex"]]()])
            if "titled" in happens:
                now["given"] = rng.choice(["Mr", "Dr", f"Mr {now['given']}", f"Prof. {now['given']}"])
            if "one name" in happens:
                now["given"], now["family"] = rng.choice([now["given"], now["family"]]), ""
            if "swap" in happens:
                now["given"], now["family"] = now["family"], now["given"]
            if "misdated" in happens:
                now["born"] = now["born"][0] + rng.choice([-1, 0, 1, 10]), rng.randint(1, 12), now["born"][2]
            entered = self._clerk.enter(self._spelled(now), not copy, "name first_name last_name")
            if self._naming == "both":
                entered["full_name"] = f"{entered['first_name']} {entered['last_name']}"
                if self._display:
                    entered["display_name"] = f"{entered['first_name']} {now['middle']} {entered['last_name']}"
            yield entered

    def _spelled(self, person: Person) -> Record:
        rng, columns, phone = self._rng, self._columns, person["phone"]
        record = {
            name: person[name]
            for name in ("city", "state", "zip", "email", "ssn", "sex", "occupation")
            if name in columns
        }
        middle = (
            rng.choice(["", person["middle"][0], person["middle"][0], person["middle"]]) if "middle" in columns else ""
        )
        if self._naming == "whole" or (self._naming == "either" and rng.random() < 0.3):
            spaced = f"{person['given']} {middle} {person['family']}{person['suffix']}"
            record["name"] = person["family"] + person["given"] if self._locale == "zh_CN" else spaced
        else:
            record |= {"first_name": person["given"], "last_name": person["family"]}
            record |= {"middle_name": middle} if "middle" in columns else {}
        if "ssn" in columns:
            which = rng.randrange(len(self._identifiers))
            record[self._identifiers[which]] = record.pop("ssn")[:: -1 if which else 1] + "7" * which
        if "born" in columns and self._split_date:
            record |= dict(zip(("y", "m", "d"), map(str, person["born"]), strict=True))
        elif "born" in columns:
            record["birth_date"] = spelled_date(person["born"], rng.choice(self._date_styles))
        if "phone" in columns:
            record["phone"] = rng.choice(
                [phone, f"({phone[:3]}) {phone[3:6]}-{phone[6:]}", f"+1 {phone[:3]} {phone[3:]}"]
            )
        if "address" in columns:
            street, way = person["street"]
            street = f"{street} {rng.choice([way, way, _STREETS[way]])}"
            if self._addressing == "parts":
                record |= {"house": person["number"], "street": street if self._zip_end else person["street"][0]}
            else:
                rest = f", {person['city']} {person['zip']}" if self._addressing == "whole" else ""
                record["address"] = f"{person['number']} {street}{rest}"
        return record
