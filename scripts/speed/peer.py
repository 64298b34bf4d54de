"""Splink on DuckDB, with a model written for the generated customers. Each command is timed as a process of its own."""

import statistics
import time
from typing import Any

import click
import duckdb
import orjson
import splink.comparison_level_library as level
from splink import DuckDBAPI, Linker, SettingsCreator, block_on
from splink.comparison_library import CustomComparison

THRESHOLD = 0.9999  # of 0.5 and 0.9 to 0.99999, the best by the labels of 1,000,000 rows
_CLEANED = """
    select id::bigint as unique_id, lower(first_name) as given, lower(last_name) as family, sex, zip,
        nullif(birth_date, '1901-01-01') as born, regexp_replace(lower(street), ' \\w+$', '') as street,
        nullif(replace(phone, '-', ''), '9999999999') as phone, nullif(lower(email), 'noemail@example.com') as email
    from read_csv(?, all_varchar = true)
"""
_BLOCKS = ["email", "phone", "family born", "given born", "street zip", "given family zip", "born zip"]


def _comparison(column: str, *near: Any, by_frequency: bool = False) -> CustomComparison:
    same = level.ExactMatchLevel(column, term_frequency_adjustments=by_frequency)
    return CustomComparison([level.NullLevel(column), same, *near, level.ElseLevel()], output_column_name=column)


def _load(database: DuckDBAPI, name: str, path: str) -> Any:
    duckdb.execute(f"create table {name} as {_CLEANED}", [path])
    return database.register(name)


def _trained(table: Any) -> Linker:
    settings = SettingsCreator(
        link_type="dedupe_only",
        retain_matching_columns=False,
        blocking_rules_to_generate_predictions=[block_on(*columns.split()) for columns in _BLOCKS],
        comparisons=[
            _comparison(
                "given",
                level.JaroWinklerLevel("given", 0.9),
                level.CustomLevel("left(given_l, 1) = left(given_r, 1)"),
                by_frequency=True,
            ),
            _comparison("family", level.JaroWinklerLevel("family", 0.9), by_frequency=True),
            _comparison("sex"),
            _comparison("street", level.JaroWinklerLevel("street", 0.93), level.CustomLevel("zip_l = zip_r")),
            _comparison("born", level.LevenshteinLevel("born", 1)),
            *(_comparison(column, level.LevenshteinLevel(column, 2)) for column in ("phone", "email")),
        ],
    )
    linker = Linker(table, settings, log_level="ERROR")
    training = linker.training
    training.estimate_probability_two_random_records_match([block_on("given", "family", "born")], recall=0.5)
    training.estimate_u_using_random_sampling(max_pairs=2e6, seed=1)
    for columns in (("given", "born", "sex"), ("email", "phone")):
        training.estimate_parameters_using_expectation_maximisation(
            block_on(*columns), estimate_without_term_frequencies=True
        )
    return linker


@click.group()
def main() -> None:
    pass


@main.command()
@click.argument("records")
@click.argument("clusters")
@click.option("--threshold", default=THRESHOLD)
def batch(records: str, clusters: str, threshold: float) -> None:
    linker = _trained(_load(DuckDBAPI(duckdb.default_connection()), "records", records))
    pairs = linker.inference.predict(threshold_match_probability=threshold)
    entities = linker.clustering.cluster_pairwise_predictions_at_threshold(pairs, threshold)
    entities.as_duckdbpyrelation().select("unique_id as id, cluster_id as entity_id").write_csv(clusters)


@main.command()
@click.argument("stored")
@click.argument("arriving")
@click.argument("sizes", nargs=-1, type=int)
def incremental(stored: str, arriving: str, sizes: tuple[int, ...]) -> None:
    """Print the median seconds to score a batch of each size. Its records are neither stored nor clustered."""
    database = DuckDBAPI(duckdb.default_connection())
    known, new = _load(database, "stored", stored), duckdb.sql(_CLEANED, params=[arriving]).to_arrow_table()
    linker = _trained(known)
    for column in ("given", "family"):
        linker.table_management.compute_tf_table(column)

    def seconds(start: int, size: int) -> float:
        started = time.perf_counter()
        rows = database.register(new.slice(start, size))
        linker.inference.predict_between(
            known, rows, threshold_match_probability=THRESHOLD
        ).as_duckdbpyrelation().fetchall()
        return time.perf_counter() - started

    medians = [statistics.median(seconds(turn * size, size) for turn in range(9)) for size in sizes]
    click.echo(orjson.dumps(medians))


if __name__ == "__main__":
    main()
