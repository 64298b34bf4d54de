"""Records that arrive once many are stored: through Kafka and Redis, and through the library."""

import asyncio
import signal
import statistics
import time
from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path

import click
import numpy as np
import orjson
import redis
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition
from kafka import KafkaProducer

from matcher import Deduplicator
from scripts import servers
from scripts.fleet import Fleet
from scripts.speed.customers import Customers, as_record, write_csv
from scripts.speed.measuring import DUPSTREAM, PEER, f1_of, output_of, scratch_folder
from scripts.synthetic.slips import Record

_NAMESPACE = "speed"  # and the events' topic
_ROUNDS, _BACKLOG = 3, 50_000
_RATE, _PACED = 1_000, 60_000
_LINGER_MS = 5  # the sender's, which counts as part of the delay
_SINGLES = 3_000
_PEER_BATCHES = 2_000, 5_000


@click.command()
@click.option("--stored", default=1_000_000, show_default=True)
@click.option("--seed", default=102, show_default=True)
def live(stored: int, seed: int) -> None:
    """A worker's rate and latency, and one `add`, beside Splink's incremental scoring. Starts Kafka and Redis."""
    names, rows, people = Customers(seed).shuffled(stored + _ROUNDS * _BACKLOG + _PACED)

    def records(start: int) -> Iterator[Record]:
        return ({"id": str(at), **as_record(names, rows[at])} for at in range(start, len(rows)))

    with scratch_folder() as folder:
        files = (
            write_csv(folder / "a.csv", names, rows[:stored]),
            write_csv(folder / "b.csv", names, rows[stored:], stored),
        )
        peer_one, *peer_batches = orjson.loads(output_of(*PEER, "incremental", *files, 1, *_PEER_BATCHES))
        rate, delays, size = _through_kafka(folder, files[0], map(orjson.dumps, records(stored)))
        f1 = f1_of(folder / "clusters.csv", people)
    one = _add_seconds(records(0), stored)

    click.echo(f"worker    {rate:,.0f} records/s, F1 {f1:.3f}, {size / len(rows):.0f} B a record in Redis")
    for batch, seconds in zip(_PEER_BATCHES, peer_batches, strict=True):
        click.echo(f"Splink    {batch / seconds:,.0f} records/s in batches of {batch:,}: {rate * seconds / batch:.2f}x")
    click.echo(f"Splink    {1e3 * peer_one:.0f} ms for one record")
    times = dict(zip(("p50", "p99", "longest"), np.percentile(delays, [50, 99, 100]), strict=True)) | {"add": one}
    for name, seconds in times.items():
        click.echo(f"{name:9} {1e3 * seconds:.2f} ms: 1/{peer_one / seconds:.1f}")


def _through_kafka(folder: Path, stored: Path, messages: Iterator[bytes]) -> tuple[float, list[float], int]:
    """The rate on a backlog, each paced duplicate's delay, and the bytes in Redis at the end."""
    with servers.Redis(folder) as store, servers.Kafka(folder) as kafka:
        where = "--store", store.url, "--namespace", _NAMESPACE
        output_of(*DUPSTREAM, "run", stored, *where, "--source", "records", "--clusters", folder / "clusters.csv")
        fleet = Fleet(folder, kafka.address, store.url, _NAMESPACE, group_timeout=60)
        try:
            fleet.start(emit_new=False)
            fleet.wait_for(fleet.reading)
            seconds = [_backlog_seconds(fleet, kafka.address, messages) for _ in range(_ROUNDS)]
            delays = asyncio.run(_delays(kafka.address, list(messages)))
            if sum(fleet.store.read_state().offsets.values()) < _ROUNDS * _BACKLOG + _PACED:
                raise click.ClickException("the worker fell silent before it had taken every record")
        finally:
            fleet.kill_all()
        fleet.output("export", "--clusters", str(folder / "clusters.csv"))
        return _BACKLOG / statistics.median(seconds), delays, redis.from_url(store.url).info()["used_memory"]


def _backlog_seconds(fleet: Fleet, brokers: str, messages: Iterator[bytes]) -> float:
    """Until the last event is acknowledged. The worker is stopped while the backlog is sent."""
    (worker,), goal = fleet.workers, sum(fleet.store.read_state().offsets.values()) + _BACKLOG
    worker.send_signal(signal.SIGSTOP)
    with closing(KafkaProducer(bootstrap_servers=brokers, batch_size=256 << 10, linger_ms=20)) as producer:
        for sent in [producer.send("records", message) for message in islice(messages, _BACKLOG)]:
            sent.get()
    started = time.perf_counter()
    worker.send_signal(signal.SIGCONT)
    fleet.wait_for_offsets(goal)
    fleet.wait_for(lambda: not fleet.store.outbox_depth(f"kafka:{_NAMESPACE}"))
    return time.perf_counter() - started


async def _delays(brokers: str, messages: list[bytes]) -> list[float]:
    """From when each record is due to be sent until its event is read, so a slow sender cannot hide a delay."""
    delays = []
    places = {orjson.loads(message)["id"]: place for place, message in enumerate(messages)}
    async with (
        AIOKafkaProducer(bootstrap_servers=brokers, linger_ms=_LINGER_MS) as producer,
        AIOKafkaConsumer(bootstrap_servers=brokers) as consumer,
    ):
        consumer.assign([events := TopicPartition(_NAMESPACE, 0)])
        await consumer.position(events)
        started = time.perf_counter() + 1

        async def send() -> None:
            for place, message in enumerate(messages):
                if (early := started + place / _RATE - time.perf_counter()) > 0:
                    await asyncio.sleep(early)
                await producer.send("records", message)

        sending = asyncio.create_task(send())
        while (polled := await consumer.getmany(timeout_ms=3_000)) or not sending.done():
            for message in polled.get(events, ()):
                if (event := orjson.loads(message.value))["type"] == "duplicate":
                    delays.append(time.perf_counter() - started - places[event["record_id"]] / _RATE)
        await sending
    return delays


def _add_seconds(records: Iterator[Record], stored: int) -> float:
    deduplicator, seconds = Deduplicator(), []
    for start in range(0, stored, 10_000):
        deduplicator.add(islice(records, min(10_000, stored - start)))
    for record in list(islice(records, _SINGLES)):
        started = time.perf_counter()
        deduplicator.add([record])
        seconds.append(time.perf_counter() - started)
    return statistics.median(seconds)
