"""What a model said of each labelled row, by default without a score for every class of every row."""

from collections.abc import Iterable
from dataclasses import dataclass, fields

import numpy as np

from hf_textclf.data.labelled import LabelledData
from hf_textclf.data.labels import LabelSpace
from hf_textclf.evaluation.metrics import main_figures
from hf_textclf.prediction.predictions import Predictions
from hf_textclf.prediction.predictor import Predictor


@dataclass(frozen=True)
class Outcomes:
    """For multi-label, `true`, `predicted` and `scores` are [rows, labels]. For regression, the scores are zeros."""

    labels: LabelSpace
    true: np.ndarray
    predicted: np.ndarray
    readable: np.ndarray
    scores: np.ndarray  # of the predicted class; for multi-label, of each label
    true_scores: np.ndarray  # of the given class, for single-label only
    truncated: np.ndarray | None = None
    probabilities: np.ndarray | None = None  # [rows, labels], if they were asked for

    @classmethod
    def of(cls, predictor: Predictor, data: LabelledData, probabilities: bool = False) -> "Outcomes":
        labels = predictor.labels
        return cls.gathered(labels, labels.encode(data), predictor.stream(data.inputs), probabilities)

    @classmethod
    def gathered(
        cls, labels: LabelSpace, targets: np.ndarray, stream: Iterable[Predictions], probabilities: bool = True
    ) -> "Outcomes":
        """From the predictions for consecutive parts of the rows."""
        true = targets.astype(bool) if labels.problem_type == "multi" else targets
        keep = probabilities and labels.problem_type != "regression"
        parts, start = [], 0
        for part in stream:
            end = start + len(part.logits)
            columns = (part.decisions, part.readable, *_scores(part, true[start:end]), part.truncated)
            parts.append((*columns, part.probabilities) if keep else columns)
            start = end
        return cls(labels, true, *map(np.concatenate, zip(*parts, strict=True)))

    def __len__(self) -> int:
        return len(self.true)

    def select(self, rows: np.ndarray) -> "Outcomes":
        columns = (getattr(self, each.name) for each in fields(self)[1:])
        return Outcomes(self.labels, *(None if column is None else column[rows] for column in columns))  # type: ignore[arg-type]

    def main_figures(self) -> dict[str, float]:
        return main_figures(self.labels.problem_type, self.predicted, self.true)


def _scores(predictions: Predictions, true: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    nothing = np.zeros(len(true), np.float32)
    if predictions.problem_type != "single":
        return predictions.probabilities if predictions.problem_type == "multi" else nothing, nothing
    rows = np.arange(len(true))
    return predictions.probabilities[rows, predictions.decisions], predictions.probabilities[rows, true]
