"""Prometheus metrics. Counters are this process's own; gauges about the store are the same for all its workers."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any, cast

from prometheus_client import Metric, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from stream.web.watching import Watch

_OUTCOMES = "added", "replaced", "deleted", "expired", "unchanged", "outdated"
_EVENTS = {"duplicate": "duplicates", "possible": "possible", "moved": "moved"}  # and each one's name in a tally


class Metrics(Collector):
    def __init__(self, watch: Watch) -> None:
        self._watch, self._process = watch, ProcessCollector(registry=None)

    def collect(self) -> Iterator[Metric]:
        vitals, sight = self._watch.vitals, self._watch.sight
        yield _gauge("ready", "1 if Kafka and the store answer.", {(): not self._watch.problem})
        outcomes = {(name,): vitals.count(name) for name in _OUTCOMES}
        yield _counter("records", "Records taken in, by what they did to the store.", outcomes, ["outcome"])
        events = {(kind,): vitals.count(name) for kind, name in _EVENTS.items()}
        yield _counter("events", "Matches and moves, by their events' type.", events, ["type"])
        yield _counter("dead_letters", "Messages that could not be read.", {(): vitals.count("rejected")})
        yield _gauge("lag_messages", "Messages not yet read in a partition.", vitals.lag, ["topic", "partition"])
        for collector in (vitals.latency, vitals.batch_seconds, vitals.request_seconds, self._process):
            yield from collector.collect()
        if sight:
            state, depths = sight.state, {(queue,): depth for queue, depth in sight.depths.items()}
            yield _gauge("stored_records", "Records in the store.", {(): state.records})
            yield _gauge("stored_entities", "Entities in the store.", {(): state.entities})
            yield _gauge("outbox_depth", "Commits whose messages wait to be published.", depths, ["queue"])
            yield _gauge(
                "full_blocks", "Blocking keys that have become too common to use alone.", {(): state.full_blocks}
            )
            yield _gauge("model", "The number of the model in force.", {(): state.model.number})
            weights = {(name,): weight for name, weight in state.model.weights.items()}
            yield _gauge("field_weight", "A field's share of the evidence.", weights, ["field"])


def _family(kind: Any, name: str, description: str, values: Mapping[Any, float], labels: Sequence[str] = ()) -> Metric:
    family = kind(f"dupstream_{name}", description, labels=labels)
    for label_values, value in values.items():
        family.add_metric(list(map(str, label_values)), value)
    return cast(Metric, family)


_gauge, _counter = partial(_family, GaugeMetricFamily), partial(_family, CounterMetricFamily)
