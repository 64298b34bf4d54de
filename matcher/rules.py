"""What the user has ruled out, whatever the scores: matches across scopes, and within a source free of duplicates."""

from collections.abc import Sequence

import numpy as np

from matcher.bodies import read_cell
from matcher.compiled import Flags, Ints, kernel, mix
from matcher.ragged import Ragged
from matcher.settings import Settings


class Rules:
    def __init__(self, settings: Settings, names: Sequence[str]) -> None:
        self.uncompared = np.array([name == settings.scope_field for name in names], np.bool_)  # by field number
        self.any_clean_source = bool(settings.clean_source)
        self._scoped = bool(self.uncompared.any())
        self.any_rule = self._scoped or self.any_clean_source
        bits = {source: 1 << place for place, source in enumerate(settings.clean_source)}
        self._source_bits = np.array([bits.get(name, 0) for name in names], np.int64)

    def scopes(self, bodies: Ragged) -> Ints:
        """A hash of each record's scope, exactly as it is spelled; 0 for none."""
        if not self._scoped:
            return np.zeros(len(bodies.starts) - 1, np.int64)
        return _hash_field(bodies, int(self.uncompared.argmax()))

    def clean_sources(self, bodies: Ragged) -> Ints:
        """For each record, its source's own bit if that is free of duplicates, or else 0."""
        if not self.any_clean_source:
            return np.zeros(len(bodies.starts) - 1, np.int64)
        return self._source_bits[_sources(bodies)] * (bodies.lengths > 0)

    def allow(self, bodies: Ragged, left: Ints, right: Ints) -> Flags:
        scopes, sources = self.scopes(bodies), self.clean_sources(bodies)
        allowed: Flags = (scopes[left] == scopes[right]) & (sources[left] & sources[right] == 0)
        return allowed


@kernel
def _hash_field(bodies: Ragged, field: int) -> Ints:
    hashes = np.zeros(len(bodies.starts) - 1, np.int64)
    for row in range(len(hashes)):
        end = bodies.starts[row]
        while end < bodies.starts[row + 1]:
            is_identity = end == bodies.starts[row]
            name, start, end = read_cell(bodies.values, end)
            if name == field and not is_identity:
                for at in range(start, end):
                    hashes[row] = mix(hashes[row], bodies.values[at])
                hashes[row] = mix(hashes[row], end - start)
    return hashes


@kernel
def _sources(bodies: Ragged) -> Ints:
    sources = np.zeros(len(bodies.starts) - 1, np.int64)
    for row in range(len(sources)):
        if bodies.starts[row] < bodies.starts[row + 1]:
            sources[row] = read_cell(bodies.values, bodies.starts[row])[0]
    return sources
