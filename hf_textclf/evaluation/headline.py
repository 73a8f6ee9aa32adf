"""The few figures that training reports, as an `evaluate` metric that needs no download."""

from typing import Any

import datasets
import evaluate
import numpy as np
from sklearn import metrics

from hf_textclf.inference.predictions import Predictions


def headline_metrics(predictions: Predictions, targets: np.ndarray) -> dict[str, float]:
    """The figure that matters most for the problem type comes first."""
    decisions = predictions.decisions
    metric = Headline(predictions.problem_type, keep_in_memory=True)
    return metric.compute(predictions=decisions.astype(targets.dtype), references=targets)


class Headline(evaluate.Metric):
    """`config_name` is the problem type."""

    def _info(self) -> evaluate.MetricInfo:
        value = datasets.Value("int64" if self.config_name == "single" else "float32")
        column = datasets.List(value) if self.config_name == "multi" else value
        features = datasets.Features(predictions=column, references=column)
        return evaluate.MetricInfo(description=__doc__, citation="", features=features, format="numpy")

    def _compute(self, predictions: Any, references: Any) -> dict[str, float]:
        predicted, true = np.asarray(predictions[:]), np.asarray(references[:])
        if self.config_name == "regression":
            return {
                "rmse": float(metrics.root_mean_squared_error(true, predicted)),
                "mae": float(metrics.mean_absolute_error(true, predicted)),
                "r2": float(metrics.r2_score(true, predicted)) if len(true) > 1 else 0.0,
            }
        # scikit-learn reads a single 0/1 column as two classes, so the positive one is named.
        labels = [1] if true.shape[1:] == (1,) else None
        scores = {"accuracy": float(metrics.accuracy_score(true, predicted))}
        f1 = {
            f"{average}_f1": float(metrics.f1_score(true, predicted, labels=labels, average=average, zero_division=0))
            for average in ("macro", "micro")
        }
        return f1 | scores if self.config_name == "multi" else scores | f1
