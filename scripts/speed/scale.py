"""Whether cost and accuracy hold as the store grows."""

import click
import redis

from scripts import servers
from scripts.speed.customers import Customers, write_csv
from scripts.speed.measuring import DUPSTREAM, cost_of, f1_of, output_of, scratch_folder

_TIMED = 200_000


@click.command()
@click.option("--stored", default=(1_000_000, 10_000_000), multiple=True, show_default=True)
@click.option("--seed", default=103, show_default=True)
def scale(stored: tuple[int, ...], seed: int) -> None:
    """Time per record on Redis, once so many are stored."""
    first = None
    for count in stored:
        with scratch_folder() as folder, servers.Redis(folder) as store:
            names, rows, people = Customers(seed).shuffled(count + _TIMED)
            before = write_csv(folder / "a.csv", names, rows[:count])
            timed = write_csv(folder / "b.csv", names, rows[count:], count)
            del rows
            cost_of(*DUPSTREAM, "run", before, "--store", store.url)
            server = redis.from_url(store.url)
            cpu_before = _cpu_seconds(server)
            cost = cost_of(*DUPSTREAM, "run", timed, "--store", store.url)
            cpu, size = _cpu_seconds(server) - cpu_before, server.info()["used_memory"]
            output_of(*DUPSTREAM, "export", "--store", store.url, "--clusters", folder / "clusters.csv")
            first = first or cost.seconds
            click.echo(
                f"{count:11,} stored: {1e6 * cost.seconds / _TIMED:.0f} µs a record ({cost.seconds / first:.2f}x), "
                f"{1e6 * cpu / _TIMED:.0f} µs and {size / len(people):.0f} B of it in Redis, "
                f"{cost.megabytes:.0f} MB in the process, F1 {f1_of(folder / 'clusters.csv', people):.3f}"
            )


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
