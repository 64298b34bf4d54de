"""One suite for every store."""

import random
from dataclasses import replace

import numpy as np
import pytest

from matcher.model import Model
from matcher.ragged import Ragged
from matcher.store import KEY_BITS, Changes, Destination, Records, State

TOP = 2**KEY_BITS - 1


@pytest.fixture(params=["memory", "file", "redis", "cluster"])
def store(request, new_store):
    return new_store(request.param)


def ints(values):
    return np.array(list(values), np.int64)


def ragged(rows):
    return Ragged.from_bytes([ints(row).tobytes() for row in rows], np.int64)


def rows_of(found):
    return [np.frombuffer(row, np.int64).tolist() for row in found.to_bytes()]


def commit(store, **changes):
    with store.turn() as state:
        store.commit(Changes(changes.pop("state", state), **changes))


def test_an_empty_store(store):
    assert (store.read_state(), store.read_names(0), store.read_outbox("x")) == (State(), [], {})
    assert rows_of(store.read_blocks(ints([0, TOP]))) == rows_of(store.read_links(ints([0, 9]))) == [[], []]
    assert store.read_records(ints([3])).bodies.to_bytes() == [b""]
    assert rows_of(store.read_blocks(ints([]))) == rows_of(store.read_links(ints([]))) == []
    assert store.read_records(ints([])).entities.tolist() == []


def test_state_and_names(store):
    state = replace(State(), sequence=2**60, model=Model(3, 64, {"ż": 1 / 3}, {"ż": 1.0}), offsets={"t:0": 5})
    state = replace(state, destinations={"t": Destination("kafka:e", emit_new=True)})
    commit(store, state=state, names=["a", "", "{ż}:"])
    commit(store, names=["b"])
    assert (store.read_state(), store.read_names(1)) == (state, ["", "{ż}:", "b"])


def test_the_profile_stays_until_it_is_replaced(store):
    assert store.read_profile() == b""
    commit(store, profile=b"\0first")
    commit(store, names=["a"])
    assert store.read_profile() == b"\0first"
    commit(store, profile=b"")
    assert store.read_profile() == b""


def test_notes_behave_as_a_dict(store):
    keys = [bytes([number, 0]) for number in range(100)]
    commit(store, notes={key: key * 2 for key in keys})
    commit(store, notes={keys[0]: b"", keys[1]: b"\0", b"never there": b""})
    assert store.read_notes([*keys, b"?"]) == [b"", b"\0", *(key * 2 for key in keys[2:]), b""]
    assert store.read_notes([]) == []


def test_records_are_written_replaced_and_erased(store):
    def write(numbers, entities, bodies):
        records = Records(ints(entities), ints(entity // 2 for entity in entities), Ragged.from_bytes(bodies))
        commit(store, record_numbers=ints(numbers), records=records)

    write([0, 1, 2], [TOP, 4, 6], [b"\0\xff", b"one", b"two"])
    write([2, 1], [8, 0], [b"longer" * 1000, b""])
    found = store.read_records(ints([2, 7, 1, 0]))
    assert (found.entities.tolist(), found.arrivals.tolist()) == ([8, 0, 0, TOP], [4, 0, 0, TOP // 2])
    assert found.bodies.to_bytes() == [b"longer" * 1000, b"", b"", b"\0\xff"]


def test_blocks_and_links_behave_as_dicts(store):
    rng, blocks, links = random.Random(1), {}, {}
    # Many keys differ in their high bits only, and so share a bucket.
    keys = list({0, TOP, *(rng.getrandbits(KEY_BITS - 16) << 16 | rng.randrange(50) for _ in range(500))})
    for _ in range(40):
        written = {key: rng.choices([0, 1, TOP, 77], k=rng.randint(0, 16)) for key in rng.sample(keys, 60)}
        cleared = rng.sample(range(1, 40), 4)
        linked = {entity: rng.choices(range(99), k=2 * rng.randint(1, 3)) for entity in rng.sample(range(1, 40), 9)}
        commit(
            store,
            block_keys=ints(written),
            blocks=ragged(written.values()),
            cleared_entities=ints(cleared),
            linked_entities=ints(linked),
            links=ragged(linked.values()),
        )
        blocks |= written
        links |= {entity: [] for entity in cleared}
        links |= {entity: links.get(entity, []) + added for entity, added in linked.items()}
        assert rows_of(store.read_blocks(ints(keys))) == [blocks.get(key, []) for key in keys]
        assert rows_of(store.read_links(ints(range(40)))) == [links.get(entity, []) for entity in range(40)]


def test_the_index_keeps_every_entry_as_it_grows(store):
    keys = np.unique(np.random.default_rng(1).integers(0, TOP, 330_000))
    entries = keys.repeat(8) ^ np.tile(np.arange(8), len(keys))
    blocks = Ragged.from_lengths(entries, np.full(len(keys), 8))
    for part in np.array_split(np.random.default_rng(2).permutation(len(keys)), 6):
        commit(store, block_keys=keys[part], blocks=blocks.take(part))
    found = store.read_blocks(keys)
    assert np.array_equal(found.values, blocks.values)
    assert np.array_equal(found.starts, blocks.starts)


def test_the_outbox_keeps_messages_in_order_until_acknowledged(store):
    for number in range(40):
        commit(store, outbox={"a": b"%d" % number, "b": b"other"})
    assert store.read_outbox("a") == store.read_outbox("a")
    assert store.outbox_depth("a") == 40
    delivered = []
    while messages := store.read_outbox("a"):
        delivered += messages.values()
        store.acknowledge("a", list(messages))
        store.acknowledge("a", list(messages))
    assert delivered == [b"%d" % number for number in range(40)]
    assert store.outbox_depth("a") == 0
    assert set(store.read_outbox("b").values()) == {b"other"}


def test_a_failed_turn_frees_the_store(store):
    with pytest.raises(ZeroDivisionError), store.turn():
        raise ZeroDivisionError
    commit(store, names=["a"])
    assert store.read_names(0) == ["a"]
