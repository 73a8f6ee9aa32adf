"""Figures from decisions and targets. Multi-label ones are 0/1 matrices, dense or sparse. A class below 0 is no label.

Nothing here imports scikit-learn or scipy.stats, which would add half a second to `evaluate` and `diff`.
"""

from typing import Any

import numpy as np
from scipy.sparse import csr_array

from hf_textclf.data.options import ProblemType

Decisions = Any  # [rows] of classes or values, or [rows, labels]
# The figure that matters most comes first.
MAIN_FIGURES: dict[ProblemType, tuple[str, ...]] = {
    "single": ("accuracy", "macro_f1", "micro_f1"),
    "multi": ("macro_f1", "micro_f1", "accuracy"),
    "regression": ("rmse", "mae", "r2"),
}


def is_error(name: str) -> bool:
    """Whether a lower value of this figure is the better one."""
    return name.endswith(("loss", "error", "mse", "mae", "mape", "mase", "brier_score"))


def higher_is_better(name: str, value: Any) -> Any:
    """The figure's value, negated if it is an error."""
    return -value if is_error(name) else value


def main_figure(problem_type: ProblemType, predicted: Decisions, true: Decisions) -> tuple[str, float]:
    """The name and value of the figure that ranks models: accuracy, macro-F1 or RMSE."""
    return next(iter(main_figures(problem_type, predicted, true).items()))


def main_figures(problem_type: ProblemType, predicted: Decisions, true: Decisions) -> dict[str, float]:
    sums = tally(problem_type, predicted, true, np.zeros(true.shape[0], int))
    return {name: float(values[0]) for name, values in figures_of(problem_type, sums).items()}


def tally(problem_type: ProblemType, predicted: Decisions, true: Decisions, parts: np.ndarray) -> np.ndarray:
    """For each part of the rows, the sums from which `figures_of` works: [parts, sums]. `parts` numbers the rows.

    Tallies add up, so an interval or a test needs only one pass over the rows.
    """
    if problem_type == "regression":
        errors, centred = predicted.astype(float) - true, true - true.mean(dtype=float)
        terms = (None, errors**2, np.abs(errors), centred, centred**2)
        return np.column_stack([np.bincount(parts, each) for each in terms])
    counts = _label_counts(predicted, true, parts)
    return np.column_stack([np.bincount(parts), np.bincount(parts, rows_right(predicted, true)), *counts])


def figures_of(problem_type: ProblemType, sums: np.ndarray) -> dict[str, np.ndarray]:
    """The main figures of each row of a tally."""
    rows = sums[:, 0]
    if problem_type == "regression":
        squares, absolutes, centred, centred_squares = sums[:, 1:].T
        spread = centred_squares - centred**2 / rows
        varies = spread > 1e-9 * centred_squares
        r2 = np.where(varies, 1 - squares / np.where(varies, spread, 1), (squares == 0) & (rows > 1))
        return {"rmse": np.sqrt(squares.clip(0) / rows), "mae": absolutes / rows, "r2": r2}
    given, said, hits = np.split(sums[:, 2:], 3, axis=1)
    sizes = given + said
    figures = {
        "accuracy": sums[:, 1] / rows,
        "macro_f1": (2 * hits / sizes.clip(1e-9)).sum(1) / np.count_nonzero(sizes, axis=1).clip(1),
        "micro_f1": 2 * hits.sum(1) / sizes.sum(1).clip(1e-9),
    }
    return {name: figures[name] for name in MAIN_FIGURES[problem_type]}


def label_figures(predicted: Decisions, true: Decisions) -> tuple[np.ndarray, ...]:
    """The labels that are given or predicted at least once, and each one's precision, recall, F1 and rows."""
    rows, said, hits = (each[0] for each in _label_counts(predicted, true, np.zeros(true.shape[0], int)))
    present = np.flatnonzero(rows + said)
    rows, said, hits = rows[present], said[present], hits[present]
    return present, hits / said.clip(1), hits / rows.clip(1), 2 * hits / (rows + said), rows


def _label_counts(predicted: Decisions, true: Decisions, parts: np.ndarray) -> list[np.ndarray]:
    """How often each label is given, predicted, and both: three arrays of [parts, labels]."""
    if true.ndim == 2:
        predicted, true, width = as_sparse(predicted), as_sparse(true), true.shape[1]
        found = [each.nonzero() for each in (true, predicted, true * predicted)]
        cells = [parts[rows] * width + labels for rows, labels in found]
    else:
        width = max(true.max() + 1, predicted.max() + 1, 1)
        given, said = parts * width + true, parts * width + predicted
        cells = [given[true >= 0], said[predicted >= 0], given[(true == predicted) & (true >= 0)]]
    return [np.bincount(each, minlength=(parts.max() + 1) * width).reshape(-1, width) for each in cells]


def as_sparse(decisions: Decisions) -> Decisions:
    """A 0/1 matrix as a sparse one of booleans. Classes and values are returned as they are."""
    return csr_array(decisions, dtype=bool) if decisions.ndim == 2 else decisions


def rows_right(predicted: Decisions, true: Decisions) -> np.ndarray:
    """For multi-label, the whole set of labels has to match."""
    return predicted == true if true.ndim == 1 else (as_sparse(predicted) != as_sparse(true)).sum(1) == 0


def confusions(predicted: np.ndarray, true: np.ndarray) -> list[tuple[int, int, int]]:
    """(true class, predicted class, rows) for each pair that occurs, commonest first."""
    width = predicted.max(initial=0) + 2  # with room for -1
    cells, counts = np.unique((true + 1) * width + predicted + 1, return_counts=True)
    pairs = zip((cells // width - 1).tolist(), (cells % width - 1).tolist(), counts.tolist(), strict=True)
    return sorted(pairs, key=lambda pair: -pair[2])


def correlations(predicted: np.ndarray, true: np.ndarray) -> dict[str, float | None]:
    """None where either side is constant."""
    if not (np.ptp(predicted) and np.ptp(true)):
        return {"pearson": None, "spearman": None}
    pairs = {"pearson": (predicted, true), "spearman": (_ranks(predicted), _ranks(true))}
    return {name: float(np.corrcoef(*pair)[0, 1]) for name, pair in pairs.items()}


def _ranks(values: np.ndarray) -> np.ndarray:
    """Equal values share their mean rank."""
    _, distinct, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (counts.cumsum() - counts / 2)[distinct]
