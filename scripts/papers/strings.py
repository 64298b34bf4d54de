"""The experiment of Andrzejewski et al.: every measure on five kinds of Polish strings, as they were typed."""

from collections.abc import Callable
from pathlib import Path
from statistics import fmean

import click
import numpy as np

from matcher.insight.ranking import Sample, rank
from scripts.papers.charts import write_charts
from scripts.papers.polish import Polish
from stream.insight.pages import ranking_chart

_KINDS = {  # with the paper's numbers of rows
    "Surnames of one word": (Polish.surname, 754),
    "Surnames of two words": (Polish.double_surname, 419),
    "Surnames, mixed": (Polish.any_surname, 782),
    "Streets": (Polish.street, 1115),
    "Institutions": (Polish.institution, 1300),
}
_PAPER_S_BEST = "overlap", "jaro_winkler", "strcmp95", "sorensen"
_SHOWN = 3


def _sample(make: Callable[[Polish], str], rows: int, seed: int) -> Sample:
    """A value's near miss is its neighbour when they are sorted: by their beginnings, or for half by their ends."""
    polish = Polish(seed)
    values = [make(polish) for _ in range(rows)]
    orders = sorted(set(values)), sorted(set(values), key=lambda value: value[::-1])
    neighbours = [dict(zip(order, [*order[1:], order[-2]], strict=True)) for order in orders]
    others = values + [neighbours[row % 2][value] for row, value in enumerate(values)]
    return Sample(list(zip(values * 2, map(polish.with_errors, others), strict=True)), np.arange(2 * rows) < rows)


@click.command(help=__doc__)
@click.option("--share", default=1.0, show_default=True, help="Of the paper's numbers of rows.")
@click.option("--seed", default=1, show_default=True)
@click.option("--charts", default="strings.html", show_default=True, type=click.Path(path_type=Path))
def strings(share: float, seed: int, charts: Path) -> None:
    drawn = {}
    for title, (make, rows) in _KINDS.items():
        sample = _sample(make, round(share * rows), seed)
        standings = rank(sample)
        by_mean = sorted(standings, key=lambda each: -each.mean_similarity)
        click.echo(f"\n{title}: {sample.true.sum():,} rows of {fmean(len(a) for a, _ in sample.pairs):.1f} characters")
        click.echo(f"{'measure':22} {'mean (rank)':>12} {'separation (rank)':>18} {'µs a pair':>10}")
        for place, each in enumerate(by_mean, 1):
            if place <= _SHOWN or each in standings[:_SHOWN] or each.measure in (*_PAPER_S_BEST, "positional"):
                mean, separation = (
                    f"{each.mean_similarity:.3f} ({place})",
                    f"{each.separation:.3f} ({standings.index(each) + 1})",
                )
                click.echo(f"{each.measure:22} {mean:>12} {separation:>18} {each.microseconds:10,.1f}")
        slowest = sorted(standings, key=lambda each: -each.microseconds)[:_SHOWN]
        click.echo("slowest: " + ", ".join(f"{each.measure} {each.microseconds:,.0f} µs" for each in slowest))
        drawn[title] = ranking_chart([each._asdict() for each in standings])
    write_charts(charts, drawn)
