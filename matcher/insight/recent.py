"""The latest duplicates, and the latest pairs that are worth a person's look.

Both are read from the stored records, newest first. So they cost the stream nothing, and no list can go out of date.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from matcher.bodies import identities
from matcher.compiled import Ints
from matcher.decisions import APART
from matcher.desk import Desk
from matcher.engine import Engine
from matcher.errors import NotStored
from matcher.insight.explanation import explain
from matcher.lookup import Identity
from matcher.ragged import distinct

_RECORDS_PER_TURN = 500  # writers wait no longer than these take
_MOST_RECORDS = 10_000  # that one call goes through

_Finder = Callable[[Desk, Ints], dict[int, int]]  # for some of these records, the other record of a pair


def duplicates(engine: Engine, most: int, before: int | None = None) -> dict[str, Any]:
    return _latest(engine, _linked, most, before)


def possible_duplicates(engine: Engine, most: int, before: int | None = None) -> dict[str, Any]:
    return _latest(engine, _doubtful, most, before)


def _latest(engine: Engine, finder: _Finder, most: int, before: int | None) -> dict[str, Any]:
    """Explanations of `pairs`, and the `next` value of `before`, which is None once the oldest record is reached."""
    count = engine.store.read_state().next_record
    end = count if before is None else min(before, count)
    last, pairs = max(end - _MOST_RECORDS, 0), list[tuple[int, Identity, Identity]]()
    while end > last and len(pairs) < most:
        numbers = np.arange(max(end - _RECORDS_PER_TURN, last), end)
        pairs += engine.inspect(partial(_named_pairs, finder, numbers))[: most - len(pairs)]
        end = pairs[-1][0] if len(pairs) == most else int(numbers[0])
    explanations = []
    for _, a, b in pairs:
        with suppress(NotStored):  # it has been deleted since
            explanations.append(explain(engine, a, b))
    return {"pairs": explanations, "next": end or None}


def _named_pairs(finder: _Finder, numbers: Ints, desk: Desk) -> list[tuple[int, Identity, Identity]]:
    stock = desk.stock()
    partners = finder(desk, numbers[stock.read(numbers).entities > 0])
    both, _ = distinct(np.array([*partners, *partners.values()], np.int64))
    named = dict(zip(both.tolist(), zip(*identities(stock.read(both).bodies, stock.names), strict=True), strict=True))
    return [(number, named[number], named[partners[number]]) for number in sorted(partners, reverse=True)]


def _linked(desk: Desk, numbers: Ints) -> dict[int, int]:
    """Each record's first link to an older one."""
    stock = desk.stock()
    links = np.sort(stock.store.read_links(distinct(stock.read(numbers).entities)[0]).values.reshape(-1, 2))
    return {later: earlier for earlier, later in links[np.isin(links[:, 1], numbers)][::-1].tolist()}


def _doubtful(desk: Desk, numbers: Ints) -> dict[int, int]:
    """The best earlier candidate of each record that joined none, if the model in force calls the match possible."""
    stock, judge = desk.stock(), desk.judge()
    candidates = stock.candidates(numbers)
    compared, places = distinct(np.concatenate([numbers[candidates.owners], candidates.values]))
    records, (left, right) = stock.read(compared), places.reshape(2, -1)
    earlier = records.arrivals[right] < records.arrivals[left]
    joined = left[earlier & (records.entities[left] == records.entities[right])]
    left, right = (side[earlier & ~np.isin(left, joined)] for side in (left, right))
    scores = judge.compare(records.bodies, left, right).scores
    scores = desk.decisions.overruled(scores, compared[left], compared[right], APART, 0)
    scores = judge.among_rivals(scores, left, right, both_sides=False)
    rising = [pair for pair in scores.argsort() if scores[pair] >= judge.weighting.possible_from]
    return {int(compared[left[pair]]): int(compared[right[pair]]) for pair in rising}
