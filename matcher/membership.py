"""An entity's records. Its links name them, and an entity of one record has that record's number in a note."""

import numpy as np

from matcher.compiled import Ints, kernel
from matcher.graph import NO_ENTITY
from matcher.ragged import Ragged, among, distinct
from matcher.store import Changes, State, Store

_ENTITIES_PER_NOTE = 64  # each has its record's number + 1, or 0. That may be out of date while the entity has links.
_KEY = b"lone:%d"
_BLANK = bytes(8 * _ENTITIES_PER_NOTE)


def members_of(store: Store, entities: Ints) -> Ragged:
    """The record numbers of these distinct entities, oldest first. One that does not exist has none."""
    links = store.read_links(entities)
    lone = np.flatnonzero(links.lengths == 0)
    _, noted, places = _read(store, entities[lone])
    owners, numbers = np.append(links.owners, lone), np.append(links.values, noted[places] - 1)
    order = np.lexsort((numbers, owners))
    owners, numbers = owners[order], numbers[order]
    kept = (numbers >= 0) & ((np.diff(numbers, prepend=-1) != 0) | (np.diff(owners, prepend=-1) != 0))
    return Ragged.grouped(owners[kept], numbers[kept], len(entities))


def note_lone_records(store: Store, state: State, changes: Changes) -> None:
    """Add to a commit the notes on the entities that it leaves with one record, or with none."""
    numbers, written, linked = changes.record_numbers, changes.records.entities, changes.linked_entities
    lone = (written != NO_ENTITY) & ~among(written, linked)
    held = [(written[lone], numbers[lone] + 1)]  # entities and what they hold; each source outranks the next
    rewritten = numbers[numbers < state.next_record]
    if len(cleared := changes.cleared_entities):
        parted = cleared[~among(cleared, linked)]
        links = store.read_links(parted)
        stayed = ~among(links.values, rewritten)
        held.append((parted[links.owners[stayed]], links.values[stayed] + 1))
    if len(rewritten):
        held.append((store.read_records(rewritten).entities, np.zeros(len(rewritten), np.int64)))
    entities, values = map(np.concatenate, zip(*held, strict=True))
    if len(entities):
        keys, noted, places = _read(store, entities)
        _put_backwards(noted, places, values)
        notes = noted.view(f"V{len(_BLANK)}").tolist()
        changes.notes |= {key: b"" if note == _BLANK else note for key, note in zip(keys, notes, strict=True)}


@kernel
def _put_backwards(array: Ints, places: Ints, values: Ints) -> None:
    for i in range(len(places) - 1, -1, -1):
        array[places[i]] = values[i]


def _read(store: Store, entities: Ints) -> tuple[list[bytes], Ints, Ints]:
    """The keys of the notes that hold these entities, those notes end to end, and each entity's place in them."""
    groups, places = distinct(entities // _ENTITIES_PER_NOTE)
    keys = [_KEY % group for group in groups.tolist()]
    noted = np.frombuffer(bytearray().join(note or _BLANK for note in store.read_notes(keys)), "<i8")
    return keys, noted, places * _ENTITIES_PER_NOTE + entities % _ENTITIES_PER_NOTE
