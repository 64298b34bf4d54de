"""Tuned code against the plain way of doing the same."""

import numpy as np
import pytest

from matcher import memory_tables
from matcher.adaptive.network import layer
from matcher.processor import WIDTH
from matcher.ragged import Ragged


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
