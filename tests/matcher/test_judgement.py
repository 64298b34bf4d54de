"""What the default weighting must and must not match, both in a file of 20 rows and inside a large stream."""

import random
import uuid
from functools import cache

import pytest
from faker import Faker

from matcher import Deduplicator
from tests.people import word

FAKER = Faker()


def person():
    given, family = FAKER.first_name(), FAKER.last_name()
    return {
        "first_name": given,
        "last_name": family,
        "birth_date": f"{FAKER.random_int(1935, 2004)}-{FAKER.random_int(1, 12):02}-{FAKER.random_int(1, 28):02}",
        "street": FAKER.street_address(),
        "city": FAKER.city(),
        "phone": FAKER.numerify("%##-%##-####"),
        "email": f"{given[0]}{family}{FAKER.random_int(1, 999)}@{FAKER.free_email_domain()}".lower(),
    }


def company():
    name = f"{FAKER.last_name()} {FAKER.word().title()} {FAKER.random_element(['Ltd', 'Inc', 'Sp. z o.o.', 'GmbH'])}"
    return {
        "company": name,
        "address": FAKER.street_address(),
        "city": FAKER.city(),
        "phone": FAKER.numerify("%########"),
    }


def product():
    brand = FAKER.random_element(["Aldra", "Borell", "Corvo", "Denki", "Elmo", "Fenn"])
    sort = FAKER.random_element(["Wireless Headphones", "Laser Printer", "Cordless Drill", "Coffee Maker", "Monitor"])
    title = f"{brand} {FAKER.bothify('??-###').upper()} {FAKER.word().title()} {sort} {FAKER.safe_color_name()}"
    return {"title": title, "brand": brand, "price": f"{FAKER.random_int(20, 900)}.99"}


def crowd(make, size, repeats=0.15):
    """Strangers, some of whom come again with a slip or a blank. An id is the stranger's number and the row's."""
    FAKER.seed_instance(size)
    rng, records = random.Random(size), []
    for row in range(size):
        if records and rng.random() < repeats:
            record = dict(rng.choice(records))
            name = rng.choice(sorted(record.keys() - {"id"}))
            record[name] = "" if name != "title" and rng.random() < 0.4 else record[name][:-2] + record[name][-1:]
            records.append(record | {"id": f"{record['id'].split('-')[0]}-{row}"})
        else:
            records.append(make() | {"id": f"{row}-{row}"})
    return records


def rows(make, *lines):
    return make, [dict(zip(make(), line.split("|"), strict=True)) for line in lines]


