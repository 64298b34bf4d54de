import random

import pytest

from stream.bucket_cache import BucketCache
from tests.matcher.test_store import ints, ragged, rows_of


def put(cache, buckets):
    cache.put(ints(buckets), ragged(buckets.values()))


def held(cache, numbers):
    found, buckets = cache.get(ints(numbers))
    return dict(zip(ints(numbers)[found].tolist(), rows_of(buckets), strict=True))


@pytest.mark.parametrize(("entries", "slot_bits"), [(30, 8), (101, 2), (500, 5)])
def test_a_bucket_is_as_it_was_last_put_or_not_there(entries, slot_bits):
    cache, rng, latest, hits = BucketCache(entries, slot_bits), random.Random(entries), {}, 0
    numbers = [*range(20), *(rng.getrandbits(30) for _ in range(20))]
    for _ in range(400):
        if rng.random() < 0.05:
            cache.clear()
            latest.clear()
        sizes = {number: rng.choice([0, 1, 3, 4, 9, 35]) for number in rng.sample(numbers, rng.randrange(8))}
        put(cache, buckets := {number: [rng.getrandbits(63) for _ in range(size)] for number, size in sizes.items()})
        latest |= buckets
        for number, bucket in held(cache, numbers).items():
            assert bucket == latest[number]
            hits += 1
    assert hits > 400


def test_writing_the_same_buckets_again_pushes_no_other_out():
    cache = BucketCache(100, 4)
    put(cache, {1: [10], 2: []})
    for n in range(200):
        put(cache, {3: [n, n]})
    assert held(cache, [0, 1, 2, 3]) == {1: [10], 2: [], 3: [199, 199]}
