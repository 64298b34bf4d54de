"""A whole stream from a seed: its subject, size, share of duplicates, headers and useless columns."""

import random
from collections.abc import Callable

from scripts.synthetic.organisations import Businesses, Mentions
from scripts.synthetic.people import People
from scripts.synthetic.pools import pattern, some
from scripts.synthetic.slips import Record, spelled_date
from scripts.synthetic.things import Products, Rows, Texts, Works

_SUBJECTS = {People: 40, Businesses: 12, Mentions: 20, Products: 13, Works: 13, Rows: 5, Texts: 2}


def _copies(rng: random.Random, size: int, subject: type) -> Callable[[], int]:
    """Draws the number of an entity's records."""
    share, mean, tail = some(rng, 0.02, 0.1, 0.3, 0.5), rng.uniform(2, 10), rng.uniform(0.5, 1.2)
    overlap, least = some(rng, 0.6, 1, 2), rng.choice([1, 1, 3])
    laws = [
        lambda: 1,
        lambda: 1 + (rng.random() < share),
        lambda: 1 + (rng.random() < overlap),
        lambda: 1 + (rng.random() < share) * (1 + int(rng.expovariate(0.8))),
        lambda: min(1 + int(rng.expovariate(1 / mean)), 2 + size // 6),
        lambda: min(int(least * rng.paretovariate(tail)), 2 + size // 3, 1_000),
    ]
    weights = {Mentions: [0.3, 1, 0.5, 1, 4, 6], Products: [1, 3, 5, 3, 1, 0.5]}.get(subject, [1, 3, 2, 4, 3, 1])
    return rng.choices(laws, weights)[0]


def _useless_columns(rng: random.Random) -> dict[str, Callable[[], str]]:
    columns = {
        "amount": lambda: str(rng.randint(1, 9) * 100),
        "balance": lambda: f"{rng.uniform(0, 900):.2f}",
        "status": lambda: rng.choice(["active", "active", "closed", "pending"]),
        "date": lambda: spelled_date((rng.randint(2018, 2019), rng.randint(1, 12), rng.randint(1, 28)), 0),
        "ref": lambda: pattern(rng, "?#######"),
        "origin": lambda: rng.choice(["web", "shop"]),
    }
    return dict(rng.sample(sorted(columns.items()), rng.choice([0, 0, 0, 0, 1, 1, 2, 4])))


def stream(seed: int, size: int, subject: type | None = None) -> tuple[list[Record], list[int]]:
    """Records in order of arrival, and each one's entity."""
    rng = random.Random(seed)
    subject = subject or rng.choices(list(_SUBJECTS), list(_SUBJECTS.values()))[0]
    maker, copies, useless = subject(rng, size), _copies(rng, size, subject), _useless_columns(rng)
    rows: list[tuple[Record, int]] = []
    for label, entity in enumerate(maker.entities()):
        rows += [
            (record | {name: make() for name, make in useless.items()}, label)
            for record in maker.records(entity, copies())
        ]
        if len(rows) >= size:
            break
    rng.shuffle(rows)
    if rng.random() < 0.3:
        headers: dict[str, str] = {}
        rows = [
            ({headers.setdefault(name, f"c{len(headers)}"): value for name, value in record.items()}, label)
            for record, label in rows
        ]
    return [record for record, _ in rows], [label for _, label in rows]
