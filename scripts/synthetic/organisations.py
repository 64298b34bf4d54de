"""Businesses at an address, and organisations as other documents mention them."""

import random
from collections.abc import Iterator
from typing import Any

from scripts.synthetic.pools import any_locale, pattern, pool, some, vocabulary, zipf
from scripts.synthetic.slips import Clerk, Record, shortened, thinned

Thing = dict[str, Any]
_FORMS = ["Inc", "Ltd", "Limited", "LLC", "GmbH", "S.A.", "Sp. z o.o.", "& Sons", "Group", "Holdings", "S.C.", ""]
_DETAILS = {"city": 0.4, "people": 0.75, "topics": 0.75, "position": 0.4, "country": 0.4}


class Businesses:
    """Neighbours share an address and often a phone. A chain's branches share a name, and are different entities."""

    def __init__(self, rng: random.Random, size: int) -> None:
        self._rng, locale = rng, any_locale(rng)
        self._stem = zipf(rng, pool(rng, "last_name", max(5_000, 2 * size), locale), 200)
        self._word, self._trade = vocabulary(rng, 3_000, locale), vocabulary(rng, rng.choice([15, 80]), locale)
        self._street = zipf(rng, pool(rng, "street_name", rng.choice([60, 2_000]), locale))
        self._city = zipf(rng, pool(rng, "city", rng.choice([5, 50, 1_000]), locale), 2)
        chances = {"address": 0.85, "city": 0.7, "phone": 0.6, "type": 0.4, "website": 0.2, "vat": 0.15, "zip": 0.3}
        self._columns = [name for name, chance in chances.items() if rng.random() < chance]
        self._header, self._legal = rng.choice(["name", "company"]), rng.random() < 0.6
        self._neighbours = some(rng, 0.02, 0.1, 0.3)
        self._chains = some(rng, 0, 0.03, 0.15) * ("address" in self._columns)
        self._loose, self._moves = some(rng, 0.05, 0.2, 0.4), some(rng, 0, 0.05, 0.1)
        self._clerk = Clerk(rng, some(rng, 0.01, 0.05, 0.15), some(rng, 0, 0.05, 0.2))

    def _site(self) -> Thing:
        address = f"{int(10 ** self._rng.uniform(0.3, 4))} {self._street()}"
        numbers = {"phone": pattern(self._rng, "2##-###-####"), "zip": pattern(self._rng, "1####")}
        return {"address": address, "city": self._city(), **numbers}

    def entities(self) -> Iterator[Thing]:
        rng, last = self._rng, None
        while True:
            trade, stem = (
                self._trade(),
                " ".join(rng.choice([self._stem, self._word])() for _ in range(rng.randint(1, 2))),
            )
            name = f"{stem} {trade}" if rng.random() < 0.7 else f"{self._stem()} {stem}"
            business = self._site() | {"name": name, "type": trade, "form": rng.choice(_FORMS) * self._legal}
            business |= {"website": f"www.{stem.replace(' ', '')}.example", "vat": pattern(rng, "##########")}
            if last and rng.random() < self._neighbours:
                business |= {key: last[key] for key in ("address", "city", "zip", "phone")[: rng.choice([3, 4, 4])]}
            elif last and rng.random() < self._chains:
                business |= {key: last[key] for key in ("name", "type", "form", "website")}
            yield (last := business)

    def records(self, business: Thing, count: int) -> Iterator[Record]:
        rng = self._rng
        for copy in range(count):
            now = dict(business)
            variants = {
                "name": [
                    thinned(rng, now["name"], 0.25),
                    shortened(rng, now["name"], 0.6),
                    f"{now['name']} {self._trade()}",
                ],
                "form": [rng.choice(_FORMS) * self._legal, ""],
                "address": [shortened(rng, now["address"], 0.7), f"{now['address']} {self._word()} {self._street()}"],
                "type": [self._trade(), f"{now['type']} {self._trade()}"],
                "city": [f"{now['city']} City", self._city()],
            }
            now |= {key: rng.choice(values) for key, values in variants.items() if rng.random() < self._loose}
            if copy and rng.random() < self._moves:
                site = self._site()
                now |= rng.choice([{"phone": site["phone"]}, {"address": site["address"], "zip": site["zip"]}])
            record = {self._header: f"{now['name']} {now['form']}"} | {key: now[key] for key in self._columns}
            yield self._clerk.enter(record, not copy, self._header)


