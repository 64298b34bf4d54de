"""Of all the records that share a key with a new one, keep the few that are worth fetching and scoring."""

import numpy as np

from matcher.compiled import Ints, inner, kernel, mix, table_size
from matcher.ragged import Ragged

MAX_CANDIDATES = 8
EVIDENCE_BITS = 16  # a hit is a record's number above this many bits of evidence
_LEAST_SHARE = 0.25  # of the best candidate's evidence


@inner
def _offer(numbers: Ints, evidences: Ints, count: int, number: int, evidence: int) -> int:
    """Insert into a list ranked by evidence, then by age, if there is a place. Returns its new length."""
    at = count
    while at and (evidences[at - 1] < evidence or (evidences[at - 1] == evidence and numbers[at - 1] > number)):
        numbers[at], evidences[at] = numbers[at - 1], evidences[at - 1]
        at -= 1
    numbers[at], evidences[at] = number, evidence
    return min(count + 1, MAX_CANDIDATES)


@kernel
def best_candidates(levels: tuple[Ragged, ...], own_numbers: Ints) -> Ragged:
    """For each row, the other records with the most evidence, summed over their hits on all levels."""
    rows = len(levels[0].starts) - 1
    most_hits = 0
    for row in range(rows):
        row_hits = 0
        for hits in levels:
            row_hits += hits.starts[row + 1] - hits.starts[row]
        most_hits = max(most_hits, row_hits)
    mask = 4 * table_size(most_hits) - 1
    table = np.zeros(mask + 1, np.int64)  # of hits, whose evidence adds up in place
    taken = np.empty(most_hits + 1, np.int64)
    numbers, evidences = np.empty(MAX_CANDIDATES + 1, np.int64), np.empty(MAX_CANDIDATES + 1, np.int64)
    candidates, starts = np.empty(rows * MAX_CANDIDATES, np.int64), np.zeros(rows + 1, np.int64)
    for row in range(rows):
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
                table[at] = hit + (table[at] & ((1 << EVIDENCE_BITS) - 1))
        for i in range(found):
            hit, table[taken[i]] = table[taken[i]], 0
            if hit >> EVIDENCE_BITS != own_numbers[row]:
                count = _offer(numbers, evidences, count, hit >> EVIDENCE_BITS, hit & ((1 << EVIDENCE_BITS) - 1))
        while count and evidences[count - 1] < _LEAST_SHARE * evidences[0]:
            count -= 1
        for i in range(count):
            candidates[starts[row] + i] = numbers[i]
        starts[row + 1] = starts[row] + count
    return Ragged(candidates[: starts[rows]], starts)
