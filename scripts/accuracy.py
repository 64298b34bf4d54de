"""Accuracy on labelled datasets, through the command line: python -m scripts.accuracy FOLDER [-- RUN OPTIONS]

FOLDER holds a folder for each dataset, with records.csv and truth.csv. If it holds a peers.tsv, with a dataset column
and one of F1 for each peer, those are shown too.
"""

import csv
import json
import random
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import fmean

import click

Row = dict[str, str]
ORDERS = ("given", "reversed", "shuffled", "by-entity")
_BANDS = {"0.5-0.85": (0.5, 0.85), "0.85-0.95": (0.85, 0.95), "0.98-0.995": (0.98, 0.995), "0.995-1": (0.995, 2)}


def _read(path: Path, delimiter: str = ",") -> list[Row]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file, delimiter=delimiter))


def _dupstream(*arguments: object) -> str:
    done = subprocess.run([sys.executable, "-m", "stream", *map(str, arguments)], capture_output=True, text=True)
    if done.returncode:
        raise click.ClickException(done.stderr)
    return done.stdout


def _write_variant(rows: list[Row], truth: Row, order: str, anonymous: bool, path: Path) -> None:
    if order == "reversed":
        rows.reverse()
    elif order == "shuffled":
        random.Random(1).shuffle(rows)
    elif order == "by-entity":
        rows.sort(key=lambda row: truth[row["id"]])
    with path.open("w", encoding="utf-8", newline="") as file:
        header = [f"c{place}" if anonymous and name != "id" else name for place, name in enumerate(rows[0])]
        csv.writer(file).writerows([header, *(row.values() for row in rows)])


def _measure(
    dataset: Path, order: str, anonymous: bool, options: tuple[str, ...]
) -> tuple[dict[str, float], list[tuple[float, bool]]]:
    """The dataset's figures, and each duplicate event's score and whether it was right."""
    truth = {row["id"]: row["entity"] for row in _read(dataset / "truth.csv")}
    with tempfile.TemporaryDirectory() as scratch:
        records, clusters = Path(scratch, "records.csv"), Path(scratch, "clusters.csv")
        _write_variant(_read(dataset / "records.csv"), truth, order, anonymous, records)
        lines = _dupstream("run", records, "--store", "memory", "--clusters", clusters, "--events", "-", *options)
        scores = json.loads(_dupstream("evaluate", clusters, dataset / "truth.csv", "--json"))
        found = {row["id"]: row["entity_id"] for row in _read(clusters)}
    duplicates = [event for event in map(json.loads, lines.splitlines()) if event["type"] == "duplicate"]
    standing = [found[event["record_id"]] == found[event["duplicate_of"]] for event in duplicates]
    figures = scores["pairwise"] | {"b-cubed": scores["b_cubed"]["f1"], "standing": fmean(standing or [1])}
    return figures, [
        (event["score"], truth[event["record_id"]] == truth[event["duplicate_of"]]) for event in duplicates
    ]


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("options", nargs=-1)
@click.option("--order", type=click.Choice(ORDERS), default="given", help="The order in which records arrive.")
@click.option("--anonymous", is_flag=True, help="Rename the columns to c1, c2, ...")
def main(folder: Path, options: tuple[str, ...], order: str, anonymous: bool) -> None:
    datasets = sorted(path.parent for path in folder.glob("*/truth.csv"))
    if not datasets:
        raise click.ClickException(f"{folder} holds no folder with a truth.csv")
    peers = (
        {row.pop("dataset"): row for row in _read(folder / "peers.tsv", "\t")}
        if (folder / "peers.tsv").exists()
        else {}
    )
    with ThreadPoolExecutor(2) as pool:
        results = list(pool.map(lambda dataset: _measure(dataset, order, anonymous, options), datasets))

    table = {
        dataset.name: figures | {peer: float(f1) for peer, f1 in peers.get(dataset.name, {}).items() if f1}
        for dataset, (figures, _) in zip(datasets, results, strict=True)
    }
    columns = list(dict.fromkeys(column for row in table.values() for column in row))
    complete = [column for column in columns if all(column in row for row in table.values())]
    table["mean"] = {column: fmean(row[column] for row in table.values()) for column in complete}
    click.echo(" ".join([f"{'dataset':16}", *(f"{column:>9}" for column in columns)]))
    for name, row in table.items():
        cells = ((f"{row[column]:.3f}" if column in row else "").rjust(max(len(column), 9)) for column in columns)
        click.echo(" ".join([f"{name:16}", *cells]))

    click.echo(
        "\nDuplicate events that were right, by score: all events together, and the mean and lowest of the datasets"
    )
    for band, (low, high) in _BANDS.items():
        by_dataset = [[right for score, right in events if low <= score < high] for _, events in results]
        if shares := [fmean(rights) for rights in by_dataset if len(rights) >= 10]:
            together = [right for rights in by_dataset for right in rights]
            click.echo(f"{band:11} {fmean(together):.3f} of {len(together):<7,} {fmean(shares):.3f}  {min(shares):.3f}")


if __name__ == "__main__":
    main()
