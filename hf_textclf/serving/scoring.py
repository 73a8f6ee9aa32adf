"""Scores a batch of texts, and gives each request its own rows of the result."""

from itertools import product, repeat
from typing import Any

import numpy as np
from msgspec import Raw, Struct

from hf_textclf.kernels.scores_json import ScoresWriter
from hf_textclf.prediction.predictions import FLAGS, Predictions, as_labels
from hf_textclf.prediction.predictor import Predictor
from hf_textclf.serving.protocol import Score, Text

# How a Score's JSON ends, for each combination of its flags.
_ENDINGS = ["".join(each) + "}" for each in product(*(("", f',"{flag}":true') for flag in FLAGS))]
_TIE_BREAK = 1e-13  # ranks equal logits in the labels' order, in a third of a stable sort's time


class Batch:
    """What the model made of some texts. What only some requests need is worked out once, for all the texts."""

    def __init__(self, found: Predictions, labels: np.ndarray, writer: ScoresWriter) -> None:
        self.found, self.labels, self._writer = found, labels, writer
        self.is_regression = found.problem_type == "regression"
        self.scores = found.logits if self.is_regression else found.probabilities
        self.order = (np.arange(len(labels)) * _TIE_BREAK - found.logits).argsort()
        deferred = np.zeros(len(self.order), bool) if found.deferred is None else found.deferred
        self.flags = ~found.readable, found.truncated, deferred
        self._json: list[memoryview] = []
        self._chosen: dict[float | None, list[list[str]]] = {}

    def json(self) -> list[memoryview]:
        if not self._json:
            self._json = self._writer(self.scores, self.order, np.ravel_multi_index(self.flags, (2, 2, 2)))
        return self._json

    def chosen(self, min_score: float | None) -> list[list[str]]:
        """The labels that `Predictor.predict` gives each text."""
        if min_score not in self._chosen:
            chosen = as_labels(self.found.answers(min_score), self.labels)
            is_multi = isinstance(chosen, list)
            self._chosen[min_score] = chosen if is_multi else [[] if each is None else [each] for each in chosen]
        return self._chosen[min_score]


class Row(Struct, gc=False):
    """One text of a batch."""

    batch: Batch
    index: int
    text: Text
    best: float  # the highest probability, or a regression's value
    unreadable: bool
    truncated: bool
    deferred: bool

    def ranked(self, function: str | None = None, count: int | None = None) -> list[Score]:
        """The best `count` labels. `function` turns the logits into scores, in place of the model's own."""
        batch, best = self.batch, self.batch.order[self.index, :count]
        scores = _applied(function, batch.found.logits[self.index]) if function else batch.scores[self.index]
        flags = map(repeat, (self.unreadable, self.truncated, self.deferred))
        return list(map(Score, batch.labels[best].tolist(), scores[best].tolist(), *flags))

    def all_scores(self) -> Any:
        """`ranked()` for an answer. Probabilities come as JSON that is already written."""
        return self.ranked() if self.batch.is_regression else Raw(self.batch.json()[self.index])

    def count_reaching(self, min_score: float) -> int:
        return int(np.count_nonzero(self.batch.scores[self.index] >= min_score))


class Scorer:
    def __init__(self, predictor: Predictor) -> None:
        self._predictor, self._writer = predictor, ScoresWriter(predictor.labels.names, _ENDINGS)

    def __call__(self, texts: list[Text]) -> list[Row]:
        batch = Batch(self._predictor.score(texts), self._predictor.classes_, self._writer)
        columns = (each.tolist() for each in (batch.scores.max(1), *batch.flags))
        return list(map(Row, repeat(batch), range(len(texts)), texts, *columns))


def _applied(function: str, logits: np.ndarray) -> np.ndarray:
    if function == "softmax":
        return np.exp(logits - np.logaddexp.reduce(logits))
    return np.exp(-np.logaddexp(0, -logits)) if function == "sigmoid" else logits
