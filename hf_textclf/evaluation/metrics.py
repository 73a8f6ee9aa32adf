"""Figures from decisions and targets. They equal scikit-learn's, and plain counting is quicker on a million rows."""

import math
from dataclasses import dataclass

import numpy as np

from hf_textclf.data.options import ProblemType

_Z_95 = 1.959963984540054


@dataclass(frozen=True)
class LabelCounts:
    """Rows, by label."""

    true: np.ndarray
    predicted: np.ndarray
    both: np.ndarray

    @classmethod
    def of(cls, predicted: np.ndarray, true: np.ndarray) -> "LabelCounts":
        """From class indices, or from 0/1 matrices."""
        if true.ndim == 2:
            predicted, true = predicted.astype(bool, copy=False), true.astype(bool, copy=False)
            return cls(true.sum(0), predicted.sum(0), (true & predicted).sum(0))
        labels = max(true.max(), predicted.max()) + 1
        return cls(*(np.bincount(each, minlength=labels) for each in (true, predicted, true[true == predicted])))

    @property
    def present(self) -> np.ndarray:
        """The labels that are given or predicted at least once. The rest have no F1."""
        return np.flatnonzero(self.true + self.predicted)

    @property
    def precision(self) -> np.ndarray:
        return self.both / self.predicted.clip(1)

    @property
    def recall(self) -> np.ndarray:
        return self.both / self.true.clip(1)

    @property
    def f1(self) -> np.ndarray:
        return 2 * self.both / (self.true + self.predicted).clip(1)


def main_figures(problem_type: ProblemType, predicted: np.ndarray, true: np.ndarray) -> dict[str, float]:
    """The figure that matters most for the problem type comes first."""
    if problem_type == "regression":
        errors = predicted.astype(np.float64) - true
        squared, variance = float(np.mean(errors**2)), float(true.var(dtype=np.float64))
        r2 = 1 - squared / variance if variance else float(squared == 0)
        return {"rmse": math.sqrt(squared), "mae": float(np.abs(errors).mean()), "r2": r2}
    counts = LabelCounts.of(predicted, true)
    accuracy = {"accuracy": float(rows_right(predicted, true).mean())}
    f1 = {
        "macro_f1": float(counts.f1.sum() / max(len(counts.present), 1)),
        "micro_f1": float(2 * counts.both.sum() / max((counts.true + counts.predicted).sum(), 1)),
    }
    return f1 | accuracy if problem_type == "multi" else accuracy | f1


def rows_right(predicted: np.ndarray, true: np.ndarray) -> np.ndarray:
    """For multi-label, the whole set of labels has to match."""
    return (predicted == true).reshape(len(true), -1).all(1)


def wilson_interval(share: float, rows: int) -> list[float]:
    """A 95% confidence interval that stays sensible for few rows, and at 0 and 1."""
    pull = _Z_95**2 / rows
    centre, half = share + pull / 2, math.sqrt(pull * share * (1 - share) + pull**2 / 4)
    return [max((centre - half) / (1 + pull), 0.0), min((centre + half) / (1 + pull), 1.0)]


def confusions(predicted: np.ndarray, true: np.ndarray) -> list[tuple[int, int, int]]:
    """(true class, predicted class, rows) for each pair that occurs, commonest first."""
    classes = predicted.max() + 1
    pairs, counts = np.unique(true * classes + predicted, return_counts=True)
    order = np.argsort(-counts, kind="stable")
    return list(zip(*(each[order].tolist() for each in (pairs // classes, pairs % classes, counts)), strict=True))


def correlations(predicted: np.ndarray, true: np.ndarray) -> dict[str, float | None]:
    """None where either side is constant."""
    if not np.ptp(predicted) or not np.ptp(true):
        return {"pearson": None, "spearman": None}
    return {
        "pearson": float(np.corrcoef(predicted, true)[0, 1]),
        "spearman": float(np.corrcoef(_ranks(predicted), _ranks(true))[0, 1]),
    }


def _ranks(values: np.ndarray) -> np.ndarray:
    _, places, ties = np.unique(values, return_inverse=True, return_counts=True)
    return (ties.cumsum() - (ties - 1) / 2)[places]
