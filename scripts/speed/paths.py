"""The other inputs and commands, each at one size and at ten times that."""

import random
from collections.abc import Iterable, Iterator
from pathlib import Path

import click
import orjson

from scripts import servers
from scripts.speed.customers import Customers, as_record, write_csv
from scripts.speed.measuring import DUPSTREAM, Timing, cost_of, f1_of, scratch_folder
from scripts.speed.serving import http_timings
from scripts.synthetic.pools import vocabulary
from scripts.synthetic.slips import Record, thinned
from stream.outputs.formats import Rows, Style, write_rows

_CYRILLIC = str.maketrans("abcdefghijklmnopqrstuvwxyz", "абцдефгхийклмнопщрстувшжыз")


@click.command()
@click.option("--records", default=20_000, show_default=True, help="In the smaller inputs.")
@click.option("--seed", default=105, show_default=True)
def paths(records: int, seed: int) -> None:
    """Whole processes, with default settings. Starts Kafka and Redis."""
    with scratch_folder() as folder, servers.Redis(folder) as store, servers.Kafka(folder) as kafka:
        small, large = (
            list(_timings(folder, size, seed, store.url, kafka.address)) for size in (records, 10 * records)
        )
    for (name, before, _), (_, after, f1) in zip(small, large, strict=True):
        click.echo(f"{name:18} {before:6.1f} s {after:6.1f} s {after / before:5.1f}x  {f'F1 {f1:.3f}' if f1 else ''}")


def _timings(folder: Path, size: int, seed: int, url: str, brokers: str) -> Iterator[Timing]:
    rng, clusters = random.Random(seed), folder / "clusters.csv"
    names, rows, people = Customers(seed).shuffled(size)
    table, records = write_csv(folder / "in.csv", names, rows), [as_record(names, row) for row in rows]
    store = "--store", url, "--namespace", str(size)

    def lines(some: Iterable[object]) -> Path:
        path = folder / "in.jsonl"
        path.write_bytes(b"\n".join(orjson.dumps({"id": str(at)} | each) for at, each in enumerate(some)))
        return path

    def saved_as(name: str) -> Path:
        header, numbered = ["id", *names], [[str(at), *row.split("\t")] for at, row in enumerate(rows)]
        with (folder / name).open("wb") as file:
            write_rows(file, name, {column: column for column in header}, [Rows(header, numbered)], Style())
        return folder / name

    def run(name: str, source: Path, labels: list[int], *options: object) -> Timing:
        return (
            name,
            cost_of(*DUPSTREAM, "run", source, "--clusters", clusters, *options).seconds,
            f1_of(clusters, labels),
        )

    def command(name: str, *arguments: object) -> Timing:
        return name, cost_of(*DUPSTREAM, *arguments).seconds, None

    yield run("CSV", table, people)
    yield run("events written", table, people, "--events", folder / "events.jsonl", "--emit-new")
    yield run("report", table, people, "--report", folder / "report.html")
    yield run("rows, unique", table, people, "--rows", folder / "rows.csv", "--unique", folder / "unique.csv")
    yield run("golden", table, people, "--golden", folder / "golden.csv")
    yield run("xlsx", saved_as("in.xlsx"), people)
    yield run("Parquet", saved_as("in.parquet"), people)
    piped = cost_of("sh", "-c", 'cat "$0" | "$@"', table, *DUPSTREAM, "run", "-", "--clusters", clusters)
    yield "pipe", piped.seconds, f1_of(clusters, people)
    yield run("JSON Lines", lines(records), people)
    yield run("non-Latin", lines(map(_in_cyrillic, records)), people)
    yield run("100 sparse fields", lines(map(_sparse, records, people)), people)
    copied = rng.choices(range(size // 50), k=size)
    yield run("many duplicates", lines(_thinned(rng, records[at]) for at in copied), [people[at] for at in copied])
    word = vocabulary(rng, 30_000)
    texts = {person: " ".join(word() for _ in range(200)) for person in people[: size // 10]}
    written = rng.choices(list(texts), k=size // 10)
    yield run("long text", lines({"text": thinned(rng, texts[person], 0.05)} for person in written), written)

    yield from http_timings(records, people)
    yield run("in a file", table, people, "--store", folder / f"{size}.db")
    yield run("on Redis", lines(records), people, *store)
    yield run("updates", lines(record | {"city": rng.choice(records)["city"]} for record in records), people, *store)
    yield command("export", "export", *store, "--clusters", clusters)
    yield command("search", "search", orjson.dumps(records[0]).decode(), *store)
    yield command("explain", "explain", 0, 1, *store)
    yield command("profile", "profile", *store)
    yield command("measures", "measures", *store, "--only", "last_name")
    yield command("rescore", "rescore", *store)
    yield command("deletes", "run", lines([{"_deleted": True}] * size), *store)
    yield command("feed", "feed", table, "--brokers", brokers)


def _in_cyrillic(record: Record) -> Record:
    return {name: value.lower().translate(_CYRILLIC) for name, value in record.items()}


def _sparse(record: Record, person: int) -> Record:
    """A person fills a tenth of the fields."""
    return {f"{name}_{person % 10}": value for name, value in record.items()}


def _thinned(rng: random.Random, record: Record) -> Record:
    return {name: value for name, value in record.items() if rng.random() > 0.1}
