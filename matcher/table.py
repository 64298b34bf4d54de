"""A fixed table from hashes to positive integers, which kernels can read."""

import numpy as np

from matcher.compiled import Ints, inner, kernel, table_size


@inner
def _slot(table: Ints, key: int) -> int:
    at = (key >> 8) & (len(table) - 1)
    while table[at, 1] and table[at, 0] != key:
        at = (at + 1) & (len(table) - 1)
    return at


@inner
def look_up(table: Ints, key: int) -> int:
    """0 for a key that is not there."""
    return int(table[_slot(table, key), 1])


@kernel
def new_table(keys: Ints, values: Ints) -> Ints:
    """A key that is given several times gets the bits of all its values."""
    table = np.zeros((table_size(len(keys)), 2), np.int64)
    for i in range(len(keys)):
        at = _slot(table, keys[i])
        table[at, 0] = keys[i]
        table[at, 1] |= values[i]
    return table