ANN = "Margaret|Holloway|1971-03-09|14 Alder Road|Dunmore|570-555-0142|mholloway@post.example"
APART = {
    "spouses": rows(
        person, ANN, "Dennis|Holloway|1969-11-23|14 Alder Road|Dunmore|570-555-0142|dholloway@post.example"
    ),
    "spouses with one email": rows(
        person, ANN, "Dennis|Holloway|1969-11-23|14 Alder Road|Dunmore|570-555-0142|mholloway@post.example"
    ),
    "twins": rows(person, ANN, "Judith|Holloway|1971-03-09|14 Alder Road|Dunmore|570-555-0142|jholloway@post.example"),
    "twins without email": rows(
        person,
        "Oliver|Brandt|2009-06-17|8 Mill Lane|Easton|610-555-0177|",
        "Henry|Brandt|2009-06-17|8 Mill Lane|Easton|610-555-0177|",
    ),
    "twins with rare names": rows(
        person,
        "Ksawery|Zalewski|2004-02-11|ul. Polna 7|Radom|601 234 987|",
        "Bogumił|Zalewski|2004-02-11|ul. Polna 7|Radom|601 234 987|",
    ),
    "parent and child": rows(person, ANN, "Chloe|Holloway|1999-08-30|14 Alder Road|Dunmore|570-555-0142|"),
    "parent and child of one name": rows(
        person,
        "Walter|Prescott|1951-04-02|3 Quarry Street|Salem|503-555-0118|",
        "Walter|Prescott|1980-10-19|3 Quarry Street|Salem|503-555-0118|",
    ),
    "senior and junior": rows(
        person,
        "Walter|Prescott Sr.||3 Quarry Street|Salem|503-555-0118|",
        "Walter|Prescott Jr.||3 Quarry Street|Salem|503-555-0118|",
    ),
    "blanks": rows(person, "Ines|Carvalho|||||", "Tobias|Renner|||||"),
    "nothing but placeholders": rows(
        person, "n/a|n/a|1900-01-01|||000-000-0000|", "n/a|n/a|1900-01-01|||000-000-0000|"
    ),
    "placeholders": rows(
        person,
        "Ines|Carvalho|1900-01-01|n/a|n/a|000-000-0000|none@none.example",
        "Tobias|Renner|1900-01-01|n/a|n/a|000-000-0000|none@none.example",
    ),
    "a legal suffix": rows(company, "Kwarc Sp. z o.o.|||", "Lumina Sp. z o.o.|||"),
    "an office phone": rows(
        company, "Kestrel Freight Ltd|2 Dock Street|Hull|482555019", "Marlow Dental Ltd|71 Park Row|Hull|482555019"
    ),
    "an office": rows(
        company, "Kestrel Freight Ltd|2 Dock Street|Hull|482555019", "Marlow Dental Ltd|2 Dock Street|Hull|482555019"
    ),
    "model numbers": rows(
        product,
        "Corvo WH-410 Studio Wireless Headphones black|Corvo|199.99",
        "Corvo WH-420 Studio Wireless Headphones black|Corvo|199.99",
    ),
    "plain model numbers": rows(
        product, "Denki Aurora 13 Laser Printer white|Denki|349.99", "Denki Aurora 14 Laser Printer white|Denki|349.99"
    ),
}
TOGETHER = {
    "identical rows": rows(person, ANN, ANN),
    "a move": rows(
        person, ANN, "Margaret|Holloway|1971-03-09|902 Canal Street|Tucson|570-555-0142|mholloway@post.example"
    ),
    "a move and a new phone": rows(person, ANN, "Margaret|Holloway|1971-03-09|902 Canal Street|Tucson|520-555-0971|"),
    "swapped names": rows(person, ANN, "Holloway|Margaret|1971-03-09|14 Alder Road|Dunmore||"),
    "a nickname": rows(person, ANN, "Peggy|Holloway|1971-03-09|14 Alder Rd|Dunmore||"),
    "an initial": rows(person, ANN, "M.|Holloway|1971-03-09|14 Alder Road|Dunmore||"),
    "a date in words": rows(person, ANN, "Margaret|Holloway|9 March 1971||||"),
    "a date with slashes": rows(person, ANN, "Margaret|Holloway|03/09/1971||Dunmore||"),
    "a dialling code": rows(person, ANN, "Margaret|Holloway||||+1 (570) 555 0142|"),
    "lost diacritics": rows(
        person,
        "Łucja|Wróblewska|1984-12-01|ul. Żytnia 5|Łódź||",
        "Lucja|Wroblewska|1984-12-01|ul. Zytnia 5|Lodz|602118340|",
    ),
    "Cyrillic typos": rows(
        person,
        "Дмитрий|Кузнецов|1977-05-21|улица Садовая 12|Тверь||",
        "Дмитирй|Кузнецв|1977-05-21|улица Садовая 12|Тверь||",
    ),
    "Arabic typos": rows(
        person, "عبدالرحمن|الخطيب|1988-09-14|شارع النيل 40|أسوان||", "عبدالرحمان|الخطب|1988-09-14|شارع النيل 40|اسوان||"
    ),
    "Chinese typos": rows(
        person,
        "秀英|欧阳|1990-01-26|朝阳区建国路88号|北京|13810557216|",
        "秀瑛|欧阳|1990-01-26|朝阳区建国璐88号|北京|13810557216|",
    ),
    "legal forms": rows(
        company, "BUDOMEX WIŚNIEWSKI SP. Z O. O.||Radom|", "BUDOMEX WIŚNIEWSKI SPÓŁKA Z OGR. ODP.||Radom|"
    ),
    "a model number without its hyphen": rows(
        product,
        "Corvo WH-410 Studio Wireless Headphones black|Corvo|199.99",
        "Corvo Studio Headphones WH410|Corvo|189.00",
    ),
}
SIZES = [20, 4_000]


def entities(records):
    deduplicator = Deduplicator()
    deduplicator.add(records)
    return {record_id: entity for entity, members in deduplicator.groups().items() for _, record_id in members}


def groups(records):
    found = entities(records)
    return {frozenset(record for record in found if found[record] == entity) for entity in set(found.values())}


@cache
def large_stream(make):
    deduplicator = Deduplicator()
    deduplicator.add(crowd(make, SIZES[-1]))
    return deduplicator


def matched(case, size):
    """In the large stream the pair comes last, so that no later revisit can mend its verdict."""
    make, pair = case
    first, second = pair[0] | {"id": "first"}, pair[1] | {"id": "second"}
    if size == SIZES[-1]:
        deduplicator = large_stream(make)
        events = deduplicator.add([first, second])
        deduplicator.add({"id": name, "_deleted": True} for name in ("first", "second"))
        found = {event["record_id"]: event["entity_id"] for event in events}
    else:
        others = crowd(make, size - 2)
        found = entities([*others[:5], first, *others[5:10], second, *others[10:]])
    return found["first"] == found["second"]


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("case", APART)
def test_these_do_not_match(case, size):
    assert not matched(APART[case], size)


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("case", TOGETHER)
def test_these_match(case, size):
    assert matched(TOGETHER[case], size)


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("make", [person, company, product])
def test_nothing_matches_in_a_file_without_duplicates(make, size):
    events = Deduplicator().add(crowd(make, size, repeats=0))
    assert {event["type"] for event in events} <= {"new", "possible"}


@pytest.mark.parametrize("others", [0, 4_000])
def test_ten_thousand_identical_rows_are_one_entity(others):
    copy = TOGETHER["identical rows"][1][0]
    records = crowd(person, others) + [copy | {"id": f"copy {n}"} for n in range(10_000)]
    random.Random(1).shuffle(records)
    found = entities(records)
    assert {record for record in found if found[record] == found["copy 0"]} == {f"copy {n}" for n in range(10_000)}


