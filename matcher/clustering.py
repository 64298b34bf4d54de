"""Entities from scored pairs, all at once: the two clusters that match best are joined, again and again.

Candidates are the likest records, so a few of them can chain clusters that have little in common. Before two clusters
are joined, enough of their pairs must have been scored; where too few have, more are drawn at random.
"""

import heapq
import math
from collections.abc import Callable

import numpy as np

from matcher.compiled import Floats, Ints, inner, kernel, mix
from matcher.decisions import APART_SCORE, TOGETHER_SCORE
from matcher.graph import root
from matcher.ragged import Ragged, distinct
from matcher.verdicts import linkage

_ROUNDS = 4  # of drawing; clusters that are still in doubt after them stay apart
_SPARE_PAIRS = 2  # drawn beyond the need, which will grow with the clusters


def cluster(
    left: Ints,
    right: Ints,
    scores: Floats,
    sources: Ints,
    threshold: float,
    score: Callable[[Ints, Ints], Floats] | None,
) -> tuple[Ints, Ints, Ints, Floats]:
    """Each record's cluster, and all pairs that were scored. No two records of a cluster share a bit of `sources`.

    `left[i] > right[i]`. Without a function to `score` more pairs, one match is enough to join two clusters.
    A pair with APART_SCORE is never in one cluster. One with TOGETHER_SCORE is, unless such a pair prevents it.
    """
    records = len(sources)
    for rounds_left in range(_ROUNDS, -1, -1):
        clusters, doubts = _join(left, right, scores, sources, float(threshold), score is not None)
        if not (score and len(doubts) and rounds_left):
            break
        doubted = np.unique(pair_codes(clusters[doubts[::2]], clusters[doubts[1::2]], records))
        drawn = _draw(Ragged.grouped(clusters, np.arange(records), records), *np.divmod(doubted, records))
        codes = distinct(np.concatenate([pair_codes(left, right, records), drawn]))[0]
        if len(codes) == len(left):
            break
        more_left, more_right = np.divmod(codes[len(left) :], records)
        left, right = np.append(left, more_left), np.append(right, more_right)
        scores = np.append(scores, score(more_left, more_right))
    return clusters, left, right, scores


def pair_codes(a: Ints, b: Ints, records: int) -> Ints:
    """One number for each pair, in either order. Dividing it by `records` gives the later record and the earlier."""
    return np.asarray(np.maximum(a, b) * records + np.minimum(a, b))


@inner
def _code(a: int, b: int, records: int) -> int:
    return max(a, b) * records + min(a, b)


@inner
def _pairs_needed(pairs: int) -> int:
    return min(pairs, int(1.5 * math.log2(pairs) + 1))


@kernel
def _draw(members: Ragged, these: Ints, those: Ints) -> Ints:
    """The codes of some pairs across each two clusters, spread evenly over them."""
    codes = [0 for _ in range(0)]
    for doubt in range(len(these)):
        a, b = members.starts[these[doubt]], members.starts[those[doubt]]
        a_size, b_size = members.starts[these[doubt] + 1] - a, members.starts[those[doubt] + 1] - b
        wanted = min(_pairs_needed(a_size * b_size) + _SPARE_PAIRS, a_size * b_size) if a != b else 0
        for i in range(wanted):
            span = a_size * b_size // wanted
            pair = i * span + mix(mix(a, b), i) % span
            codes.append(
                _code(members.values[a + pair // b_size], members.values[b + pair % b_size], len(members.values))
            )
    return np.array(codes)


@kernel
def _join(left: Ints, right: Ints, scores: Floats, sources: Ints, threshold: float, whole: bool) -> tuple[Ints, Ints]:
    """Each record's cluster, as one of its records, and records of two clusters that need more pairs, flattened.

    All pairs between two clusters are folded into one of them, which holds their best score, their sum and their count.
    """
    records, pairs = len(sources), len(scores)
    parents, sources, sizes = np.arange(records), sources.copy(), np.ones(records, np.int64)
    bests, sums, counts = scores.copy(), scores.copy(), np.ones(pairs, np.int64)
    first_end, next_end = np.full(records, -1), np.empty(2 * pairs, np.int64)  # pair i has the ends 2i and 2i + 1
    between, doubts = {-1: -1}, [0 for _ in range(0)]
    queue = [(-scores[pair], pair, 1) for pair in range(pairs) if scores[pair] >= threshold]
    heapq.heapify(queue)
    for pair in range(pairs):
        between[_code(left[pair], right[pair], records)] = pair
        for end, record in ((2 * pair, left[pair]), (2 * pair + 1, right[pair])):
            next_end[end], first_end[record] = first_end[record], end
    while queue:
        _, pair, count = heapq.heappop(queue)
        if count != counts[pair]:
            continue
        kept, gone = root(parents, left[pair]), root(parents, right[pair])
        if sizes[kept] < sizes[gone]:
            kept, gone = gone, kept
        if sums[pair] == APART_SCORE or (sources[kept] & sources[gone] and bests[pair] < TOGETHER_SCORE):
            continue
        if whole and linkage(bests[pair], sums[pair] / count, sizes[gone], threshold) < threshold:
            continue
        if whole and bests[pair] < 1 and count < _pairs_needed(sizes[kept] * sizes[gone]):
            doubts.extend((kept, gone))
            continue
        counts[pair], end = 0, first_end[gone]
        while end >= 0:
            moving, following = end // 2, next_end[end]
            if counts[moving]:
                other = root(parents, left[moving] if end & 1 else right[moving])
                folded = between.setdefault(_code(kept, other, records), moving)
                if folded == moving:
                    next_end[end], first_end[kept] = first_end[kept], end
                else:
                    bests[folded], sums[folded] = max(bests[folded], bests[moving]), sums[folded] + sums[moving]
                    counts[folded], counts[moving] = counts[folded] + counts[moving], 0
                    best = bests[folded]
                    score = linkage(best, sums[folded] / counts[folded], 1, threshold) if whole else best
                    if score >= threshold:
                        heapq.heappush(queue, (-score, folded, counts[folded]))
            end = following
        parents[gone] = kept
        sources[kept] |= sources[gone]
        sizes[kept] += sizes[gone]
    return np.array([root(parents, record) for record in range(records)]), np.array(doubts)
