"""The `dupstream` command. Each command imports its own machinery, so that `--help` answers at once."""

import gc
import signal
import sys
from typing import TYPE_CHECKING, Any

import click

from matcher.errors import DupstreamError
from stream.insight.commands import COMMANDS
from stream.logs import start_logging
from stream.opening import (
    as_json,
    input_file,
    open_redis,
    open_store,
    open_stored,
    other_source,
    own_source,
    store_file,
    take_settings,
)
from stream.options import ENGINE, KAFKA, READING, options

if TYPE_CHECKING:
    from stream.kafka_client import Kafka

_files = click.argument("files", nargs=-1, required=True, metavar="FILE...", type=input_file)


def _take_kafka(given: dict[str, Any]) -> "Kafka":
    from stream.kafka_client import Kafka

    return Kafka(given.pop("brokers"), **{name.removeprefix("kafka_"): given.pop(name) for name in KAFKA})


@click.group(commands=COMMANDS, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120})
@click.version_option(package_name="dupstream")
def cli() -> None:
    """Find duplicate records as they arrive, with no schema, labels or rules.

    Start with a file: dupstream run customers.csv

    Every option can also be set by a variable (--id-field is DUPSTREAM_ID_FIELD) or in a --config file.
    """


@cli.command()
@_files
@options(
    *("unique", "rows", "golden", "clusters", "events", "report"),
    *("store", "namespace", "source", *READING, "emit_new", *ENGINE),
)
def run(files: tuple[str, ...], store: str | None, namespace: str, source: str | None, **given: Any) -> None:
    """Deduplicate CSV, xlsx, JSON Lines, JSON or Parquet files.

    FILE may be - for standard input. With no output option, events go to standard output: as tables on a terminal,
    and as JSON Lines otherwise. An output's name chooses its format. With --store, later runs meet this one's records.

    \b
    dupstream run customers.csv
    dupstream run customers.xlsx --unique clean.xlsx
    dupstream run today.csv --store customers.db --rows labelled.csv
    """
    from matcher.engine import Engine
    from stream.inputs.reading import Reading
    from stream.outputs.files import check_distinct
    from stream.run import Outputs, run_files

    settings, reading = take_settings(given), Reading.from_options(given)
    outputs = Outputs(**given)
    check_distinct(files, [*filter(None, [store_file(store)]), *outputs.paths.values()])
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # as for Ctrl-C, partial outputs are then removed
    run_files(Engine(open_store(store, namespace), settings), files, reading, source, outputs)


@cli.command()
@options(
    *("topic", "events_topic", "dead_letter_topic", "group", "namespace", "source", "id_from_key", "emit_new"),
    *("exit_at_end", "group_timeout", *KAFKA, *ENGINE),
    required=("brokers", "store"),
)
def worker(store: str, namespace: str, exit_at_end: bool, **given: Any) -> None:
    """Read records from Kafka and publish duplicate events.

    All state is in Redis, offsets included, so a worker can be stopped and started at any time. Missing topics are
    created.
    """
    settings, kafka, topic = take_settings(given), _take_kafka(given), given["topic"]
    opened = open_redis(store, namespace)
    from matcher.engine import Engine
    from stream.intake import Route
    from stream.worker import run_worker

    derived = {"dead_letter_topic": f"{topic}-dead-letters", "group": f"dupstream-{namespace}-{topic}", "source": topic}
    given |= {name: given[name] or default for name, default in derived.items()}
    run_worker(
        Engine(opened, settings),
        Route(kafka=kafka, namespace=namespace, emit_values=settings.emit_values, **given),
        exit_at_end,
    )


@cli.command()
@_files
@options("topic", "id_field", *READING, *KAFKA, required=("brokers",))
def feed(files: tuple[str, ...], **given: Any) -> None:
    """Send the records of files to Kafka, one JSON object a message."""
    from stream.inputs.reading import Reading
    from stream.kafka_tools import feed_files

    kafka, reading = _take_kafka(given), Reading.from_options(given)
    feed_files(files, reading, kafka, **given)


@cli.command()
@options("events_topic", "from_now", "exit_at_end", *KAFKA, required=("brokers",))
def tail(events_topic: str, **given: Any) -> None:
    """Print the events topic from its beginning, and follow it."""
    from stream.kafka_tools import tail_events

    kafka = _take_kafka(given)
    tail_events(kafka, events_topic, **given)


@cli.command()
@options("clusters", "golden", "namespace", *ENGINE, required=("store",))
def export(clusters: str | None, golden: str | None, **given: Any) -> None:
    """Write every stored record's entity, or every entity's merged record."""
    if not (clusters or golden):
        raise click.UsageError("Give --clusters or --golden.")
    from stream.store_commands import export_store

    export_store(*open_stored(given), clusters, golden)


@cli.command()
@options("namespace", "events", *ENGINE, required=("store",))
def rescore(**given: Any) -> None:
    """Decide every stored record again, with a new model and these settings.

    Prints a moved event for each record that changes entity. Workers wait meanwhile, and then publish the same events
    to their topics.
    """
    from stream.store_commands import change_store

    change_store(*open_stored(given), given["events"], lambda engine, finish: engine.rescore(finish))


@cli.command()
@click.argument("ids", nargs=-1, required=True, metavar="ID...")
@own_source
@options("namespace", "events", *ENGINE, required=("store",))
def delete(ids: tuple[str, ...], source: str | None, **given: Any) -> None:
    """Erase records from the store, and repair their entities.

    Prints the events, and workers publish them too. Exits 1, after deleting the rest, if an id is not in the store.
    """
    from stream.store_commands import delete_records

    delete_records(*open_stored(given), given["events"], [(source, record_id) for record_id in ids])


def _decision_command(name: str, description: str) -> None:
    @cli.command(name, help=f"{description}\n\nPrints the events, and workers publish them too.")
    @click.argument("a", metavar="ID")
    @click.argument("b", metavar="OTHER_ID")
    @own_source
    @other_source
    @options("namespace", "events", *ENGINE, required=("store",))
    def decide(a: str, b: str, source: str | None, other_source: str | None, **given: Any) -> None:
        from matcher.decisions import APART, TOGETHER
        from stream.store_commands import change_store

        decision = (source, a), (other_source or source, b), TOGETHER if name == "link" else APART
        change_store(*open_stored(given), given["events"], lambda engine, finish: engine.decide(*decision, finish))


_decision_command("link", "Keep two records in one entity, whatever they score.")
_decision_command("unlink", "Keep two records in different entities, whatever they score.")


@cli.command()
@click.argument("clusters", type=click.Path(exists=True, dir_okay=False))
@click.argument("truth", type=click.Path(exists=True, dir_okay=False))
@as_json
def evaluate(clusters: str, truth: str, as_json: bool) -> None:
    """Score a --clusters file against the true entities.

    TRUTH is a CSV file with the columns id and entity (or entity_id), and source if ids repeat across sources.
    """
    from stream.evaluate import evaluate_files

    evaluate_files(clusters, truth, as_json)


def main() -> None:
    gc.set_threshold(100_000)  # a batch makes many objects and no cycles
    sys.setswitchinterval(0.0002)  # the engine waits this long after a kernel, while another thread reads or publishes
    start_logging()
    try:
        cli()
    except (DupstreamError, OSError) as error:
        from stream.display import printable

        sys.exit(printable(f"dupstream: {error}"))
    finally:
        gc.freeze()  # spares a last collection at exit
