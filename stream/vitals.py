"""How a process is doing. Its threads write here, and its web server reads."""

from collections import Counter
from collections.abc import Mapping, Sequence

from prometheus_client import Histogram

_SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 60, 600)


def _seconds(name: str, description: str, *labels: str) -> Histogram:
    return Histogram(f"dupstream_{name}_seconds", description, labels, registry=None, buckets=_SECONDS)


class Vitals:
    def __init__(self, tally: Counter[str], reads_kafka: bool = False, queues: Sequence[str] = ()) -> None:
        self.tallies = [tally]  # of this process's engines
        self.reads_kafka = reads_kafka
        self.queues = queues  # of the outbox, besides those for events
        self.problem = "starting" if reads_kafka else None  # that keeps a worker from its topics
        self.incarnation: str | None = None  # of the store, when a worker last checked it against its events topic
        self.lag: Mapping[tuple[str, int], int] = {}  # by topic and partition
        self.batch_seconds = _seconds("batch", "Time to match and commit a batch of messages.")
        self.latency = _seconds("latency", "Time from a batch's oldest message being produced to its commit.")
        self.request_seconds = _seconds("request", "Time to answer an HTTP request.", "method", "route", "status")

    def count(self, name: str) -> int:
        return sum(tally[name] for tally in self.tallies)