class Mentions:
    """The name alone makes the entity. Units, places, people and topics come with it, and vary."""

    def __init__(self, rng: random.Random, size: int) -> None:
        self._rng = rng
        self._stem = zipf(rng, pool(rng, "last_name", max(8_000, size)), 1_000)
        self._generic, self._topic = vocabulary(rng, rng.choice([10, 40])), vocabulary(rng, 60)
        self._sort = zipf(
            rng, ["University", "Institute", "Research", "Systems", "Laboratories", "Hospital", "Bank"], 1
        )
        cities = pool(rng, "city", rng.choice([30, 300]))
        country = zipf(rng, pool(rng, "country", 25), 0.5)
        self._city, self._countries = zipf(rng, cities, 8), {city: country() for city in cities}
        self._names = pool(rng, "first_name", 600), pool(rng, "last_name", 5_000)
        self._code = zipf(rng, [pattern(rng, "?##?") for _ in range(200)])
        self._layout = rng.choices(["line", "name", "columns"], [3, 1, 6])[0]
        self._most_people, self._most_topics = rng.choice([4, 25, 150]), rng.choice([3, 8, 60])
        self._columns = [name for name, chance in _DETAILS.items() if rng.random() < chance]
        self._header = rng.choice(["name", "name", "company", "applicant"])
        self._teamwork, self._breadth = some(rng, 0.1, 0.4, 0.9), rng.choice([0, 0.3, 1])
        self._units, self._loose = some(rng, 0.1, 0.4, 0.6), some(rng, 0.03, 0.1, 0.3, 0.5)
        self._elsewhere, self._sorted = some(rng, 0.02, 0.2, 0.5), rng.random() < 0.2
        self._clerk = Clerk(rng, some(rng, 0.02, 0.08, 0.2), some(rng, 0.05, 0.3) * (self._layout == "columns"))

    def entities(self) -> Iterator[Thing]:
        rng, taken = self._rng, set()
        while True:
            city, stem, sort = self._city(), self._stem(), self._sort()
            name = rng.choice(
                [
                    f"{sort} of {city}",
                    f"{stem} {sort}",
                    f"{stem} {self._generic()} {sort}",
                    f"{stem} {self._stem()}",
                    f"{city} {self._generic()} {sort}",
                    stem,
                ]
            )
            if name not in taken:
                taken.add(name)
                topics = [self._code() for _ in range(rng.randint(2, 12))]
                yield {"name": name, "stem": stem, "city": city, "topics": topics}

    def records(self, body: Thing, count: int) -> Iterator[Record]:
        rng = self._rng
        topics = body["topics"] + [self._code() for _ in range(int(self._breadth * count))]
        teams: list[tuple[list[str], list[str]]] = []
        spellings = [body["name"]]
        for copy in range(count):
            name = rng.choice(spellings)
            if rng.random() < self._loose:
                name = body["name"]
                initials = "".join(word[0] for word in name.split()) if name.count(" ") > 1 else name
                others = [f"{name} {self._generic()}", f"{name} {rng.choice(_FORMS)}", f"{self._generic()} {name}"]
                renamed = " ".join(word if word == body["stem"] else self._generic() for word in name.split())
                others += [renamed] * (body["stem"] in name)
                spellings.append(name := rng.choice([shortened(rng, name, 0.5), initials, *others]))
            name = " ".join(sorted(name.split())) if self._sorted else name
            city = self._city() if rng.random() < self._elsewhere else body["city"]
            record = {self._header: name}
            if self._layout == "line":
                unit = f"{rng.choice(['Department of', 'Dept. of', 'School of'])} {self._topic()} {self._topic()}"
                street = f"{rng.randint(1, 900)} {self._stem()} Road"
                parts = [(unit, self._units), (name, 1), (street, 0.1), (city, 0.6), (self._countries[city], 0.5)]
                record = {"affiliation": ", ".join(part for part, chance in parts if rng.random() < chance)}
            elif self._layout == "columns":
                if not teams or rng.random() > self._teamwork:
                    staff = [
                        " ".join(map(rng.choice, self._names)) for _ in range(int(self._most_people ** rng.random()))
                    ]
                    teams.insert(0, (staff, rng.choices(topics, k=round(self._most_topics ** rng.random()))))
                    staff, subjects = teams[0]
                else:
                    staff, subjects = rng.choice(teams)
                details = {
                    "city": city,
                    "country": self._countries[city],
                    "position": f"{40 + len(city)}.{sum(map(ord, city))}",
                    "people": "; ".join(rng.sample(staff, rng.randint(1, len(staff)))),
                    "topics": "; ".join(dict.fromkeys(rng.choices(subjects, k=len(subjects)))),
                }
                record |= {column: details[column] for column in self._columns}
            entered = self._clerk.enter(record, not copy, self._header)
            if "position" in entered:
                entered |= {"latitude": (position := entered.pop("position")), "longitude": position[::-1]}
            yield entered
