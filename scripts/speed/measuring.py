"""Timing whole processes, and judging their output."""

import csv
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import click

from matcher.evaluation import pairwise

DUPSTREAM = sys.executable, "-m", "stream"
PEER = sys.executable, "-m", "scripts.speed.peer"
# A child's peak memory starts from its parent's, so a small process stands between this one and the one measured.
_STOPWATCH = """
import resource, subprocess, sys, time
started = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""

Timing = tuple[str, float, float | None]  # a name, seconds, and F1 if the job decides anything


class Cost(NamedTuple):
    seconds: float
    megabytes: float  # resident, at the peak


def environment(**more: str) -> dict[str, str]:
    """Without the user's settings."""
    return {name: value for name, value in os.environ.items() if not name.startswith("DUPSTREAM_")} | more


def output_of(*command: object, **variables: str) -> str:
    done = subprocess.run(list(map(str, command)), env=environment(**variables), capture_output=True, text=True)
    if done.returncode:
        raise click.ClickException(done.stderr)
    return done.stdout


def cost_of(*command: object, **variables: str) -> Cost:
    seconds, peak = map(float, output_of(sys.executable, "-c", _STOPWATCH, *command, **variables).split())
    return Cost(seconds, peak / (1e6 if sys.platform == "darwin" else 1e3))


def median_cost(costs: Sequence[Cost]) -> Cost:
    return Cost(*map(statistics.median, zip(*costs, strict=True)))


def f1_of(clusters: Path, people: Sequence[int]) -> float:
    """`people` are by id."""
    with clusters.open(newline="") as file:
        found = {int(row["id"]): row["entity_id"] for row in csv.DictReader(file)}
    return pairwise([found[number] for number in range(len(people))], people).f1


@contextmanager
def scratch_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)
