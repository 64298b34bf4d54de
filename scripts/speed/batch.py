"""`dupstream run` as a whole process."""

import click

from scripts.speed.customers import Customers, write_csv
from scripts.speed.measuring import DUPSTREAM, PEER, cost_of, f1_of, median_cost, scratch_folder


@click.command()
@click.option("--records", default=1_000_000, show_default=True)
@click.option("--rounds", default=3, show_default=True)
@click.option("--seed", default=101, show_default=True)
def batch(records: int, rounds: int, seed: int) -> None:
    """CSV in and clusters out, in turn with Splink."""
    names, rows, people = Customers(seed).shuffled(records)
    with scratch_folder() as folder:
        source, ours, theirs = write_csv(folder / "in.csv", names, rows), folder / "ours.csv", folder / "theirs.csv"
        cost_of(*DUPSTREAM, "run", write_csv(folder / "warm-up.csv", names, rows[:20_000]), "--clusters", ours)
        costs = [
            (cost_of(*DUPSTREAM, "run", source, "--clusters", ours), cost_of(*PEER, "batch", source, theirs))
            for _ in range(rounds)
        ]
        own, peer = map(median_cost, zip(*costs, strict=True))
        for name, cost, clusters in (("dupstream", own, ours), ("Splink", peer, theirs)):
            click.echo(f"{name:10} {cost.seconds:6.1f} s {cost.megabytes:6,.0f} MB  F1 {f1_of(clusters, people):.3f}")
    click.echo(f"{peer.seconds / own.seconds:.2f}x Splink's speed in {own.megabytes / peer.megabytes:.2f}x its memory")


@click.command()
def start_up() -> None:
    """The first compile, then --help and a small file."""
    names, rows, _ = Customers(1).shuffled(100)
    with scratch_folder() as folder:
        small_run = "run", write_csv(folder / "small.csv", names, rows)
        for name, arguments, rounds in (
            ("compile", small_run, 1),
            ("--help", ["--help"], 5),
            ("100 rows", small_run, 5),
        ):
            costs = [cost_of(*DUPSTREAM, *arguments, NUMBA_CACHE_DIR=str(folder)) for _ in range(rounds)]
            click.echo(f"{name:10} {median_cost(costs).seconds:6.2f} s")
