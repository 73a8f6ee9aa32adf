"""The few figures that training reports, as an `evaluate` metric that needs no download."""

from typing import Any

import datasets
import evaluate
import numpy as np

from hf_textclf.evaluation.metrics import main_figures
from hf_textclf.prediction.predictions import Predictions


def headline_metrics(predictions: Predictions, targets: np.ndarray) -> dict[str, float]:
    """The figure that matters most for the problem type comes first."""
    decisions = predictions.decisions.astype(targets.dtype)
    metric = Headline(predictions.problem_type, keep_in_memory=True)
    return metric.compute(predictions=decisions.ravel(), references=targets.ravel(), shape=targets.shape)


class Headline(evaluate.Metric):
    """`config_name` is the problem type. The NumPy format takes flat columns only, so `shape` comes beside them."""

    def _info(self) -> evaluate.MetricInfo:
        value = datasets.Value("int64" if self.config_name == "single" else "float32")
        features = datasets.Features(predictions=value, references=value)
        return evaluate.MetricInfo(description=__doc__, citation="", features=features, format="numpy")

    def _compute(self, predictions: Any, references: Any, shape: tuple[int, ...] = (-1,)) -> dict[str, float]:
        return main_figures(self.config_name, np.reshape(predictions[:], shape), np.reshape(references[:], shape))