USELESS = {
    "uuid": lambda rng: str(uuid.UUID(int=rng.getrandbits(128))),
    "timestamp": lambda rng: f"2026-03-{rng.randint(1, 28):02}T{rng.randint(1, 23):02}:{rng.randint(0, 59):02}:07Z",
    "constant": lambda rng: "retail customers",
    "empty": lambda rng: "",
}


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("column", USELESS)
def test_a_useless_column_changes_nothing(column, size):
    rng, records = random.Random(1), crowd(person, size, repeats=0.3)
    expected = groups(records)
    assert len(expected) < 0.9 * size
    assert groups([record | {"extra": USELESS[column](rng)} for record in records]) == expected


@pytest.mark.parametrize("case", ["a move", "a move and a new phone", "swapped names", "a date in words"])
def test_the_first_duplicate_of_a_long_stream_is_found(case):
    deduplicator, (first, second) = Deduplicator(), TOGETHER[case][1]
    deduplicator.add([first, *crowd(person, SIZES[-1], repeats=0)])
    assert deduplicator.add([second])[0]["type"] == "duplicate"


@pytest.mark.parametrize(("dated", "kind"), [(False, "name"), (True, "word")])
def test_the_one_varied_text_is_the_name_unless_rows_are_dated(dated, kind):
    rng, deduplicator = random.Random(1), Deduplicator()
    dates = [f"2026-{rng.randint(1, 12):02}-{rng.randint(1, 28):02}" if dated else "" for _ in range(200)]
    deduplicator.add({"c1": f"{word(rng)} {word(rng)}", "c2": rng.choice(["up", "down"]), "c3": date} for date in dates)
    assert deduplicator.model.kinds["c1"] == kind


@pytest.mark.parametrize("field", ["birth_date", "email", "phone"])
def test_a_stream_s_own_placeholder_counts_as_a_blank(field):
    filler = {"birth_date": "1911-11-11", "email": "office@agency.example", "phone": "570-555-1234"}[field]
    deduplicator, records = Deduplicator(), crowd(person, 1_000)
    deduplicator.add(record | {field: filler} if row % 20 == 0 else record for row, record in enumerate(records))
    _, (ann,) = rows(person, ANN)
    if field == "birth_date":
        del ann["email"]  # which would excuse the other generation
    verdict = deduplicator.add([ann | {"id": "first"}, ann | {"id": "second", field: filler}])[-1]
    assert verdict["type"] == "duplicate"
    assert verdict["fields"].keys() == ann.keys() - {field}


def test_one_person_s_many_records_do_not_make_a_placeholder():
    deduplicator, (_, (ann,)) = Deduplicator(), rows(person, ANN)
    deduplicator.add(ann | {"id": row} if row % 20 == 0 else record for row, record in enumerate(crowd(person, 1_000)))
    assert deduplicator.add([ann | {"id": "last", "street": "2 Elm Road"}])[-1]["fields"].keys() == ann.keys()


def test_strangers_who_share_only_a_birth_date_do_not_match():
    rng = random.Random(1)
    records = [
        {"id": row, "birth_date": f"{1960 + day // 336}-{day // 28 % 12 + 1:02}-{day % 28 + 1:02}"}
        | {"city": f"town{town}", "zip": f"{7919 * town % 90_000 + 10_000}"}
        for row, (day, town) in enumerate((rng.randrange(15_000), rng.randrange(400)) for _ in range(5_000))
    ]
    deduplicator = Deduplicator()
    deduplicator.add(records)
    twin = records[0] | {"id": "twin", "city": "Ely", "zip": "77"}
    assert [event["type"] for event in deduplicator.add([twin])] == ["new"]
    assert deduplicator.explain(0, "twin")["overruled"] == "only_a_date"


def test_coincidences_of_weak_fields_do_not_merge_a_store_that_outgrows_its_sample():
    """The networks alone make fewer than 20,000 entities of these 30,000 people."""
    rng = random.Random(2)
    people = [
        {"birth_date": f"{rng.randint(1940, 1999)}-{rng.randint(1, 12):02}-{rng.randint(1, 28):02}"}
        | {"city": f"town{(town := rng.randrange(40))}", "zip": str(41_000 + 700 * town + rng.randrange(5))}
        for _ in range(30_000)
    ]
    records = people + people[::5]
    rng.shuffle(records)
    deduplicator = Deduplicator(reweight_every=2_000)
    deduplicator.add(record | {"id": row} for row, record in enumerate(records))
    assert len(deduplicator.groups()) > 26_000
    deduplicator.add([records[0] | {"id": "near", "zip": "41999"}])
    why = deduplicator.explain(0, "near")
    parts = [*why["other_contributions"].values(), *(field["contribution"] for field in why["fields"].values())]
    assert why["other_contributions"]["store_size"] < 0
    assert sum(parts) == pytest.approx(why["total"], abs=0.01)
