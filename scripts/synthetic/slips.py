"""What happens to values when they are entered again."""

import random
from calendar import month_abbr, month_name

from scripts.synthetic.pools import some

Record = dict[str, str]
_FILLERS = ["n/a", "null", "-", "0", "unknown", "not recorded", "see notes", "01/01/1901", "555-555-1212", "99999"]


def typo(rng: random.Random, text: str) -> str:
    if not text:
        return text
    at, way = rng.randrange(len(text)), rng.randrange(5)
    if text[at].isdigit():
        other, way = rng.choice("0123456789"), rng.choice([0, 0, 0, 1, way])
    elif text[at] > "\u2e80":
        other, way = chr(0x4E00 + rng.randrange(3000)), 0
    else:
        other = rng.choice("abcdefghijklmnoprstuvwyz" if text.isascii() else text)
    before, char, after = text[:at], text[at], text[at + 1 :]
    return before + (other + after, after[:1] + char + after[1:], after, char + other + after, char + " " + after)[way]


def shortened(rng: random.Random, text: str, rate: float) -> str:
    """With some long words cut short."""
    return " ".join(w[: rng.randint(3, 5)] + "." if len(w) > 6 and rng.random() < rate else w for w in text.split())


def thinned(rng: random.Random, text: str, rate: float) -> str:
    return " ".join(word for word in text.split() if rng.random() > rate) or text


def spelled_date(date: tuple[int, int, int], style: int) -> str:
    year, month, day = date
    return (
        f"{year}-{month:02}-{day:02}",
        f"{year}{month:02}{day:02}",
        f"{month}/{day}/{year}",
        f"{day:02}.{month:02}.{year}",
        f"{day} {month_name[month]} {year}",
        f"{month_abbr[month]} {day}, {year}",
        f"{month}/{day}/{year % 100:02}",
    )[style]


class Clerk:
    """Enters one stream's records, with habits of its own for each field."""

    def __init__(self, rng: random.Random, typos: float, blanks: float, mixups: float = 0) -> None:
        self._rng, self._typos, self._blanks, self._mixups = rng, typos, blanks, mixups
        self._habits: dict[str, tuple[float, float, float, str]] = {}
        self._seen: dict[str, list[str]] = {}
        self._first_is_clean = rng.random() < 0.4
        self._repeats = some(rng, 0.05, 0.15, 0.4)

    def enter(self, record: Record, first: bool, essential: str = "") -> Record:
        rng, entered = self._rng, {}
        for name, value in record.items():
            if name not in self._habits:
                blanks = min(self._blanks * rng.choice([0, 0.3, 1, 1, 2]), 0.9) * (0.1 if name in essential else 1)
                filler = rng.choice(_FILLERS) if rng.random() < 0.2 else ""
                mixups = self._mixups * rng.choice([0, 1, 1, 2])
                self._habits[name] = self._typos * rng.choice([0.2, 1, 1, 1.5]), blanks, mixups, filler
            typos, blanks, mixups, filler = self._habits[name]
            seen = self._seen.setdefault(name, [])
            seen.append(value)
            if not (first and self._first_is_clean):
                if rng.random() < mixups:
                    value = rng.choice(seen)
                chance = typos
                while rng.random() < chance:
                    value, chance = typo(rng, value), self._repeats
            entered[name] = rng.choice([filler, ""]) if rng.random() < blanks else value
        return entered
