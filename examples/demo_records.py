"""Print made-up customers as JSON Lines, 50 a second. Three in ten repeat an earlier one, with slips.

python examples/demo_records.py | dupstream run -
python examples/demo_records.py 2000 > demo.jsonl      # so many, at once
"""

import json
import random
import string
import sys
import time
import uuid

GIVEN = "Ada Ben Chloe Dev Elena Felix Grace Hugo Ines Jon Kira Leo Maya Noor Owen Priya Rosa Sam Tess Yusuf".split()  # noqa: SIM905
STARTS = "Ash Black Brad Cald Dun Fair Green Hart Kings Lang Marl North Oak Pem Red Stan Thorn Wake Whit Wood".split()  # noqa: SIM905
ENDS = "bridge brook by combe croft dale field ford gate ham hurst ley more ridge stead ton well wick worth".split()  # noqa: SIM905
RECORDS_PER_SECOND, RECORDS = 50, 100_000


def place_name() -> str:
    return random.choice(STARTS) + random.choice(ENDS)


def customer() -> dict[str, str]:
    given, family = random.choice(GIVEN), place_name()
    return {
        "name": f"{given} {family}",
        "birth_date": f"{random.randint(1940, 2005)}-{random.randint(1, 12):02}-{random.randint(1, 28):02}",
        "street": f"{random.randint(1, 200)} {place_name()} {random.choice(['Road', 'Street', 'Lane'])}",
        "city": random.choice(STARTS) + "chester",
        "email": f"{given[0]}{family}{random.randrange(100)}@x.example".lower(),
    }


def retyped(value: str) -> str:
    at = random.randrange(len(value))
    typo = value[:at] + random.choice(string.digits if value[at].isdigit() else "aeinors") + value[at + 1 :]
    return random.choices([value, value.upper(), typo, ""], [10, 1, 3, 3])[0]


if __name__ == "__main__":
    known = [customer()]
    count = int(sys.argv[1]) if sys.argv[1:] else None
    for _ in range(count or RECORDS):
        if random.random() < 0.3:
            record = {name: retyped(value) for name, value in random.choice(known).items()}
        else:
            known.append(record := customer())
        print(json.dumps({"id": uuid.uuid4().hex[:10], **record}), flush=True)
        time.sleep(0 if count else 1 / RECORDS_PER_SECOND)
