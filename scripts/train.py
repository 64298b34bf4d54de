"""Train the adaptive weighting's prior on made-up streams: python -m scripts.train"""

import math
import random
import time
from multiprocessing import Pool
from pathlib import Path

import click
import numpy as np

from matcher.adaptive.network import Network, Prior
from scripts.fitting import Examples, fit
from scripts.lessons import Lesson
from scripts.synthetic.people import People
from scripts.synthetic.slips import Record
from scripts.synthetic.streams import stream

SHIPPED = Path(__file__).parents[1] / "matcher" / "adaptive" / "prior.npz"
_ROUNDS = 2  # the second sees entities as the first has settled them


def synthetic_lessons(count: int) -> list[Lesson]:
    rng = random.Random(0)
    plans = [(int(math.exp(rng.uniform(math.log(3), math.log(4_000)))), None) for _ in range(count)]
    plans += [(rng.randint(5_000, 30_000), rng.choice([None, People])) for _ in range(count // 40)]
    plans += [(rng.randint(60_000, 300_000), People) for _ in range(count // 200)]
    with Pool(1) as pool:  # makes the next streams while this process indexes them
        streams = pool.imap(_stream, enumerate(plans), 8)
        return [Lesson(records, labels, 700 if len(labels) < 5_000 else 3_000) for records, labels in streams]


def _stream(job: tuple[int, tuple[int, type | None]]) -> tuple[list[Record], list[int]]:
    seed, (size, subject) = job
    return stream(seed, size, subject)


def train(lessons: list[Lesson], epochs: int) -> Prior:
    rng, started, prior = np.random.default_rng(0), time.monotonic(), None

    def fitted(role: str, examples: list[Examples], epochs: int) -> Network:
        joined = Examples.joined(examples)
        network, loss = fit(joined, epochs)
        click.echo(
            f"{time.monotonic() - started:4.0f} s  {role}: {len(joined.labels):,} pairs, loss {loss:.4f}", err=True
        )
        return network

    for done in range(_ROUNDS):
        for lesson in lessons:
            if prior and rng.random() < 0.8:  # the rest stay unsettled, as a stream is that began badly
                lesson.settle(prior)
            lesson.study(rng)
        now = epochs if done + 1 == _ROUNDS else max(epochs // 4, 1)
        novice = fitted("novice", [lesson.for_novice() for lesson in lessons], math.ceil(now / 2))
        expert = fitted("expert", [lesson.for_expert(novice) for lesson in lessons], now)
        referee = fitted("referee", [lesson.for_referee(Prior(novice, expert, expert)) for lesson in lessons], now)
        prior = Prior(novice, expert, referee)
    return prior


@click.command(help=__doc__)
@click.option("--streams", default=1_600, show_default=True, help="How many small streams to make up.")
@click.option("--epochs", default=16, show_default=True)
@click.option(
    "--out", default=SHIPPED, type=click.Path(dir_okay=False, path_type=Path), help="Default: the shipped prior."
)
def main(streams: int, epochs: int, out: Path) -> None:
    np.savez(out, **train(synthetic_lessons(streams), epochs).arrays())


if __name__ == "__main__":
    main()
