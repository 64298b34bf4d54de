"""An entity's records. Its links name them, and an entity of one record has that record's number in a note."""

import struct
from collections.abc import Iterable

import numpy as np

from matcher.compiled import Ints
from matcher.graph import NO_ENTITY
from matcher.ragged import Ragged
from matcher.store import Changes, State, Store

_ENTITIES_PER_NOTE = 64  # each has its record's number + 1, or 0. That may be out of date while the entity has links.
_KEY, _NUMBER = b"lone:%d", struct.Struct("<q")
_BLANK = bytes(_NUMBER.size * _ENTITIES_PER_NOTE)


def members_of(store: Store, entities: Ints) -> Ragged:
    """The record numbers of these distinct entities, oldest first. One that does not exist has none."""
    links = store.read_links(entities)
    lone = np.flatnonzero(links.lengths == 0)
    notes, places = _read(store, entities[lone].tolist()), zip(*divmod(entities[lone], _ENTITIES_PER_NOTE), strict=True)
    noted = np.array([_NUMBER.unpack_from(notes[group], at * _NUMBER.size)[0] for group, at in places], np.int64)
    owners, numbers = np.append(links.owners, lone), np.append(links.values, noted - 1)
    order = np.lexsort((numbers, owners))
    owners, numbers = owners[order], numbers[order]
    kept = (numbers >= 0) & ((np.diff(numbers, prepend=-1) != 0) | (np.diff(owners, prepend=-1) != 0))
    return Ragged.grouped(owners[kept], numbers[kept], len(entities))


def note_lone_records(store: Store, state: State, changes: Changes) -> None:
    """Add to a commit the notes on the entities that it leaves with one record, or with none."""
    numbers, linked = changes.record_numbers.tolist(), {NO_ENTITY, *changes.linked_entities.tolist()}
    held: dict[int, int] = {}  # by entity; each later source of them outranks the one before
    if rewritten := [number for number in numbers if number < state.next_record]:
        held = dict.fromkeys(store.read_records(np.array(rewritten)).entities.tolist(), 0)
    if parted := [entity for entity in changes.cleared_entities.tolist() if entity not in linked]:
        links, moved = store.read_links(np.array(parted)), set(rewritten)
        old = zip(links.owners.tolist(), links.values.tolist(), strict=True)
        held |= {parted[owner]: number + 1 for owner, number in old if number not in moved}
    written = zip(changes.records.entities.tolist(), numbers, strict=True)
    held |= {entity: number + 1 for entity, number in written if entity not in linked}
    notes = _read(store, held)
    for entity, number in held.items():
        _NUMBER.pack_into(notes[entity // _ENTITIES_PER_NOTE], entity % _ENTITIES_PER_NOTE * _NUMBER.size, number)
    changes.notes |= {_KEY % group: b"" if note == _BLANK else bytes(note) for group, note in notes.items()}


def _read(store: Store, entities: Iterable[int]) -> dict[int, bytearray]:
    """The notes that hold these entities, by their number."""
    groups = list({entity // _ENTITIES_PER_NOTE for entity in entities})
    notes = store.read_notes([_KEY % group for group in groups]) if groups else []
    return {group: bytearray(note or _BLANK) for group, note in zip(groups, notes, strict=True)}
