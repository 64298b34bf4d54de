"""Tuned code against the plain way of doing the same."""

import numpy as np
import orjson
import pytest
from numba import njit

from matcher import Deduplicator, cores, memory_tables
from matcher.adaptive.network import layer
from matcher.outbox import record_id_of
from matcher.processor import WIDTH
from matcher.ragged import Ragged, among
from matcher.table import look_up, new_table
from matcher.text import normalise_strings


@pytest.mark.parametrize("inputs", [1, 5, 75])
def test_a_layer_is_a_matrix_product(inputs):
    rng = np.random.default_rng(inputs)
    rows, weights, biases = (
        rng.normal(size=shape).astype("f4") for shape in ((40, inputs), (inputs, WIDTH), (3, WIDTH))
    )
    rows[rng.random(rows.shape) < 0.5] = 0
    bias_rows = rng.integers(3, size=len(rows))
    expected = np.maximum(rows @ weights + biases[bias_rows], 0)
    assert layer(rows, weights, biases, bias_rows, 0.0) == pytest.approx(expected, abs=1e-4)


def test_the_block_table_keeps_every_block_as_it_grows(monkeypatch):
    monkeypatch.setattr(memory_tables, "_SLOTS_MOVED_AT_ONCE", 100)
    rng, table, expected = np.random.default_rng(1), memory_tables.BlockTable(), {}
    for _ in range(60):
        keys = rng.choice(20_000, 200, replace=False) << 20
        lengths = rng.choice([0, 1, 1, 2, 9], len(keys))
        blocks = Ragged.from_lengths(rng.integers(1 << 40, size=lengths.sum()), lengths)
        table.write(keys, blocks)
        expected |= zip(keys.tolist(), blocks.to_bytes(), strict=True)
    assert table.read(np.array(list(expected))).to_bytes() == list(expected.values())


@njit
def look_up_all(table, keys):
    return [look_up(table, key) for key in keys]


@pytest.mark.parametrize("size", [0, 1, 512, 513, 5_000])
def test_a_table_is_a_dict(size):
    rng = np.random.default_rng(size)
    keys, values = rng.integers(-(2**63), 2**63, size + 5_000), rng.integers(1, 99, size)
    assert look_up_all(new_table(keys[:size], values), keys) == values.tolist() + [0] * 5_000


@pytest.mark.parametrize("size", [0, 1, 60])
def test_among_is_isin(size):
    rng = np.random.default_rng(size)
    values, others = rng.integers(100, size=200), rng.choice(100, size, replace=False)
    assert (among(values, others) == np.isin(values, others)).all()


@pytest.mark.parametrize("threads", [1, 2, 8])
@pytest.mark.parametrize("rows", [0, 1, 700, 701, 9_999])
def test_parts_cover_the_rows_in_order(monkeypatch, threads, rows):
    monkeypatch.setattr(cores, "_MOST_THREADS", threads)
    parts = cores.in_parts(rows, range, 700)
    assert [row for part in parts for row in part] == list(range(rows))
    assert max(map(len, parts)) <= 700


def test_a_new_character_is_learned_wherever_it_lies_among_plain_text():
    for length in range(300):
        char = chr(0x7000 + length)
        assert normalise_strings(["a" * length, "b", char, "c" * 200]).strings()[-3:] == ["b", char, "c" * 200]


@pytest.mark.parametrize("text", ["a", ',"entity_id":', "x,", "\\", 'ż\n","entity_id":"e9"}'])
def test_an_events_key_is_its_record_id(text):
    events = Deduplicator().add([{"id": "first", text: "Ada Lis"}, {"id": text, text: "Ada Lis"}], source=text)
    assert [record_id_of(orjson.dumps(event)) for event in events] == ["first", text]
