"""Commands that ask about records and change nothing. Each reads files into memory, or else looks at a store."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import click
import orjson

from matcher.errors import DupstreamError
from stream.opening import as_json, input_file, open_store, open_stored, other_source, own_source, take_settings
from stream.options import ENGINE, READING, F, options

if TYPE_CHECKING:
    from matcher.engine import Engine


def _of_files_or_store(command: F) -> F:
    files = click.argument("files", nargs=-1, metavar="[FILE]...", type=input_file)
    return files(as_json(options("store", "namespace", *READING, *ENGINE)(command)))


def _engine(given: dict[str, Any]) -> "Engine":
    """Files outrank a store that is only set for all commands."""
    from matcher.engine import Engine
    from stream.compiling import announce_compiling
    from stream.inputs.reading import Reading
    from stream.run import load_files
    from stream.store_commands import require_records

    announce_compiling()
    if not given["files"]:
        if given["store"] in (None, "memory"):
            raise click.UsageError("Give a FILE, or a --store.")
        engine = Engine(*open_stored(given))
        require_records(engine.store)
        return engine
    if click.get_current_context().get_parameter_source("store") is click.core.ParameterSource.COMMANDLINE:
        raise click.UsageError("Give a FILE or a --store, not both.")
    engine = Engine(open_store(None, ""), take_settings(given))
    load_files(engine, given["files"], Reading.from_options(given))
    return engine


def _answer(answer: Any, given: dict[str, Any], show: Callable[[Any], None]) -> None:
    if given["as_json"]:
        click.echo(orjson.dumps(answer))
    else:
        show(answer)


@click.command()
@_of_files_or_store
def profile(**given: Any) -> None:
    """Show what each field holds, and how its weight has moved.

    \b
    dupstream profile customers.csv
    dupstream profile --store redis://localhost
    """
    from matcher.insight.profile import profile
    from stream.insight.terminal import show_profile

    _answer(profile(_engine(given)), given, show_profile)


@click.command()
@click.argument("a", metavar="ID")
@click.argument("b", metavar="OTHER_ID")
@own_source
@other_source
@_of_files_or_store
def explain(a: str, b: str, source: str | None, other_source: str | None, **given: Any) -> None:
    """Show why two records matched, or did not.

    \b
    dupstream explain 17 42 customers.csv
    dupstream explain 17 42 --store redis://localhost
    """
    from matcher.insight.explanation import explain
    from stream.insight.terminal import show_explanation

    _answer(explain(_engine(given), (source, a), (other_source or source, b)), given, show_explanation)


@click.command()
@click.argument("record")
@_of_files_or_store
def search(record: str, **given: Any) -> None:
    """Show the best matches for a record, without storing it.

    RECORD is a JSON object, with any of the fields.

    \b
    dupstream search '{"name": "Ingrid Sorensen", "city": "Aarhus"}' customers.csv
    """
    from matcher.insight.search import search
    from stream.insight.terminal import show_matches
    from stream.messages import parse_json

    try:
        wanted = parse_json(record.encode(errors="surrogateescape"))
    except DupstreamError as error:
        raise click.BadParameter(
            f'{error}. Give an object such as \'{{"name": "Ann"}}\'', param_hint="RECORD"
        ) from None
    _answer(search(_engine(given), wanted), given, show_matches)


@click.command()
@click.option("--truth", type=input_file, help="The records' true entities, as for evaluate.")
@click.option("--pairs", type=input_file, help="True pairs in place of records: columns such as name_1 and name_2.")
@click.option(
    "--sample", type=click.IntRange(20, 10_000), default=200, show_default=True, help="Pairs of each sort for a field."
)
@click.option("--only", "wanted", multiple=True, metavar="FIELD", help="Rank for this field only. May be repeated.")
@click.option("--charts", metavar="FILE", help="Draw every field's ranking in this HTML file.")
@_of_files_or_store
def measures(
    truth: str | None, pairs: str | None, sample: int, wanted: Sequence[str], charts: str | None, **given: Any
) -> None:
    """Rank the similarity measures for each field, and print settings that pin the best.

    With no --truth or --pairs, confident matches stand for the true pairs.

    \b
    dupstream measures customers.csv --truth truth.csv --charts measures.html
    dupstream measures --pairs surnames.csv
    """
    from stream.evaluate import read_truth
    from stream.inputs.reading import Reading
    from stream.insight.measuring import from_pairs, ranked
    from stream.insight.terminal import show_rankings
    from stream.outputs.files import check_distinct

    if pairs and (truth or given["files"]):
        raise click.UsageError("--pairs takes the place of FILE and --truth.")
    check_distinct([*given["files"], *filter(None, (truth, pairs))], [charts] if charts else [])
    labels = read_truth(truth) if truth else None
    if pairs:
        engine, labels = from_pairs(pairs, Reading.from_options(given), take_settings(given))
    else:
        engine = _engine(given)
    _answer(ranked(engine, labels, sample, wanted, charts), given, show_rankings)


COMMANDS = profile, explain, search, measures
