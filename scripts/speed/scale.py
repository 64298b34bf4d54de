"""Whether cost and accuracy hold as the store grows."""

from contextlib import ExitStack
from itertools import pairwise

import click
import numpy as np
import redis

from scripts import servers
from scripts.speed.customers import Customers, write_csv
from scripts.speed.measuring import DUPSTREAM, cost_of, f1_of, output_of, scratch_folder

_ROUNDS, _TIMED = 3, 100_000


@click.command()
@click.option("--stored", default=(1_000_000, 10_000_000), multiple=True, show_default=True)
@click.option("--seed", default=103, show_default=True)
def scale(stored: tuple[int, ...], seed: int) -> None:
    """Time per record on Redis, once so many are stored. The stores are filled first, and then timed in turn."""
    with ExitStack() as stack:
        stores = [_Filled(stack, count, seed) for count in stored]
        rounds = [[store.timed(turn) for store in stores] for turn in range(_ROUNDS)]
        medians = np.median(rounds, axis=0)
        for count, store, (seconds, megabytes, cpu) in zip(stored, stores, medians, strict=True):
            size, f1 = store.outcome()
            click.echo(
                f"{count:11,} stored: {1e6 * seconds / _TIMED:.0f} µs a record ({seconds / medians[0, 0]:.2f}x), "
                f"{1e6 * cpu / _TIMED:.0f} µs and {size:.0f} B of it in Redis, "
                f"{megabytes:.0f} MB in the process, F1 {f1:.3f}"
            )


class _Filled:
    """A Redis that holds `count` records, and a file of later ones for each round."""

    def __init__(self, stack: ExitStack, count: int, seed: int) -> None:
        self._folder = stack.enter_context(scratch_folder())
        self._url = stack.enter_context(servers.Redis(self._folder)).url
        self._server = redis.from_url(self._url)
        names, rows, self._people = Customers(seed).shuffled(count + _ROUNDS * _TIMED)
        first, *self._later = [
            write_csv(self._folder / f"{start}.csv", names, rows[start:end], start)
            for start, end in pairwise([0, *range(count, len(rows) + 1, _TIMED)])
        ]
        del rows
        cost_of(*DUPSTREAM, "run", first, "--store", self._url)

    def timed(self, turn: int) -> tuple[float, float, float]:
        """The run's seconds and megabytes, and Redis's seconds."""
        before = _cpu_seconds(self._server)
        cost = cost_of(*DUPSTREAM, "run", self._later[turn], "--store", self._url)
        return *cost, _cpu_seconds(self._server) - before

    def outcome(self) -> tuple[float, float]:
        """Bytes for each record, and F1."""
        size, clusters = self._server.info()["used_memory"], self._folder / "clusters.csv"
        output_of(*DUPSTREAM, "export", "--store", self._url, "--clusters", clusters)
        return size / len(self._people), f1_of(clusters, self._people)


def _cpu_seconds(server: redis.Redis) -> float:
    used = server.info("cpu")
    return used["used_cpu_user"] + used["used_cpu_sys"]


@click.command()
@click.option("--records", default=11_000_000, show_default=True)
@click.option("--seed", default=104, show_default=True)
def wide(records: int, seed: int) -> None:
    """One run in memory on records of 20 fields."""
    with scratch_folder() as folder:
        names, rows, people = Customers(seed, wide=True).shuffled(records)
        source, clusters = write_csv(folder / "in.csv", names, rows), folder / "clusters.csv"
        del rows
        cost = cost_of(*DUPSTREAM, "run", source, "--clusters", clusters)
        click.echo(f"{cost.seconds:.0f} s, {cost.megabytes:,.0f} MB, F1 {f1_of(clusters, people):.3f}")
