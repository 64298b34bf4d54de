"""Products, publications, recordings, texts, and rows of no meaning. Each comes with near relatives that are not it."""

import random
from collections.abc import Iterator
from typing import Any

from scripts.synthetic.pools import any_locale, pattern, pool, some, vocabulary, zipf
from scripts.synthetic.slips import Clerk, Record, shortened, thinned

Thing = dict[str, Any]
_COLOURS = ["Black", "White", "Silver", "Red", "Blue", "Green"]


class Products:
    def __init__(self, rng: random.Random, size: int) -> None:
        self._rng, self._word = rng, vocabulary(rng, rng.choice([400, 3_000]))
        self._brand = zipf(rng, pool(rng, "last_name", rng.choice([15, 150])), 2)
        self._sort = zipf(rng, [f"{self._word()} {self._word()}" for _ in range(rng.choice([10, 100]))])
        chances = {"description": 0.55, "price": 0.6, "brand": 0.5, "model": 0.2, "category": 0.25}
        self._columns = [name for name, chance in chances.items() if rng.random() < chance]
        self._variants, self._loose = some(rng, 0.02, 0.2, 0.5, 0.6), some(rng, 0.02, 0.1, 0.3, 0.5)
        self._coded, self._header = some(rng, 0.75, 1, 2), rng.choice(["title", "name", "product"])
        self._wordy = [rng.choice([0, 4, 25]) for _ in range(2)]
        self._clerk = Clerk(rng, some(rng, 0, 0.03, 0.1), some(rng, 0, 0.1, 0.35))

    def entities(self) -> Iterator[Thing]:
        rng = self._rng
        while True:
            stem = pattern(rng, rng.choice(["??-", "???", "?", "??-?", "", f"{self._word()} "]))
            shape = rng.choice(["###", "##", "####", "###?", "##??#", "#?"])
            line = {"brand": self._brand(), "category": self._sort(), "words": [self._word() for _ in range(30)]}
            line |= {
                "price": 10 ** rng.uniform(1, 3.3),
                "colour": rng.choice(_COLOURS),
                "size": f"{rng.randint(2, 64)}GB",
            }
            code, taken = pattern(rng, shape), set()
            while code not in taken:
                taken.add(code)
                yield line | {"model": stem + code}
                if rng.random() < self._variants:
                    at = rng.randrange(len(code))
                    code = rng.choice([code[:at] + pattern(rng, shape[at]) + code[at + 1 :], pattern(rng, shape)])
                    changes = [{}, {"colour": rng.choice(_COLOURS)}, {"size": f"{rng.randint(2, 64)}GB"}]
                    line = (
                        line | rng.choice(changes) | {"price": line["price"] * rng.choice([1, rng.uniform(0.7, 1.5)])}
                    )

    def records(self, product: Thing, count: int) -> Iterator[Record]:
        rng, words = self._rng, product["words"]
        for copy in range(count):
            model = rng.choice([product["model"], product["model"].replace("-", "")])
            model += product["colour"][0] * (rng.random() < self._loose / 3)
            parts = [*product["category"].split(), *words[:2], product["colour"], product["size"]]
            parts = [part for part in parts if rng.random() > self._loose]
            parts += [rng.choice([self._word(), rng.choice(words)]) for _ in range(4) if rng.random() < self._loose]
            if rng.random() < self._coded:
                parts.insert(rng.choice([0, len(parts)]), model)
            if rng.random() < self._loose / 2:
                parts.append(pattern(rng, "####?###"))
            title = " ".join([product["brand"], *parts])
            told = thinned(rng, " ".join(words[: self._wordy[copy % 2]]), self._loose)
            price = product["price"] * (1 + self._loose * rng.uniform(-0.7, 0.7) * (rng.random() < 0.7))
            details = product | {"description": f"{title} {told}" if copy % 2 else told, "price": f"{price:.2f}"}
            record = {self._header: title} | {column: details[column] for column in self._columns}
            yield self._clerk.enter(record, not copy, self._header)


