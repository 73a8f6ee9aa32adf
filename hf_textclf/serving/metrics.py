"""What /metrics shows to Prometheus. The counts go on when the model is reloaded."""

import os
from functools import cache

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector, Summary, generate_latest
from prometheus_client.multiprocess import MultiProcessCollector

from hf_textclf.serving.scoring import Row

FOLDER_VARIABLE = "PROMETHEUS_MULTIPROC_DIR"  # where each worker keeps its counts, for any of them to add up
_SECONDS = (0.0001, 0.00025, 0.001, 0.0025, 0.01, 0.025, 0.1, 0.25, 1, 2.5, 10)
_SCORES = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99, 1)


class Metrics:
    def __init__(self) -> None:
        self._registry = own = CollectorRegistry()
        ProcessCollector(registry=own)
        if FOLDER_VARIABLE in os.environ:
            MultiProcessCollector(shared := CollectorRegistry())
            self._registry = shared
        seconds = Histogram(
            "hf_textclf_request_seconds", "Time taken to answer", ["route", "status"], buckets=_SECONDS, registry=own
        )
        self.seconds = cache(seconds.labels)
        self._texts = Counter("hf_textclf_texts", "Texts that were classified", registry=own)
        self._labels = cache(Counter("hf_textclf_labels", "Texts that got a label", ["label"], registry=own).labels)
        self._scores = Histogram("hf_textclf_score", "Each text's best score", buckets=_SCORES, registry=own)
        self._values = Summary("hf_textclf_value", "A regression's predicted values", registry=own)
        self._withheld = Counter("hf_textclf_withheld", "Texts that got no label", registry=own)
        self._unreadable = Counter("hf_textclf_unreadable", "Texts with no word that the model knows", registry=own)
        self._deferred = Counter("hf_textclf_deferred", "Texts that a cascade asked its encoder about", registry=own)

    def count(self, rows: list[Row], min_score: float | None) -> None:
        self._texts.inc(len(rows))
        for row in rows:
            if row.unreadable:
                self._unreadable.inc()
            if row.deferred:
                self._deferred.inc()
            if row.batch.is_regression:
                self._values.observe(row.best)
                continue
            self._scores.observe(row.best)
            labels = row.batch.chosen(min_score)[row.index]
            for label in labels:
                self._labels(label).inc()
            if not labels:
                self._withheld.inc()

    def page(self, labels: list[str]) -> bytes:
        for label in labels:  # from zero, or Prometheus would miss each label's first texts
            self._labels(label)
        return generate_latest(self._registry)
