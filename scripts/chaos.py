"""Three workers on six partitions, while they and the servers are killed: python -m scripts.chaos

Starts its own Kafka and Redis. The seed fixes the records and the faults, but not how the workers interleave.
"""

import random
import signal
import sys
import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import click
import orjson
from kafka import KafkaAdminClient, KafkaProducer

from matcher import Deduplicator
from matcher.evaluation import pairwise
from scripts import servers
from scripts.fleet import Fleet
from scripts.synthetic.people import People

Record = dict[str, Any]
_WORKERS, _PARTITIONS, _GROUP_TIMEOUT_SEC = 3, 6, 3
_KAFKA_OUTAGE_SEC = 15  # long enough for the clients to give up, so that the workers need new ones
_DURABLE = "--appendonly", "yes", "--appendfsync", "always"


def changing_records(rng: random.Random, count: int) -> tuple[list[Record], dict[str, tuple[Record, int]]]:
    """Messages, of which a tenth replace and a twentieth delete a record. Then those left, each with its person."""
    maker, rows = People(rng, count), []
    for label, person in enumerate(maker.entities()):
        rows += [(record, label) for record in maker.records(person, rng.choice([1, 1, 2, 3]))]
        if len(rows) >= count:
            break
    rng.shuffle(rows)
    messages, left = [], dict[str, tuple[Record, int]]()
    for number, (record, label) in enumerate(rows[:count]):
        earlier, roll = str(rng.randrange(number + 1)), rng.random()
        if earlier in left and roll < 0.05:
            messages.append({"id": earlier, "_deleted": True})
            del left[earlier]
        else:
            messages.append(record | {"id": earlier if earlier in left and roll < 0.15 else str(number)})
            left[messages[-1]["id"]] = messages[-1], label
    return messages, left


def disturb(fleet: Fleet, messages: list[Record], kills: int, rng: random.Random, kafka: Any, redis: Any) -> None:
    """Each fault strikes just after some more messages have been sent, while the workers are busy with them."""
    faults = [*["kill"] * kills, "leave", "freeze", "restart Kafka", "restart Redis"]
    rng.shuffle(faults)
    for _ in range(_WORKERS):
        fleet.start()
    fleet.wait_for(lambda: len(fleet.reading()) == _WORKERS)
    share = -(-len(messages) // (len(faults) + 1))
    for number, fault in enumerate([*faults, None]):
        fleet.wait_for(lambda: len(fleet.reading()) >= _WORKERS - 1)
        fleet.wait_for_offsets((number - 1) * share)
        with closing(KafkaProducer(bootstrap_servers=kafka.address, linger_ms=20)) as producer:
            part = messages[number * share : (number + 1) * share]
            for sent in [producer.send("records", orjson.dumps(each), each["id"].encode()) for each in part]:
                sent.get()
        time.sleep(rng.uniform(0, 0.3))
        victim = rng.choice(fleet.reading())
        click.echo(f"{fault or 'the end'}, with {sum(fleet.store.read_state().offsets.values()):,} stored", err=True)
        if fault in ("kill", "leave"):
            fleet.stop(victim, signal.SIGKILL if fault == "kill" else signal.SIGTERM)
            fleet.start()
        elif fault == "freeze":
            victim.send_signal(signal.SIGSTOP)
            time.sleep(2 * _GROUP_TIMEOUT_SEC)
            victim.send_signal(signal.SIGCONT)
        elif fault:
            fleet.wait_for(lambda: len(fleet.reading()) == _WORKERS)  # one that starts in an outage exits
            server = kafka if fault == "restart Kafka" else redis
            server.kill()
            time.sleep(_KAFKA_OUTAGE_SEC if server is kafka else 1)
            server.start()
            fleet.wait_for(fleet.store.read_state)
    fleet.wait_for_offsets(len(messages))
    fleet.wait_for(lambda: len(fleet.reading()) == _WORKERS and not fleet.store.read_outbox("kafka:disturbed"))
    for worker in list(fleet.workers):
        fleet.stop(worker, signal.SIGTERM)


def f1(found: dict[str, str], left: dict[str, tuple[Record, int]]) -> float:
    ids = sorted(found.keys() & left.keys())
    return pairwise([found[each] for each in ids], [left[each][1] for each in ids]).f1


def check(fleet: Fleet, calm: Fleet, left: dict[str, tuple[Record, int]], tolerance: float) -> dict[str, bool]:
    lines = fleet.output("tail", "--exit-at-end").splitlines()
    events = sorted(map(orjson.loads, set(lines)), key=lambda event: event["sequence"])
    latest = {event["record_id"]: event for event in events}
    folded = {record_id: event["entity_id"] for record_id, event in latest.items() if event["type"] != "removed"}
    found, state = fleet.entities(), fleet.store.read_state()
    scores = f1(found, left), f1(calm.entities(), left)
    click.echo(f"{len(events):,} events, of which {len(lines) - len(events):,} were published again")
    click.echo("F1 {:.4f}, and {:.4f} undisturbed".format(*scores))
    return {
        "exactly the expected records are stored": found.keys() == left.keys(),
        "each is its last version": not Deduplicator(fleet.store).add(record for record, _ in left.values()),
        "each message took effect once": state.arrivals == calm.store.read_state().arrivals,
        "no event is missing": [event["sequence"] for event in events] == list(range(1, state.sequence + 1)),
        "events with one id are identical": len({event["event_id"] for event in events}) == len(events),
        "the folded events equal the export": folded == found,
        f"F1 is within {tolerance} of an undisturbed worker's": abs(scores[0] - scores[1]) <= tolerance,
    }


@click.command(help=__doc__)
@click.option("--records", default=200_000, show_default=True)
@click.option("--kills", default=30, show_default=True)
@click.option("--seed", default=1, show_default=True)
@click.option("--tolerance", default=0.005, show_default=True, help="Of F1. Few records vary more with their order.")
@click.option("--cluster", is_flag=True, help="Use a Redis Cluster of three nodes, and restart one of them.")
def main(records: int, kills: int, seed: int, tolerance: float, cluster: bool) -> None:
    rng = random.Random(seed)
    messages, left = changing_records(rng, records)
    with ExitStack() as stack:
        home = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        kafka = stack.enter_context(servers.Kafka(home))
        if cluster:
            redis = rng.choice(stack.enter_context(servers.redis_cluster(home, *_DURABLE)))
        else:
            redis = stack.enter_context(servers.Redis(home, *_DURABLE))
        with closing(KafkaAdminClient(bootstrap_servers=kafka.address)) as admin:
            admin.create_topics({"records": {"num_partitions": _PARTITIONS}}, wait_for_metadata=True)
        fleet, calm = (
            Fleet(home, kafka.address, redis.url, name, _GROUP_TIMEOUT_SEC) for name in ("disturbed", "calm")
        )
        stack.callback(fleet.kill_all)
        disturb(fleet, messages, kills, rng, kafka, redis)
        calm.output("worker", "--exit-at-end")
        checks = check(fleet, calm, left, tolerance)
    for claim, holds in checks.items():
        click.echo(f"{'ok' if holds else 'FAILED':6} {claim}")
    sys.exit(not all(checks.values()))


if __name__ == "__main__":
    main()
