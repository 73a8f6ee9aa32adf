"""What a model said of each labelled row, by default without a score for every class of every row."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array, issparse, vstack

from hf_textclf.data.labelled import LabelledData
from hf_textclf.data.labels import LabelSpace
from hf_textclf.evaluation.metrics import Decisions, as_sparse, main_figures
from hf_textclf.prediction.predictions import Predictions
from hf_textclf.prediction.predictor import Predictor

LOWEST_KEPT_SCORE = 0.05


class Candidates(NamedTuple):
    """Parallel arrays, with an item for each label of a row whose score was kept."""

    rows: np.ndarray
    labels: np.ndarray
    scores: np.ndarray
    right: np.ndarray  # whether the label is a true one


@dataclass(frozen=True)
class Outcomes:
    """For regression, the scores are zeros.

    For multi-label, `true`, `predicted` and `scores` are sparse [rows, labels]. A label's score is kept if the label is
    true, predicted or the row's best, or if it reaches LOWEST_KEPT_SCORE or the model's min_score.
    """

    labels: LabelSpace
    true: Decisions
    predicted: Decisions
    readable: np.ndarray
    scores: Any  # of the predicted class; for multi-label, of each label
    true_scores: np.ndarray  # of the given class, for single-label only
    truncated: np.ndarray | None = None
    probabilities: np.ndarray | None = None  # [rows, labels], if they were asked for
    dropped: Any = 0.0  # [labels], for multi-label: what the scores that were not kept add up to, for an average row

    @classmethod
    def of(cls, predictor: Predictor, data: LabelledData, probabilities: bool = False) -> "Outcomes":
        labels = predictor.labels
        return cls.gathered(labels, labels.encode(data, sparse=True), predictor.stream(data.inputs), probabilities)

    @classmethod
    def gathered(
        cls, labels: LabelSpace, targets: Decisions, stream: Iterable[Predictions], probabilities: bool = False
    ) -> "Outcomes":
        """From the predictions for consecutive parts of the rows."""
        true, keep = as_sparse(targets), probabilities and labels.problem_type != "regression"
        parts, start, dropped = [], 0, 0.0
        for part in stream:
            end, decisions = start + len(part.logits), part.decisions
            scores, true_scores = _scores(part, decisions, true[start:end])
            columns = (as_sparse(decisions), part.readable, scores, true_scores, part.truncated)
            parts.append((*columns, part.probabilities) if keep else columns)
            if labels.problem_type == "multi":
                dropped += part.probabilities.sum(0, float) - scores.astype(float).sum(0)
            start = end
        return replace(cls(labels, true, *map(stacked, zip(*parts, strict=True))), dropped=dropped / start)

    def __len__(self) -> int:
        return len(self.readable)

    def select(self, rows: np.ndarray) -> "Outcomes":
        columns = {each.name: getattr(self, each.name) for each in fields(self)[1:-1]}
        return replace(self, **{name: column[rows] for name, column in columns.items() if column is not None})

    def main_figures(self) -> dict[str, float]:
        return main_figures(self.labels.problem_type, self.predicted, self.true)

    @cached_property
    def candidates(self) -> Candidates:
        if self.labels.problem_type != "multi":
            return Candidates(np.arange(len(self)), self.predicted, self.scores, self.predicted == self.true)
        kept = self.scores.tocoo()
        return Candidates(kept.row, kept.col, kept.data, self.true[kept.row, kept.col])


def stacked(parts: Sequence[Any]) -> Any:
    """Join arrays, dense or sparse, one under another."""
    return csr_array(vstack(parts)) if issparse(parts[0]) else np.concatenate(parts)


def _scores(predictions: Predictions, decisions: np.ndarray, true: Decisions) -> tuple[Any, np.ndarray]:
    rows, nothing = np.arange(len(decisions)), np.zeros(len(decisions), np.float32)
    if predictions.problem_type == "regression":
        return nothing, nothing
    probabilities = predictions.probabilities
    if predictions.problem_type == "single":
        return probabilities[rows, decisions], probabilities[rows, true]
    min_score = predictions.config.min_score
    kept = decisions | (probabilities >= min(LOWEST_KEPT_SCORE, 1 if min_score is None else min_score))
    kept[true.nonzero()] = kept[rows, probabilities.argmax(1)] = True
    cells = np.flatnonzero(kept)
    return csr_array((probabilities.ravel()[cells], np.divmod(cells, kept.shape[1])), kept.shape), nothing
