"""Of all the records that share a key with a new one, keep the few that are worth fetching and scoring."""

import numpy as np

from matcher.compiled import Ints, inner, kernel, mix, table_size
from matcher.ragged import Ragged
from matcher.store import KEY_BITS

MAX_CANDIDATES = 8
EVIDENCE_BITS = 20  # a hit is a record's number above this many bits of evidence
_EVIDENCE, _NUMBER = (1 << EVIDENCE_BITS) - 1, (1 << KEY_BITS) - 1
_LEAST_SHARE = 0.2  # of the best candidate's evidence


@inner
def _offer(ranks: Ints, count: int, rank: int) -> int:
    """Insert into a falling list, if there is a place. Returns its new length."""
    at = count
    while at and ranks[np.uint64(at - 1)] < rank:
        ranks[np.uint64(at)] = ranks[np.uint64(at - 1)]
        at -= 1
    ranks[np.uint64(at)] = rank
    return min(count + 1, MAX_CANDIDATES)


@kernel
def best_candidates(levels: tuple[Ragged, ...], own_numbers: Ints, first: int, end: int) -> Ragged:
    """For each of these rows, the other records with the most evidence, summed over their hits on all levels."""
    rows, most_hits = end - first, 0
    for row in range(first, end):
        row_hits = 0
        for hits in levels:
            row_hits += hits.starts[row + 1] - hits.starts[row]
        most_hits = max(most_hits, row_hits)
    mask = 4 * table_size(most_hits) - 1
    table = np.zeros(mask + 1, np.int64)  # of hits, whose evidence adds up in place
    taken = np.empty(most_hits + 1, np.int64)
    ranks = np.empty(MAX_CANDIDATES + 1, np.int64)  # by evidence, then by age
    candidates, starts = np.empty(rows * MAX_CANDIDATES, np.int64), np.zeros(rows + 1, np.int64)
    for row in range(first, end):
        found = count = 0
        for hits in levels:
            for i in range(hits.starts[row], hits.starts[row + 1]):
                hit = hits.values[np.uint64(i)]
                number = hit >> EVIDENCE_BITS
                at = mix(mask, number) & mask
                while table[at] and table[at] >> EVIDENCE_BITS != number:
                    at = (at + 1) & mask
                taken[found] = at
                found += table[at] == 0
                table[at] = hit + (table[at] & _EVIDENCE)
        for i in range(found):
            hit, table[taken[i]] = table[taken[i]], 0
            if hit >> EVIDENCE_BITS != own_numbers[row]:
                count = _offer(ranks, count, (hit & _EVIDENCE) << KEY_BITS | _NUMBER - (hit >> EVIDENCE_BITS))
        while count and ranks[count - 1] >> KEY_BITS < _LEAST_SHARE * (ranks[0] >> KEY_BITS):
            count -= 1
        for i in range(count):
            candidates[starts[row - first] + i] = _NUMBER - (ranks[i] & _NUMBER)
        starts[row - first + 1] = starts[row - first] + count
    return Ragged(candidates[: starts[rows]], starts)
