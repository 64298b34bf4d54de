"""Rows whose id came earlier in the same run. Each replaces the earlier row, which is seldom meant in an export."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from matcher.batch import Batch
from matcher.compiled import Ints
from stream.inputs.files import InputFile

_MOST_SHOWN = 5


class Repeats:
    """Holds 16 bytes for each row."""

    def __init__(self) -> None:
        self._by_source: defaultdict[str, list[tuple[InputFile, Ints]]] = defaultdict(list)

    def noting(self, file: InputFile, batches: Iterator[Batch]) -> Iterator[Batch]:
        for batch in batches:
            hashes = np.fromiter(map(hash, batch.ids), np.int64, len(batch))  # never stored, so any hash will do
            counted = (hashes != hash("")) & ~batch.deleted(slice(None))
            if counted.any():
                places = np.fromiter(batch.positions, np.int64, len(batch))
                self._by_source[batch.source].append((file, np.array([hashes[counted], places[counted]])))
            yield batch

    def notices(self) -> Iterator[str]:
        for noted in self._by_source.values():
            files, parts = zip(*noted, strict=True)
            hashes, places = np.concatenate(parts, axis=1)
            rising = np.sort(hashes)
            if count := np.count_nonzero(rising[1:] == rising[:-1]):
                ends = np.cumsum([part.shape[1] for part in parts])
                _, firsts, groups = np.unique(hashes, return_index=True, return_inverse=True)
                for row in np.flatnonzero(firsts[groups] != np.arange(len(hashes)))[:_MOST_SHOWN]:
                    later, earlier = (
                        files[ends.searchsorted(at, "right")].where(places[at]) for at in (row, firsts[groups[row]])
                    )
                    yield f"{later}: repeats the id of {earlier}"
                yield (
                    f"repeated ids: {count:,}. A row replaces the earlier one with its id; "
                    "if they are different records, name another column with --id-field, or pass --id-field ''"
                )
