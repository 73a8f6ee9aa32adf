"""What a model said of each labelled row, without a score for every class of every row."""

from dataclasses import dataclass

import numpy as np

from hf_textclf.data.labelled import LabelledData
from hf_textclf.data.labels import LabelSpace
from hf_textclf.prediction.predictions import Predictions
from hf_textclf.prediction.predictor import Predictor


@dataclass(frozen=True)
class Outcomes:
    """For multi-label, all but `readable` are [rows, labels]. For regression, the scores are empty."""

    labels: LabelSpace
    true: np.ndarray
    predicted: np.ndarray
    readable: np.ndarray
    scores: np.ndarray  # of the predicted class; for multi-label, of each label
    true_scores: np.ndarray  # of the given class, for single-label only

    @classmethod
    def of(cls, predictor: Predictor, data: LabelledData) -> "Outcomes":
        labels = predictor.labels
        true = labels.encode(data)
        if labels.problem_type == "multi":
            true = true.astype(bool)
        parts, start = [], 0
        for predictions in predictor.stream(data.texts):
            end = start + len(predictions.logits)
            parts.append((predictions.decisions, predictions.readable, *_scores(predictions, true[start:end])))
            start = end
        return cls(labels, true, *map(np.concatenate, zip(*parts, strict=True)))

    def __len__(self) -> int:
        return len(self.true)


def _scores(predictions: Predictions, true: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    nothing = np.zeros(0, np.float32)
    if predictions.problem_type != "single":
        return predictions.probabilities if predictions.problem_type == "multi" else nothing, nothing
    rows = np.arange(len(true))
    return predictions.probabilities[rows, predictions.decisions], predictions.probabilities[rows, true]
