"""Stored records, found by their ids."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from matcher.arrivals import identify
from matcher.bodies import identities, pack
from matcher.compiled import Ints
from matcher.errors import InvalidRecord, NotStored
from matcher.ragged import Ragged
from matcher.stock import Stock

Identity = tuple[str, str]  # a source and an id
Name = tuple[str | None, str]  # the same, where the source may be left open


def look_up(stock: Stock, wanted: Iterable[Identity]) -> dict[Identity, tuple[int, int]]:
    """The number and the entity of those that are stored."""
    by_source = defaultdict(list)
    for source, record_id in wanted:
        by_source[source].append(record_id.encode(errors="surrogatepass"))
    found: dict[Identity, tuple[int, int]] = {}
    for source in by_source.keys() & stock.state.sources:
        count, ids = len(by_source[source]), Ragged.from_bytes(by_source[source])
        no_fields = Ragged(np.empty(0, np.int64), np.zeros(count + 1, np.int64))
        bodies = pack(stock.names.index(source), ids, Ragged.empty(np.uint8), no_fields)
        # Only a stored record can be deleted, so these arrivals are the ones that exist.
        arrivals = identify(stock.store, stock.state, bodies, np.ones(count, np.bool_), np.zeros(count, np.bool_), 1)
        places = zip(arrivals.numbers.tolist(), arrivals.earlier.entities.tolist(), strict=True)
        found |= zip(zip(*identities(arrivals.earlier.bodies, stock.names), strict=True), places, strict=True)
    return found


def numbers_of(stock: Stock, names: Sequence[Name]) -> dict[Name, int]:
    """Those that are stored. An id without a source must be in one source only."""
    meanings = {
        (source, record_id): [(one, record_id) for one in (stock.state.sources if source is None else [source])]
        for source, record_id in names
    }
    found = look_up(stock, (identity for possible in meanings.values() for identity in possible))
    numbers = {}
    for name, possible in meanings.items():
        if len(stored := [identity for identity in possible if identity in found]) > 1:
            sources = ", ".join(repr(source) for source, _ in stored)
            raise InvalidRecord(f"the id {name[1]!r} is in several sources, so name one of them: {sources}")
        if stored:
            numbers[name] = found[stored[0]][0]
    return numbers


def stored_numbers(stock: Stock, names: Sequence[Name]) -> Ints:
    """Raises NotStored unless all are there."""
    numbers = numbers_of(stock, names)
    if missing := [name[1] for name in names if name not in numbers]:
        raise NotStored(f"there is no record {missing[0]!r}")
    return np.array([numbers[name] for name in names])
