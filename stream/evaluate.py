"""`dupstream evaluate`."""

import csv
from pathlib import Path

import orjson

from matcher.errors import DupstreamError
from matcher.evaluation import b_cubed, pairwise
from stream.outputs.formats import as_text


def _read(path: str) -> list[dict[str, str]]:
    try:
        with Path(path).open(encoding="utf-8-sig", newline="") as file:
            reader = csv.DictReader(file, restval="")
            reader.fieldnames = [name.strip().lower() for name in reader.fieldnames or ()]
            rows = list(reader)
    except (UnicodeDecodeError, csv.Error) as error:
        raise DupstreamError(f"{path} is not a UTF-8 CSV file: {error}") from None
    if not rows or "id" not in rows[0] or not rows[0].keys() & {"entity", "entity_id"}:
        raise DupstreamError(f"{path} needs rows with the columns id and entity (or entity_id), separated by commas")
    return rows


def _entities(path: str, rows: list[dict[str, str]], key: tuple[str, ...]) -> dict[tuple[str, ...], str]:
    column = "entity" if "entity" in rows[0] else "entity_id"
    if blanks := sum(not row[column] for row in rows):
        raise DupstreamError(f"{path}: {blanks:,} rows have no {column}")
    entities = {tuple(as_text(row[name]) for name in key): row[column] for row in rows}
    if len(entities) < len(rows):
        raise DupstreamError(f"{path}: ids repeat; where sources share ids, both files need a source column")
    return entities


def read_truth(path: str) -> dict[tuple[str | None, str], str]:
    """Entities by source, if the file has that column, and id."""
    rows = _read(path)
    entities = _entities(path, rows, ("source", "id") if "source" in rows[0] else ("id",))
    return dict(zip(((row.get("source"), row["id"]) for row in rows), entities.values(), strict=True))


def evaluate_files(clusters: str, truth: str, as_json: bool) -> None:
    found_rows, true_rows = _read(clusters), _read(truth)
    key = ("source", "id") if "source" in found_rows[0] and "source" in true_rows[0] else ("id",)
    found, true = _entities(clusters, found_rows, key), _entities(truth, true_rows, key)
    if missing := len(true.keys() - found.keys()):
        raise DupstreamError(f"{missing:,} of the records in {truth} are not in {clusters}")
    labels = [found[record] for record in true], list(true.values())
    figures = {
        name: accuracy._asdict() | {"f1": accuracy.f1}
        for name, accuracy in (("pairwise", pairwise(*labels)), ("b_cubed", b_cubed(*labels)))
    }
    if as_json:
        print(orjson.dumps({"records": len(true), **figures}).decode())
        return
    print(f"{len(true):,} records judged, of {len(found):,}")
    for name, shares in figures.items():
        print(f"{name:8}", *(f" {figure} {share:.4f}" for figure, share in shares.items()))
