"""Prometheus metrics. Their labels come from fixed lists, so no client can make them grow."""

from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from thenar.frontend.server.admission import Admission
from thenar.frontend.server.dispatch import Dispatcher


class Metrics(Collector):
    """One server's counters, in `registry`."""

    def __init__(self, dispatcher: Dispatcher, admission: Admission) -> None:
        self._decoders = [*dispatcher.embedders.decoders, *dispatcher.reporters.decoders]
        self._admission = admission
        self.registry = CollectorRegistry()
        self.registry.register(self)
        ProcessCollector(registry=self.registry)
        self._requests = Counter(
            "thenar_requests", "Calls answered", ["method", "status"], registry=self.registry
        )
        self._seconds = Histogram(
            "thenar_request_seconds", "Time to answer", ["method"], registry=self.registry
        )

    def record(self, method: str, status: int, seconds: float) -> None:
        """Counts one answered call."""
        self._requests.labels(method, status).inc()
        self._seconds.labels(method).observe(seconds)

    def collect(self) -> Iterator[Metric]:
        """The figures that are read when Prometheus asks."""
        yield GaugeMetricFamily(
            "thenar_requests_under_way", "Calls waiting or running", self._admission.requests
        )
        yield CounterMetricFamily(
            "thenar_batches",
            "Batches sent to decoding processes",
            sum(decoder.batches for decoder in self._decoders),
        )
        yield CounterMetricFamily(
            "thenar_batched_calls",
            "Calls in those batches",
            sum(decoder.calls for decoder in self._decoders),
        )
        yield CounterMetricFamily(
            "thenar_decoder_deaths",
            "Decoding processes that crashed or hung",
            sum(decoder.deaths for decoder in self._decoders),
        )
