"""What a sample of records shows about each field (section 2.2 of the positional paper)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from matcher.ragged import Ragged
from matcher.text import Text

LONG_VALUE = 50
UNCLUSTERED_VALUE = 100


@dataclass(frozen=True)
class FieldProfile:
    """Each figure is a percentage of the sampled records."""

    uniqueness: float
    nulls: float
    long_values: float


def count_clusters(values: Sequence[str]) -> int:
    """A value joins the shortest value that is its prefix, and all values over 100 characters form one cluster.

    >>> count_clusters(["john", "johnson", "johnny", "mary", "mary"])
    2
    """
    short = sorted(value for value in values if len(value) <= UNCLUSTERED_VALUE)
    clusters = int(len(short) < len(values))
    root = None
    for value in short:
        if root is None or not value.startswith(root):
            root = value
            clusters += 1
    return clusters


def profile(sample: Text, names: Sequence[str]) -> dict[str, FieldProfile]:
    """Profile each field that has a value in the sample. The values of an array count as one, joined."""
    size = len(sample.record_starts) - 1
    records = Ragged(sample.value_fields, sample.record_starts).owners
    opens_field = np.flatnonzero(np.diff(records, prepend=-1) | np.diff(sample.value_fields, prepend=-1))
    joined = sample._replace(value_starts=sample.value_starts[np.append(opens_field, len(records))])
    fields, places = np.unique(sample.value_fields[opens_field], return_inverse=True)
    columns = Ragged.grouped(places, np.array(joined.strings(), object), len(fields))
    profiles = {}
    for field, start, end in zip(fields.tolist(), columns.starts[:-1], columns.starts[1:], strict=True):
        values = columns.values[start:end].tolist()
        clusters = count_clusters(values)
        profiles[names[field]] = FieldProfile(
            uniqueness=100 * clusters / size if clusters > 1 else 0,
            nulls=100 * (size - len(values)) / size,
            long_values=100 * sum(len(value) > LONG_VALUE for value in values) / size,
        )
    return profiles
