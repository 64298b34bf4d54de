"""The best matches for a record that is not stored."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from matcher.batch import Batch
from matcher.blocking import find
from matcher.bodies import identities, source_values
from matcher.desk import Desk
from matcher.engine import Engine
from matcher.events import entity_id, fields_of
from matcher.keys import first_keys
from matcher.ragged import Ragged
from matcher.store import Records

_NO_SOURCE = "\0"


def described(records: Records, names: Sequence[str]) -> list[dict[str, Any]]:
    """Stored records, as callers see them."""
    columns = *identities(records.bodies, names), records.entities.tolist(), source_values(records.bodies, names)
    return [
        {"source": source, "record_id": record_id, "entity_id": entity_id(entity), "values": values}
        for source, record_id, entity, values in zip(*columns, strict=True)
    ]


def search(engine: Engine, record: object) -> list[dict[str, Any]]:
    """The candidates and scores that the record would get if it arrived now, without those that score 0."""
    ignored = [*engine.settings.ignore_field, *filter(None, [engine.settings.version_field])]
    batch = Batch(replace(engine.settings, version_field=None, ignore_field=ignored), _NO_SOURCE)
    for _, error in batch.add([(0, record)]):
        raise error

    def look(desk: Desk) -> list[dict[str, Any]]:
        names, numbers = desk.names_with([batch.source, *batch.names])
        stock, judge, body = desk.stock(), desk.judge(names), batch.packed(slice(0, 1), numbers, 0)
        state = stock.state
        keys = first_keys(body, judge.rules)
        found = find(stock.store.read_blocks, keys, np.array([state.next_record]), state.arrivals).values
        records, left = stock.store.read_records(found), np.zeros(len(found), np.int64)
        scored = judge.compare(Ragged.stacked([body, records.bodies]), left, 1 + np.arange(len(found)))
        scores = judge.among_rivals(scored.scores, left, found, both_sides=False)
        best = np.lexsort((found, -scores))[: np.count_nonzero(scores)]
        if not len(best):
            return []
        matches = described(records.take(best), names), scores[best].tolist(), fields_of(scored.explain(best), names)
        return [match | {"score": score, "fields": fields} for match, score, fields in zip(*matches, strict=True)]

    return engine.inspect(look)
