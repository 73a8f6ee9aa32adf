"""What /metrics shows to Prometheus."""

import os
from functools import cache

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector, generate_latest
from prometheus_client.multiprocess import MultiProcessCollector

_SECONDS = (0.0001, 0.00025, 0.001, 0.0025, 0.01, 0.025, 0.1, 0.25, 1, 2.5, 10)


class Metrics:
    def __init__(self) -> None:
        self._registry = own = CollectorRegistry()
        ProcessCollector(registry=own)
        if "PROMETHEUS_MULTIPROC_DIR" in os.environ:  # where each worker keeps its counts, for any of them to add up
            MultiProcessCollector(shared := CollectorRegistry())
            self._registry = shared
        self.texts = Counter("hf_textclf_texts", "Texts that were classified", registry=own)
        seconds = Histogram(
            "hf_textclf_request_seconds", "Time taken to answer", ["route", "status"], buckets=_SECONDS, registry=own
        )
        self.seconds = cache(seconds.labels)

    def page(self) -> bytes:
        return generate_latest(self._registry)