class Works:
    """Papers by circles of authors, or the tracks of albums."""

    def __init__(self, rng: random.Random, size: int) -> None:
        self._rng, self._music = rng, rng.random() < 0.45
        self._word = vocabulary(rng, rng.choice([500, 3_000, 20_000]), any_locale(rng) if self._music else "en_US")
        given, family = pool(rng, "first_name", 600), pool(rng, "last_name", 8_000)
        authors = [
            f"{rng.choice(given)} {rng.choice(family)}" for _ in range(rng.choice([40, 1_000, 5_000]) + size // 20)
        ]
        self._author = zipf(rng, authors, rng.choice([2, 50]))
        topic = vocabulary(rng, 60)
        venues = [" ".join(topic() for _ in range(rng.randint(2, 6))) for _ in range(rng.choice([5, 40, 300]))]
        self._venue = zipf(rng, venues)
        optional = ["length", "number", "language"] if self._music else ["pages", "volume", "publisher"]
        self._columns = [name for name in ["by", "in", "year"] if rng.random() < 0.9]
        self._columns += [name for name in optional if rng.random() < 0.5]
        self._headers = {"by": "artist", "in": "album"} if self._music else {"by": "authors", "in": "venue"}
        self._loose, self._spills = some(rng, 0.03, 0.2, 0.5), some(rng, 0, 0, 0.1, 0.4)
        self._editions, self._one_line = some(rng, 0, 0.03, 0.15) * ("year" in self._columns), rng.random() < 0.1
        self._clerk = Clerk(rng, some(rng, 0.02, 0.1, 0.25), some(rng, 0, 0.1, 0.3))

    def _phrase(self, least: int, most: int) -> str:
        return " ".join(self._word() for _ in range(self._rng.randint(least, most)))

    def entities(self) -> Iterator[Thing]:
        rng, music = self._rng, self._music
        while True:
            circle = [self._author() for _ in range(1 if music else rng.randint(1, 4))]
            work = {"by": circle, "in": self._phrase(1, 5), "year": rng.randint(1985, 2010), "title": ""}
            work |= {"language": rng.choice(["English"] * 4 + ["French", "German"]), "publisher": self._venue()[:9]}
            for _ in range(rng.choice([1, 1, 2, 3, 6])):
                title, page = self._phrase(1, 5) if music else self._phrase(3, 10), rng.randint(1, 900)
                again = work["title"] and rng.random() < self._editions
                if again:
                    title = work["title"]
                elif work["title"] and rng.random() < 0.25:
                    title = f"{thinned(rng, work['title'], 0.4)} {self._phrase(1, 3)}"
                work = work | {
                    "title": title,
                    "pages": f"{page}-{page + rng.randint(2, 30)}",
                    "length": rng.randint(90, 500),
                }
                work |= {"number": rng.randint(1, 18), "volume": rng.randint(1, 60)}
                if again or not music:
                    work["in"] = self._phrase(1, 5) if music else rng.choice([self._venue(), self._venue()])
                    work["year"] += rng.randint(1 if again else 0, 3)
                yield work

    def records(self, work: Thing, count: int) -> Iterator[Record]:
        rng = self._rng
        for copy in range(count):
            now = {name: str(value) for name, value in work.items()} | {"by": ", ".join(work["by"])}
            initialled = ", ".join(f"{name[0]}. {name.split()[-1]}" for name in rng.sample(work["by"], len(work["by"])))
            variants = {
                "by": [now["by"]] if self._music else [initialled, initialled, thinned(rng, now["by"], 0.2)],
                "in": [shortened(rng, now["in"], 0.8), f"{now['in']} {work['year']}", thinned(rng, now["in"], 0.3)],
                "title": [now["title"], f"{now['title']} ({self._word()})", thinned(rng, now["title"], 0.1)],
                "length": [f"{work['length'] // 60}:{work['length'] % 60:02}", str(work["length"] * 1000 + copy)],
                "year": [now["year"][2:] if self._music else now["year"]] * 6 + [str(work["year"] + 1)],
                "pages": [f"pp. {now['pages']}", f"pages {now['pages']}"],
                "language": [now["language"][:3]],
            }
            if not self._music:
                variants["in"] += ["".join(word[0] for word in now["in"].split()), f"proceedings of the {now['in']}"]
            now |= {name: rng.choice(values) for name, values in variants.items() if rng.random() < self._loose}
            if self._columns and rng.random() < self._spills:
                spilled = rng.choice(self._columns)
                now["title"], now[spilled] = f"{now['title']} - {now[spilled]}", rng.choice(["", now[spilled]])
            record = {"title": now["title"]} | {self._headers.get(name, name): now[name] for name in self._columns}
            entered = self._clerk.enter(record, not copy, "title")
            yield {"reference": ". ".join(entered.values())} if self._one_line else entered


class Texts:
    def __init__(self, rng: random.Random, size: int) -> None:
        self._rng, self._word = rng, vocabulary(rng, rng.choice([1_000, 30_000]))
        self._length, self._loose = rng.choice([20, 60, 300 if size < 500 else 60]), some(rng, 0.02, 0.1)

    def entities(self) -> Iterator[list[str]]:
        footer = [self._word() for _ in range(self._rng.choice([0, self._length // 3]))]
        while True:
            yield [self._word() for _ in range(self._rng.randint(self._length // 2, self._length))] + footer

    def records(self, words: list[str], count: int) -> Iterator[Record]:
        for _ in range(count):
            cut = int(len(words) * self._rng.choice([0, self._loose]))
            yield {"text": thinned(self._rng, " ".join(words[cut:]), self._rng.choice([0, self._loose]))}


class Rows:
    """Fields of random sorts, some of which are shared within groups."""

    def __init__(self, rng: random.Random, size: int) -> None:
        self._rng, word, rare = rng, vocabulary(rng, 5_000), zipf(rng, pool(rng, "last_name", 20_000), 2_000)
        own = [
            rare,
            lambda: f"{word()} {rare()}",
            lambda: pattern(rng, "??-#####"),
            lambda: pattern(rng, "#########"),
            lambda: " ".join(word() for _ in range(rng.randint(4, 25))),
        ]
        common = [word, vocabulary(rng, 6), lambda: str(rng.randint(1, 200)), lambda: pattern(rng, "##.####")]
        makers = rng.choices(own, k=rng.randint(1, 3)) + rng.choices(common, k=rng.randint(1, 6))
        self._own = {f"f{place}": maker for place, maker in enumerate(makers)}
        self._shared = {f"g{place}": rng.choice(own + common) for place in range(rng.choice([0, 0, 1, 3]))}
        self._clerk = Clerk(rng, some(rng, 0.02, 0.1, 0.2), some(rng, 0, 0.1, 0.2), some(rng, 0, 0.03))

    def entities(self) -> Iterator[Thing]:
        while True:
            shared = {name: make() for name, make in self._shared.items()}
            for _ in range(self._rng.randint(1, 4)):
                yield shared | {name: make() for name, make in self._own.items()}

    def records(self, row: Thing, count: int) -> Iterator[Record]:
        return (self._clerk.enter(row, not copy) for copy in range(count))
