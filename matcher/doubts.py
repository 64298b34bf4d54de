"""A note on each record whose last arrival had a `possible` match, so that people can review those pairs."""

from matcher.compiled import Ints
from matcher.step import Step
from matcher.store import Store

_KEY = b"possible:%d"


def notes_on(step: Step) -> dict[bytes, bytes]:
    """A record that is replaced or deleted loses the note on its earlier version."""
    arrivals, possible = step.arrivals, step.possible
    return {
        _KEY % arrivals.numbers[row]: b"%d" % step.candidates[step.best[row]] if possible[row] else b""
        for row in (possible | arrivals.known).nonzero()[0].tolist()
    }


def possible_matches(store: Store, numbers: Ints) -> dict[int, int]:
    """The other record of each noted pair. It may have been deleted since."""
    notes = store.read_notes([_KEY % number for number in numbers.tolist()])
    return {number: int(note) for number, note in zip(numbers.tolist(), notes, strict=True) if note}
