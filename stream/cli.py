"""The `dupstream` command. Each command imports its own machinery, so that `--help` answers at once."""

import gc
import os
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
from stream.options import ENGINE, HTTP, KAFKA, READING, options

if TYPE_CHECKING:
    from stream.kafka_client import Kafka

_files = click.argument("files", nargs=-1, required=True, metavar="FILE...", type=input_file)


def _take_kafka(given: dict[str, Any]) -> "Kafka":
    from stream.kafka_client import Kafka

    return Kafka(given.pop("brokers"), **{name.removeprefix("kafka_"): given.pop(name) for name in KAFKA})


def _take_http(given: dict[str, Any]) -> dict[str, Any]:
    return {name.removeprefix("http_"): given.pop(name) for name in HTTP}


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
    *("topic", "events_topic", "unique_topic", "dead_letter_topic", "group", "namespace", "source", "id_from_key"),
    *("emit_new", "exit_at_end", "group_timeout", *HTTP, *KAFKA, *ENGINE),
    required=("brokers", "store"),
)
def worker(topic: list[str], store: str, namespace: str, exit_at_end: bool, **given: Any) -> None:
    """Read records from Kafka and publish duplicate events.

    All state is in Redis, offsets included, so a worker can be stopped and started at any time. Missing topics are
    created. It also serves the HTTP API, the dashboard and metrics.
    """
    from matcher.engine import Engine
    from stream.route import Route
    from stream.web.listening import listen
    from stream.worker import run_worker

    settings, kafka = take_settings(given), _take_kafka(given)
    listener = listen(**_take_http(given), or_any_port=True)
    given["group"] = given["group"] or f"dupstream-{namespace}-{'+'.join(topic)}"
    route = Route(kafka=kafka, namespace=namespace, topics=topic, emit_values=settings.emit_values, **given)
    run_worker(Engine(open_redis(store, namespace), settings), route, listener, exit_at_end)


@cli.command()
@click.argument("files", nargs=-1, metavar="[FILE]...", type=input_file)
@options("store", "namespace", "source", *HTTP, *READING, *ENGINE)
def serve(files: tuple[str, ...], source: str | None, **given: Any) -> None:
    """Serve the HTTP API and the dashboard, without Kafka.

    Any files are read first. Without --store, the records end with the process.

    \b
    dupstream serve customers.csv
    dupstream serve --store customers.db
    """
    from matcher.engine import Engine
    from stream.inputs.reading import Reading
    from stream.web.listening import listen
    from stream.web.server import run_server

    listener = listen(**_take_http(given))
    run_server(Engine(*open_stored(given, create=True)), listener, source, files, Reading.from_options(given))


@cli.command("compile")
def compile_kernels() -> None:
    """Compile all kernels now, as for an image, so that no later command waits for that."""
    from stream.compiling import compile_all

    compile_all()


@cli.command()
@_files
@options("topic", "id_field", *READING, *KAFKA, required=("brokers",))
def feed(files: tuple[str, ...], topic: list[str], **given: Any) -> None:
    """Send the records of files to Kafka, one JSON object a message."""
    if len(topic) != 1:
        raise click.UsageError("Give one --topic.")
    from stream.inputs.reading import Reading
    from stream.kafka_tools import feed_files

    kafka, reading = _take_kafka(given), Reading.from_options(given)
    feed_files(files, reading, kafka, topic[0], **given)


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
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its threads spin as they start, and no product here is large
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
