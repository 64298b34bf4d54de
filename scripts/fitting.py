"""Gradient descent for the prior's networks. The forward pass mirrors matcher.adaptive.network, in NumPy."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from matcher.adaptive.network import WIDTH, Network, pool, probability
from matcher.compiled import Floats, Ints, Singles
from matcher.ragged import Ragged

_BATCH = 512
_RATE = 6e-3
_DECAY = 0.03
_BLUR = np.float32(0.15)


class Examples(NamedTuple):
    """Pairs from one stream, or from many."""

    rows: Singles
    row_facts: Ints  # each row's place in `field_facts`
    row_counts: Ints  # of each pair
    field_facts: Singles
    pairs: Singles
    stream_facts: Singles  # of each pair
    labels: Floats
    weights: Floats

    @classmethod
    def joined(cls, parts: Sequence["Examples"]) -> "Examples":
        offsets = np.cumsum([0, *(len(part.field_facts) for part in parts[:-1])])
        parts = [part._replace(row_facts=part.row_facts + offset) for part, offset in zip(parts, offsets, strict=True)]
        return cls._make(map(np.concatenate, zip(*parts, strict=True)))


def _with_ones(figures: Singles) -> Singles:
    return np.hstack([figures, np.ones((len(figures), 1), np.float32)])


def _blurred(facts: Singles, rng: np.random.Generator) -> Singles:
    """Exact facts would let a network tell the streams apart, and learn each by heart."""
    return facts + (facts != 0) * (facts != 1) * _BLUR * (rng.random(facts.shape, np.float32) - 0.5)


def _gradients(
    network: Network, examples: Examples, batch: Ints, row_places: Ragged, rng: np.random.Generator
) -> tuple[Network, float]:
    places = row_places.take(batch)
    rows, fields = examples.rows[places.values], examples.field_facts[examples.row_facts[places.values]]
    fields, streams = _blurred(fields, rng), _blurred(examples.stream_facts[batch], rng)
    hidden = np.maximum(rows @ network.row_weights + fields @ network.field_weights, 0)
    pooled = pool(hidden, places.starts, examples.pairs[batch])
    skip = len(pooled[0]) - len(network.pair_weights)  # a network without rows has no weights for their sum
    head = _with_ones(np.maximum(pooled[:, skip:] @ network.pair_weights + streams @ network.stream_weights, 0))
    chances, labels, weights = (
        probability(head @ network.output_weights),
        examples.labels[batch],
        examples.weights[batch],
    )
    loss = -(weights * np.log(np.where(labels, chances, 1 - chances) + 1e-7)).sum()

    errors = ((chances - labels) * weights / len(batch)).astype(np.float32)
    head_errors = np.outer(errors, network.output_weights[:WIDTH]) * (head[:, :WIDTH] > 0)
    row_errors = hidden if skip else (head_errors @ network.pair_weights[:WIDTH].T)[places.owners] * (hidden > 0)
    sums = rows.T @ row_errors, fields.T @ row_errors, pooled[:, skip:].T @ head_errors, streams.T @ head_errors
    return Network(*sums, errors @ head), float(loss)


def fit(examples: Examples, epochs: int, seed: int = 0) -> tuple[Network, float]:
    """Adam, with weight decay and a rate that falls to nothing. Returns the last epoch's mean loss too."""
    rng = np.random.default_rng(seed)
    examples = examples._replace(
        field_facts=_with_ones(examples.field_facts),
        stream_facts=_with_ones(examples.stream_facts),
        weights=examples.weights / examples.weights.mean(),
    )
    pooled = WIDTH * bool(len(examples.rows)) + examples.pairs.shape[1]
    sizes = examples.rows.shape[1], examples.field_facts.shape[1], pooled, examples.stream_facts.shape[1]
    shapes = [*((size, WIDTH) for size in sizes), WIDTH + 1]
    spreads = 0.15, 0.05, 0.1, 0.03, 0.1
    network = Network._make(rng.normal(0, *spec).astype(np.float32) for spec in zip(spreads, shapes, strict=True))
    means, squares = ([np.zeros_like(array) for array in network] for _ in range(2))
    row_places = Ragged.from_lengths(np.arange(len(examples.rows)), examples.row_counts)
    count = len(examples.labels)
    step, steps = 0, epochs * (count // _BATCH)
    for _ in range(epochs):
        total = 0.0
        for batch in np.array_split(rng.permutation(count), count // _BATCH):
            gradients, loss = _gradients(network, examples, batch, row_places, rng)
            step, total = step + 1, total + loss
            rate = _RATE * min(step / 200, 1 - step / steps)
            for array, gradient, mean, square in zip(network, gradients, means, squares, strict=True):
                mean += 0.1 * (gradient - mean)
                square += max(0.002, 1 / step) * (gradient * gradient - square)
                array -= rate * (mean / (np.sqrt(square) + 1e-7) + _DECAY * array)
                mean[np.abs(mean) < 1e-20] = 0  # denormal numbers are slow
    return network, total / count
