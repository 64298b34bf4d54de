"""The two test sets of Udechukwu, Ezeife and Barker, made as their section 3.1 describes."""

import random
from collections.abc import Callable

from faker import Faker

from scripts.synthetic.slips import Record, typo

_BASE_LIST, _DUPLICATES = 500, 14
_EDUCATION = [
    "High School Diploma",
    "Bachelor of Science",
    "Bachelor of Arts",
    "Master of Science",
    "Doctor of Philosophy",
]
_DISCIPLINES = ["Computer Science", "Civil Engineering", "Business Administration", "Mathematics", "Political Science"]


def _base_list(seed: int) -> list[Record]:
    (faker := Faker("en_CA")).seed_instance(seed)
    return [
        {
            "name": faker.unique.name(),
            "address": faker.street_address(),
            "city": faker.city(),
            "province": faker.administrative_unit(),
            "postal_code": faker.postcode(),
            "telephone": faker.numerify("%##-###-####"),
            "membership_year": str(faker.random_int(1985, 2004)),
            "education": faker.random_element(_EDUCATION),
            "discipline": faker.random_element(_DISCIPLINES),
            "occupation": faker.job(),
            "gender": faker.random_element(["male", "female"]),
        }
        for _ in range(_BASE_LIST)
    ]


def _with_duplicates(
    rng: random.Random, base: list[Record], size: int, repeat: Callable[[int, Record], Record]
) -> tuple[list[Record], list[int]]:
    """The records, and each one's person."""
    people = list(enumerate(rng.sample(base, size - _DUPLICATES)))
    people += [(person, repeat(person, record)) for person, record in people[:_DUPLICATES]]
    rng.shuffle(people)
    return [record for _, record in people], [person for person, _ in people]


def whole_records(seed: int) -> tuple[list[Record], list[int]]:
    """Test data 1: 119 records of 11 fields. Each duplicate has acronyms or typos in 7 or more of them."""
    rng = random.Random(seed)

    def damaged(value: str) -> str:
        if " " in value and rng.random() < 0.3:
            return "".join(word[0] for word in value.split()).upper()
        return typo(rng, typo(rng, value) if rng.random() < 0.5 else value)

    def repeat(_: int, record: Record) -> Record:
        return record | {name: damaged(record[name]) for name in rng.sample(sorted(record), rng.randint(7, 11))}

    return _with_duplicates(rng, _base_list(seed), 119, repeat)


def names_alone(seed: int) -> tuple[list[Record], list[int]]:
    """Test data 2: 135 names. Of the duplicates 2 are exact, and the rest have typos, their words moved, or both."""
    rng = random.Random(seed)

    def repeat(number: int, record: Record) -> Record:
        words = record["name"].split()
        if number < 2:
            return record
        if moved := rng.random() < 0.5:
            words = [*words[1:], words[0]]
        for _ in range(rng.randint(not moved, 2)):
            at = rng.randrange(len(words))
            words[at] = typo(rng, words[at])
        return {"name": " ".join(words)}

    return _with_duplicates(rng, [{"name": record["name"]} for record in _base_list(seed)], 135, repeat)
