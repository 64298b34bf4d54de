"""An entity's records. Its links name them, and an entity of one record has that record's number in a note."""

import numpy as np

from matcher.compiled import Ints
from matcher.graph import NO_ENTITY
from matcher.ragged import Ragged, distinct
from matcher.store import Changes, State, Store

_ENTITIES_PER_NOTE = 64  # each has its record's number + 1, or 0. That may be out of date while the entity has links.
_BLANK = bytes(8 * _ENTITIES_PER_NOTE)


def members_of(store: Store, entities: Ints) -> Ragged:
    """The record numbers of these distinct entities, oldest first. One that does not exist has none."""
    links = store.read_links(entities)
    lone = np.flatnonzero(links.lengths == 0)
    _, notes, places = _read(store, entities[lone])
    owners, numbers = np.append(links.owners, lone), np.append(links.values, notes.ravel()[places] - 1)
    order = np.lexsort((numbers, owners))
    owners, numbers = owners[order], numbers[order]
    kept = (numbers >= 0) & ((np.diff(numbers, prepend=-1) != 0) | (np.diff(owners, prepend=-1) != 0))
    return Ragged.grouped(owners[kept], numbers[kept], len(entities))


def note_lone_records(store: Store, state: State, changes: Changes) -> None:
    """Add to a commit the notes on the entities that it leaves with one record, or with none."""
    numbers, entities = changes.record_numbers, changes.records.entities
    if not len(numbers) + len(changes.cleared_entities):
        return
    lone = entities != NO_ENTITY
    if len(changes.linked_entities):
        lone &= ~np.isin(entities, changes.linked_entities)
    updates = [(entities[lone], numbers[lone] + 1)]  # later ones outrank earlier ones
    if len(changes.cleared_entities):
        parted = np.setdiff1d(changes.cleared_entities, changes.linked_entities)
        links = store.read_links(parted)
        stays = ~np.isin(links.values, numbers)
        updates.insert(0, (parted[links.owners[stays]], links.values[stays] + 1))
    if len(rewritten := numbers[numbers < state.next_record]):
        left = store.read_records(rewritten).entities
        updates.insert(0, (left, np.zeros_like(left)))
    changed, held = map(np.concatenate, zip(*updates, strict=True))
    keys, notes, places = _read(store, changed)
    notes.put(places, held)
    changes.notes |= {
        key: b"" if (note := row.tobytes()) == _BLANK else note for key, row in zip(keys, notes, strict=True)
    }


def _read(store: Store, entities: Ints) -> tuple[list[bytes], Ints, Ints]:
    """The keys of these entities' notes, the notes as rows, and each entity's place in all the rows together."""
    groups, rows = distinct(entities // _ENTITIES_PER_NOTE)
    keys = [b"lone:%d" % group for group in groups.tolist()]
    stored = bytearray().join(note or _BLANK for note in store.read_notes(keys))
    notes = np.frombuffer(stored, "<i8").reshape(-1, _ENTITIES_PER_NOTE)
    return keys, notes, rows * _ENTITIES_PER_NOTE + entities % _ENTITIES_PER_NOTE
