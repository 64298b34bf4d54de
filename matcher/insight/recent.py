"""The latest duplicates, and the latest pairs that are worth a look. Both go through the records, newest first."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from matcher.bodies import identities
from matcher.compiled import Ints
from matcher.desk import Desk
from matcher.doubts import possible_matches
from matcher.engine import Engine
from matcher.errors import NotStored
from matcher.graph import NO_ENTITY
from matcher.insight.explanation import explain
from matcher.lookup import Identity
from matcher.ragged import distinct

_RECORDS_PER_TURN = 1_000  # writers wait no longer than these take
_MOST_RECORDS = 20_000  # that one call goes through

_Finder = Callable[[Desk, Ints], dict[int, int]]  # for some of these records, the other record of a pair


def duplicates(engine: Engine, most: int, before: int | None = None) -> dict[str, Any]:
    return _latest(engine, _linked, most, before)


def possible_duplicates(engine: Engine, most: int, before: int | None = None) -> dict[str, Any]:
    return _latest(engine, _undecided, most, before)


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
    partners = finder(desk, numbers)
    both, _ = distinct(np.array([*partners, *partners.values()], np.int64))
    named = dict(zip(both.tolist(), zip(*identities(stock.read(both).bodies, stock.names), strict=True), strict=True))
    return [(number, named[number], named[partners[number]]) for number in sorted(partners, reverse=True)]


def _linked(desk: Desk, numbers: Ints) -> dict[int, int]:
    """Each record's first link to an older one."""
    stock = desk.stock()
    links = np.sort(stock.store.read_links(distinct(stock.read(numbers).entities)[0]).values.reshape(-1, 2))
    return {later: earlier for earlier, later in links[np.isin(links[:, 1], numbers)][::-1].tolist()}


def _undecided(desk: Desk, numbers: Ints) -> dict[int, int]:
    """The `possible` pairs that are still stored and apart, and that nobody has ruled on."""
    pairs = possible_matches(desk.stock().store, numbers)
    both, _ = distinct(np.array([*pairs, *pairs.values()], np.int64))
    entities = dict(zip(both.tolist(), desk.stock().read(both).entities.tolist(), strict=True))
    decided = {(one, other) for one, other, _ in desk.decisions.of(both).tolist()}
    return {a: b for a, b in pairs.items() if entities[b] not in (NO_ENTITY, entities[a]) and (a, b) not in decided}
