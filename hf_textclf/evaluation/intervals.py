"""95% intervals. They cover the choice of the rows that were scored, and not the training seed."""

import math

import numpy as np
from scipy import stats

from hf_textclf.data.options import ProblemType
from hf_textclf.evaluation.metrics import main_figures

_GROUPS = 20
_MOST_ROWS = 20_000  # enough to measure a spread, which falls with the square root of the rows
_RANGES = {"rmse": (0, math.inf), "mae": (0, math.inf), "r2": (-math.inf, 1)}


def intervals(
    problem_type: ProblemType, predicted: np.ndarray, true: np.ndarray, figures: dict[str, float]
) -> dict[str, list[float] | None]:
    """For each of `main_figures`. A regression on one row has none."""
    margins = _jackknife_margins(problem_type, predicted, true)
    found: dict[str, list[float] | None] = {}
    for name, value in figures.items():
        least, most = _RANGES.get(name, (0, 1))
        low, high = max(value - margins.get(name, 0), least), min(value + margins.get(name, 0), most)
        if problem_type == "regression":
            found[name] = [float(low), float(high)] if margins else None
        elif name == "accuracy" or (name, problem_type) == ("micro_f1", "single"):
            found[name] = wilson_interval(value, len(true))
        else:  # a few rows that are all right have no spread, and yet prove little
            lowest, highest = wilson_interval(value, len(true))
            found[name] = [float(min(low, lowest)), float(max(high, highest))]
    return found


def wilson_interval(share: float, rows: int) -> list[float]:
    """It stays sensible for few rows, and at 0 and 1."""
    interval = stats.binomtest(round(share * rows), rows).proportion_ci(method="wilson")
    return [min(float(interval.low), share), max(float(interval.high), share)]


def _jackknife_margins(problem_type: ProblemType, predicted: np.ndarray, true: np.ndarray) -> dict[str, float]:
    """From how far each figure moves when one group of rows after another is left out."""
    sample = np.random.default_rng(0).permutation(len(true))[:_MOST_ROWS]
    if (groups := min(_GROUPS, len(sample))) < 2:
        return {}
    rests = (sample[np.arange(len(sample)) % groups != group] for group in range(groups))
    figures = [main_figures(problem_type, predicted[rest], true[rest]) for rest in rests]
    scale = stats.t.ppf(0.975, groups - 1) * math.sqrt((groups - 1) * len(sample) / len(true))
    return {name: scale * float(np.std([each[name] for each in figures])) for name in figures[0]}
