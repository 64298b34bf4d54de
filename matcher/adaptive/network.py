"""The small networks of the prior. Each sum is taken in one fixed order, so a pair scores the same in any batch."""

from functools import cache
from importlib.resources import files
from typing import NamedTuple

import numpy as np

from matcher.compiled import Floats, Ints, Singles, filling_kernel, kernel
from matcher.processor import WIDTH, add_rows


class Network(NamedTuple):
    """Each field's row goes through one layer, and the sum of those, with the pair's figures, through another.

    What is the same for all pairs, such as a field's kind, has weights of its own, to be folded into the biases.
    """

    row_weights: Singles
    field_weights: Singles
    pair_weights: Singles
    stream_weights: Singles
    output_weights: Singles  # and then the output's bias


class Prior(NamedTuple):
    novice: Network  # knows nothing of the stream's duplicates; its verdicts on a sample are the stream's experience
    expert: Network  # scores pairs, given that experience
    referee: Network  # corrects a score for the rival candidates; has no rows

    def arrays(self) -> dict[str, Singles]:
        return {
            f"{role}.{name}": array for role, net in self._asdict().items() for name, array in net._asdict().items()
        }


@cache
def shipped_prior() -> Prior:
    """Made by scripts/train."""
    with files("matcher.adaptive").joinpath("prior.npz").open("rb") as file, np.load(file) as arrays:
        return Prior(*(Network(*(arrays[f"{role}.{name}"] for name in Network._fields)) for role in Prior._fields))


def layer(inputs: Singles, weights: Singles, biases: Singles, bias_rows: Ints, floor: float) -> Singles:
    """Row i is `inputs[i] @ weights + biases[bias_rows[i]]`, raised to at least `floor`."""
    outputs, width = np.empty((len(inputs), WIDTH), np.float32), inputs.shape[1]
    _layer(inputs, weights, biases, bias_rows, floor, outputs, np.empty(width, np.int64), np.empty(width, np.float32))
    return outputs


@filling_kernel
def _layer(
    inputs: Singles,
    weights: Singles,
    biases: Singles,
    bias_rows: Ints,
    floor: float,
    outputs: Singles,
    places: Ints,
    amounts: Singles,
) -> None:
    for row in range(len(inputs)):
        count = 0
        for i in range(inputs.shape[1]):  # most inputs are 0
            amount = inputs[row, i]
            places[np.uint64(count)], amounts[np.uint64(count)] = i, amount
            count += np.float32(amount).view(np.int32) != 0
        add_rows(outputs[row], biases[bias_rows[row]], weights, places, amounts, count, floor)


@kernel
def pool(hidden: Singles, starts: Ints, figures: Singles) -> Singles:
    """For each pair: the sum of its rows, then its own figures."""
    pooled = np.zeros((len(figures), WIDTH + figures.shape[1]), np.float32)
    for pair in range(len(figures)):
        for row in range(starts[pair], starts[pair + 1]):
            for unit in range(hidden.shape[1]):
                pooled[pair, unit] += hidden[np.uint64(row), unit]
        for i in range(figures.shape[1]):
            pooled[pair, WIDTH + i] = figures[pair, i]
    return pooled


@kernel
def _output(hidden: Singles, weights: Singles) -> Floats:
    outputs = np.empty(len(hidden), np.float64)
    for row in range(len(hidden)):
        total = weights[WIDTH]
        for unit in range(WIDTH):
            total += hidden[row, unit] * weights[unit]
        outputs[row] = total
    return outputs


class Fitted:
    """A network with the figures of one stream and its fields folded in."""

    def __init__(self, network: Network, stream: Singles, fields: Singles | None = None) -> None:
        self._network = network
        self._pair_bias = _folded(stream[None], network.stream_weights)
        self._row_biases = self._pair_bias if fields is None else _folded(fields, network.field_weights)

    def hidden(self, rows: Singles, slots: Ints) -> Singles:
        return layer(rows, self._network.row_weights, self._row_biases, slots, 0.0)

    def log_odds(self, pooled: Singles) -> Floats:
        return _output(self._head(pooled, 0.0), self._network.output_weights)

    def log_odds_without(self, pooled: Singles, hidden: Singles, owners: Ints) -> Floats:
        """For each row of `hidden`, its pair's log-odds if that row were left out."""
        head = layer(hidden, -self._network.pair_weights[:WIDTH], self._head(pooled, -np.inf), owners, 0.0)
        return _output(head, self._network.output_weights)

    def contributions(self, pooled: Singles, hidden: Singles, owners: Ints) -> Floats:
        """For each row of `hidden`, its part of its pair's log-odds. With those of `other_parts`, they add up to it."""
        weights = np.ascontiguousarray(self._network.pair_weights[:WIDTH].T)
        zeros = np.zeros((1, WIDTH), np.float32), np.zeros(len(pooled), np.int64)
        worths = layer(self._gains(pooled), weights, *zeros, -np.inf)
        return np.asarray((hidden * worths[owners]).sum(axis=1), np.float64)

    def other_parts(self, pooled: Singles) -> tuple[float, float]:
        """For one pair: the log-odds if nothing were known of it, and the part of the figures of the whole."""
        worths = self._network.pair_weights[WIDTH:] @ self._gains(pooled)[0]
        return float(self.log_odds(np.zeros_like(pooled))[0]), float(pooled[0, WIDTH:] @ worths)

    def _gains(self, pooled: Singles) -> Singles:
        """How much of each unit's input reaches the output, on the straight way from no input to this one.

        These are integrated gradients (Sundararajan, Taly and Yan, 2017), which are exact for one rectified layer.
        """
        start, end = self._pair_bias, self._head(pooled, -np.inf)
        slopes = np.divide(end.clip(0) - start.clip(0), end - start, out=np.sign(end.clip(0)), where=end != start)
        return np.asarray(slopes * self._network.output_weights[:WIDTH])

    def _head(self, pooled: Singles, floor: float) -> Singles:
        return layer(pooled, self._network.pair_weights, self._pair_bias, np.zeros(len(pooled), np.int64), floor)


def _folded(figures: Singles, weights: Singles) -> Singles:
    """The last row of `weights` is the bias."""
    return layer(np.ascontiguousarray(figures), weights, weights[-1:], np.zeros(len(figures), np.int64), -np.inf)


def probability(log_odds: Floats) -> Floats:
    return np.asarray(1 / (1 + np.exp(np.minimum(np.maximum(-log_odds, -30), 30))))
