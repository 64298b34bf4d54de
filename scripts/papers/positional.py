"""The experiment of Udechukwu, Ezeife and Barker: precision and recall over all pairs, at ten thresholds."""

from collections.abc import Callable
from itertools import combinations
from pathlib import Path
from statistics import fmean

import click
import numpy as np

from matcher import Deduplicator, Settings
from matcher.batch import Batch
from matcher.compiled import Flags, Floats
from matcher.desk import Desk
from matcher.engine import Engine
from matcher.memory_store import MemoryStore
from matcher.paper import recursive
from matcher.paper.scoring import PaperScorer
from matcher.text import normalise_strings
from scripts.papers.charts import write_charts
from scripts.papers.subscribers import names_alone, whole_records
from scripts.synthetic.slips import Record
from stream.insight.pages import chart

THRESHOLDS = np.arange(1, 11) / 10
_SETS = {"Test data 1: whole records": whole_records, "Test data 2: names alone": names_alone}


def _positional(records: list[Record]) -> Floats:
    """With the weights of a profile of all the records."""
    engine = Engine(MemoryStore(), Settings(weighting="paper", reweight_every=len(records)))
    (batch := Batch(engine.settings, "records")).add(enumerate(records))
    list(engine.process(batch, lambda *_: None))

    def score(desk: Desk) -> Floats:
        stock = desk.stock()
        weights = np.array([stock.state.model.weights.get(name, 0.0) for name in stock.names])
        scorer = PaperScorer(weights, stock.rules.uncompared, engine.settings.word_threshold, floor=0)
        return scorer.compare(stock.read(np.arange(len(records))).bodies, *np.triu_indices(len(records), 1)).scores

    return engine.inspect(score)


def _recursive(records: list[Record], match: Callable[[str, str], float]) -> Floats:
    """All fields weigh the same."""
    rows = [["".join(normalise_strings([value]).strings()) for value in record.values()] for record in records]
    return np.array([fmean(map(match, a, b)) for a, b in combinations(rows, 2)]).round(4)


def _default(records: list[Record]) -> Flags:
    """The pairs that share an entity, once the store is rescored at each threshold."""
    Deduplicator(store := MemoryStore()).add({"id": number, **record} for number, record in enumerate(records))
    found = []
    for threshold in THRESHOLDS.tolist():
        Deduplicator(store, threshold=threshold).rescore()
        found.append([a == b for a, b in combinations(store.read_records(np.arange(len(records))).entities, 2)])
    return np.array(found)


def _counts(records: list[Record], people: list[int]) -> dict[str, Floats]:
    """For each algorithm and threshold: the pairs that were right, claimed and wanted."""
    true = np.array([a == b for a, b in combinations(people, 2)])
    scores = {
        "positional": _positional(records),
        "recursive, words": _recursive(records, recursive.on_words),
        "recursive, characters": _recursive(records, recursive.on_characters),
    }
    claims = {name: each >= THRESHOLDS[:, None] for name, each in scores.items()} | {"default": _default(records)}
    wanted = np.full(len(THRESHOLDS), true.sum())
    return {name: np.array([(each & true).sum(axis=1), each.sum(axis=1), wanted]) for name, each in claims.items()}


@click.command(help=__doc__)
@click.option("--draws", default=10, show_default=True, help="Of each set. Their pairs are counted together.")
@click.option("--charts", default="positional.html", show_default=True, type=click.Path(path_type=Path))
def positional(draws: int, charts: Path) -> None:
    labels, drawn = [f"{threshold:.1f}" for threshold in THRESHOLDS], {}
    for title, make in _SETS.items():
        counts = [_counts(*make(seed)) for seed in range(draws)]
        recall, precision = {}, {}
        for name in counts[0]:
            right, claimed, wanted = sum(each[name] for each in counts)
            recall[name] = (100 * right / wanted).tolist()
            precision[name] = [100 * a / b if b else None for a, b in zip(right, claimed, strict=True)]
        click.echo(f"\n{title}: recall and precision in %\nthreshold" + "".join(f"{name:>23}" for name in recall))
        for at, label in enumerate(labels):
            shares = (
                ("-" if share is None else f"{share:.1f}" for share in (recall[name][at], precision[name][at]))
                for name in recall
            )
            click.echo(f"{label:9}" + "".join("{:>15} {:>7}".format(*both) for both in shares))
        for figure, series in (("precision", precision), ("recall", recall)):
            options = {"x_title": "threshold", "y_title": f"{figure}, %", "range": (0, 100), "truncate_legend": -1}
            drawn[f"{title}, {figure}"] = chart("Line", labels, series, **options)
    write_charts(charts, drawn)
