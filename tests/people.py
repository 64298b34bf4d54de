"""Seeded streams of made-up people, with typos, blanks, updates and deletions."""

import random
from collections import defaultdict

from matcher import Deduplicator
from stream.compiling import compile_all

SYLLABLES = [onset + vowel for onset in "bdfghklmnprstvzłж" for vowel in "aeiouó"]


def word(rng, syllables=3):
    return "".join(rng.choices(SYLLABLES, k=syllables))


def person(rng):
    return {
        "given": word(rng, 2).title(),
        "surname": word(rng).title(),
        "born": f"{rng.randint(1940, 2005)}-{rng.randint(1, 12):02}-{rng.randint(1, 28):02}",
        "street": f"{rng.randint(1, 200)} {word(rng)} road",
        "town": rng.choice(["Alton", "Brook", "Crewe", "Derby", "Ely"]),
        "phone": str(rng.randrange(10**8, 10**9)),
    }


def retyped(rng, record):
    copy = dict(record)
    for name in rng.sample(sorted(copy), rng.choice([0, 1, 1, 2])):
        at = rng.randrange(len(copy[name]))
        copy[name] = rng.choice(["", copy[name].upper(), copy[name][:at] + copy[name][at + 1 :]])
    return copy


def people(count, seed=1):
    """About half of the records repeat an earlier person. An id is the person's number, a dash, and the row's."""
    rng, known, records = random.Random(seed), [], []
    for row in range(count):
        if not known or rng.random() < 0.5:
            known.append(person(rng))
            who = len(known) - 1
        else:
            who = rng.randrange(len(known))
        records.append({"id": f"{who}-{row}", **retyped(rng, known[who])})
    return records


def changing_people(count, seed=1):
    """Records that also replace, delete, replay, bridge and blend earlier ones."""
    rng, records = random.Random(seed), []
    for record in people(count, seed):
        kept = [earlier for earlier in records[-60:] if "_deleted" not in earlier] or [record]
        a, b, roll = rng.choice(kept), rng.choice(kept), rng.random()
        if roll < 0.08:
            record = {"id": a["id"], "_deleted": True}
        elif roll < 0.2:
            record = {**rng.choice([record, b]), "id": a["id"]}
        elif roll < 0.25:
            record = dict(a)
        elif roll < 0.35:
            record |= {name: f"{a[name]} {b[name]}" for name in record if name != "id"}
        elif roll < 0.45:
            record |= {name: rng.choice([a[name], a[name], b[name], ""]) for name in record if name != "id"}
        records.append(record)
    return records


def folded(events):
    """The groups that a consumer of these events ends up with, as `Deduplicator.groups` would give them."""
    latest = {(event["source"], event["record_id"]): event for event in sorted(events, key=lambda e: e["sequence"])}
    groups = defaultdict(set)
    for record, event in latest.items():
        if event["type"] != "removed":
            groups[event["entity_id"]].add(record)
    return dict(groups)


def as_sets(groups):
    return {entity: set(records) for entity, records in groups.items()}


def compile_kernels():
    compile_all()
    for weighting in ("adaptive", "paper"):
        Deduplicator(weighting=weighting).add(changing_people(1500))
