"""A step's outcome as events: plain dicts that follow event.schema.json."""

from collections.abc import Callable, Sequence
from hashlib import blake2b
from itertools import islice, pairwise
from typing import Any

from matcher.bodies import identities, source_values
from matcher.entities import CAUSES
from matcher.model import DECIMALS, Evidence
from matcher.regrouping import Shifts
from matcher.step import Step

VERSION = 1

Event = dict[str, Any]
Outcome = Step | Shifts

entity_id: Callable[[int], str] = "e%d".__mod__


def _event(kind: str, sequence: int, source: str, record_id: str, entity: int) -> Event:
    content = f"{sequence} {kind} {entity} {source}\0{record_id}"
    return {
        "version": VERSION,
        "type": kind,
        "event_id": blake2b(content.encode(), digest_size=12).hexdigest(),
        "sequence": sequence,
        "source": source,
        "record_id": record_id,
        "entity_id": entity_id(entity),
    }


def fields_of(why: Evidence, names: Sequence[str]) -> list[dict[str, dict[str, float]]]:
    fields = [names[field] for field in why.fields.tolist()]
    figures = zip(why.similarities.round(DECIMALS).tolist(), why.contributions.round(DECIMALS).tolist(), strict=True)
    parts = ({"similarity": similarity, "contribution": contribution} for similarity, contribution in figures)
    named = zip(fields, parts, strict=True)
    return [dict(islice(named, end - start)) for start, end in pairwise(why.starts.tolist())]


def _evidence(step: Step, emit_values: bool) -> dict[int, Event]:
    """For each row with a duplicate or possible match, the part of its event that says which and why."""
    rows = (step.best >= 0).nonzero()[0]
    if not len(rows):
        return {}
    pairs, names = step.best[rows], step.judge.names
    others = step.compared.bodies.take(step.other[pairs])
    evidence = [
        {
            "duplicate_of": record_id,
            "duplicate_of_source": source,
            "score": score,
            "model": step.state.model.number,
            "fields": fields,
        }
        for source, record_id, score, fields in zip(
            *identities(others, names),
            step.scores[pairs].tolist(),
            fields_of(step.scored.explain(pairs), names),
            strict=True,
        )
    ]
    if emit_values:
        own = source_values(step.arrivals.records.bodies.take(rows), names)
        for part, values, other_values in zip(evidence, own, source_values(others, names), strict=True):
            part.update(values=values, duplicate_of_values=other_values)
    return dict(zip(rows.tolist(), evidence, strict=True))


def _moves(step: Step) -> dict[int, list[tuple[str, str, int, Event]]]:
    """For each row that moved records: their source, id, new entity, and the rest of their event."""
    moves = step.resolution.moves
    by_row: dict[int, list[tuple[str, str, int, Event]]] = {}
    if len(moves.rows):
        records, places = step.versions.before(moves.numbers, moves.rows)
        sources, ids = identities(records.bodies, step.judge.names)
        for place, row, _, old, new, cause in zip(*(column.tolist() for column in (places, *moves)), strict=True):
            details = {"previous_entity_id": entity_id(old), "cause": CAUSES[cause]}
            by_row.setdefault(row, []).append((sources[place], ids[place], new, details))
    return by_row


def events_of(outcome: Outcome, emit_new: bool, emit_values: bool) -> list[Event]:
    """Call before the outcome is committed. `new` events take up their sequence numbers even when left out."""
    return _step_events(outcome, emit_new, emit_values) if isinstance(outcome, Step) else _shift_events(outcome)


def _shift_events(shifts: Shifts) -> list[Event]:
    return [
        _event("moved" if new else "removed", sequence, source, record_id, new or old)
        | ({"previous_entity_id": entity_id(old)} if new else {})
        | {"cause": shifts.cause}
        for sequence, (source, record_id, old, new) in enumerate(shifts.records, shifts.state.sequence + 1)
    ]


def _step_events(step: Step, emit_new: bool, emit_values: bool) -> list[Event]:
    evidence, moves = _evidence(step, emit_values), _moves(step)
    removal = {"cause": "expire" if step.expiring else "delete"}
    events = []
    sequence = step.state.sequence
    for row, (source, record_id, entity, deleted, duplicate) in enumerate(
        zip(
            *identities(step.arrivals.records.bodies, step.judge.names),
            step.resolution.row_entities.tolist(),
            step.arrivals.deleted.tolist(),
            step.duplicate.tolist(),
            strict=True,
        )
    ):
        sequence += 1
        if deleted:
            events.append(_event("removed", sequence, source, record_id, entity) | removal)
        elif duplicate:
            events.append(_event("duplicate", sequence, source, record_id, entity) | evidence[row])
        else:
            if emit_new:
                events.append(_event("new", sequence, source, record_id, entity))
            if row in evidence:
                sequence += 1
                events.append(_event("possible", sequence, source, record_id, entity) | evidence[row])
        for moved_source, moved_id, new_entity, details in moves.get(row, ()):
            sequence += 1
            events.append(_event("moved", sequence, moved_source, moved_id, new_entity) | details)
    return events
