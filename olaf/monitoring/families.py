"""Metrics whose values are read when Prometheus asks."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

JOB = "olaf_job"  # Prometheus keeps `job` for itself.


@dataclass(frozen=True, eq=False)
class OnScrape(Collector):
    read: Callable[[], Iterable[Metric]]

    def collect(self) -> Iterable[Metric]:
        return self.read()


@dataclass(frozen=True)
class Families:
    """Makes metrics that share some labels. With `by`, a value is a mapping over that label."""

    labels: Mapping[str, str]

    def gauge(
        self, name: str, meaning: str, value: float | Mapping[str, float] | None, by: str = ""
    ) -> Metric:
        return self._filled(GaugeMetricFamily(f"olaf_{name}", meaning), "", value, by)

    def counter(
        self, name: str, meaning: str, value: float | Mapping[str, float] | None, by: str = ""
    ) -> Metric:
        return self._filled(CounterMetricFamily(f"olaf_{name}", meaning), "_total", value, by)

    def _filled(
        self, family: Metric, suffix: str, value: float | Mapping[str, float] | None, by: str
    ) -> Metric:
        if isinstance(value, Mapping):
            for label, each in value.items():
                family.add_sample(family.name + suffix, {**self.labels, by: label}, each)
        elif value is not None:
            family.add_sample(family.name + suffix, dict(self.labels), value)
        return family


def merged(families: Iterable[Metric]) -> Iterable[Metric]:
    """A name may appear only once in an answer."""
    by_name: dict[str, Metric] = {}
    for family in families:
        if by_name.setdefault(family.name, family) is not family:
            by_name[family.name].samples += family.samples
    return by_name.values()
