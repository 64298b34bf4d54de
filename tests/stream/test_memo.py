import random

import numpy as np

from stream import memo
from stream.memo import Memo
from tests.matcher.test_store import ints, ragged, rows_of


def exercise(seed):
    """Reads and commits at random. Returns each number that was fetched, and the most values held."""
    rng, stored, fetched, most = random.Random(seed), {}, [], 0

    def fetch(numbers):
        fetched.extend(numbers.tolist())
        return ragged(stored.get(number, []) for number in numbers.tolist())

    subject = Memo(fetch, np.int64)
    for _ in range(200):
        numbers = rng.sample(range(300), rng.randrange(20))
        values, rows = subject.read(ints(numbers))
        assert rows_of(values.take(rows)) == [stored.get(number, []) for number in numbers]
        written = {number: [rng.getrandbits(63)] * rng.randrange(5) for number in rng.sample(range(300), 10)}
        subject.update(ints(written), ragged(written.values()))
        stored |= written
        latest = dict(zip(subject.numbers.tolist(), rows_of(subject.values), strict=True))
        assert latest == {number: stored.get(number, []) for number in latest}
        most = max(most, len(subject.values.values))
    return fetched, most


def test_nothing_is_fetched_twice():
    fetched, _ = exercise(1)
    assert len(fetched) == len(set(fetched)) > 250


def test_a_turn_that_reads_the_whole_store_does_not_hold_it(monkeypatch):
    monkeypatch.setattr(memo, "_MOST_BYTES", 2_000)
    assert exercise(2)[1] < 200
