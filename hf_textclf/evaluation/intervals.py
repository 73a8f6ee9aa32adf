"""95% intervals and paired tests. They cover the choice of the rows that were scored, and not the training seed.

Rows of one cluster, such as near-copies or one customer's tickets, tend to be right or wrong together. So it is
clusters that count as independent. Where none are given, each row is its own.
"""

import math

import numpy as np
from scipy.special import bdtr, stdtrit

from hf_textclf.data.grouping import dependent_rows
from hf_textclf.data.labelled import LabelledData
from hf_textclf.data.options import ProblemType
from hf_textclf.evaluation.metrics import MAIN_FIGURES, Decisions, figures_of, rows_right, tally

SIGNIFICANCE = 0.05
MOST_ROWS_SEARCHED = 50_000  # for near-copies, which takes five times as long as predicting
_Z = 1.959963984540054
_JACKKNIFE_PARTS, _SWAPPED_PARTS, _DRAWS = 20, 100, 20_000
_RANGES = {"rmse": (0, math.inf), "mae": (0, math.inf), "r2": (-math.inf, 1)}


def clusters_of(data: LabelledData, decisive: np.ndarray | None = None) -> np.ndarray:
    """Each row's cluster: its copies, its near-copies and its group.

    In large data, near-copies are sought only among the rows that `decisive` marks.
    """
    is_small = len(data) <= MOST_ROWS_SEARCHED
    searched = np.arange(len(data)) if is_small else np.flatnonzero([] if decisive is None else decisive)
    return dependent_rows(data.sides, data.text_keys, data.given_groups, searched)


def intervals(
    problem_type: ProblemType,
    predicted: Decisions,
    true: Decisions,
    figures: dict[str, float],
    clusters: np.ndarray | None = None,
) -> dict[str, list[float] | None]:
    """An interval for each of `main_figures`. A regression on one cluster has none."""
    clusters = _numbered(clusters, true.shape[0])
    margins = _jackknife_margins(problem_type, predicted, true, clusters)
    rows = 0 if problem_type == "regression" else _effective_rows(rows_right(predicted, true), clusters)
    found: dict[str, list[float] | None] = {}
    for name, value in figures.items():
        least, most = _RANGES.get(name, (0, 1))
        low, high = max(value - margins.get(name, 0), least), min(value + margins.get(name, 0), most)
        if problem_type == "regression":
            found[name] = [float(low), float(high)] if margins else None
        elif name == "accuracy" or (name, problem_type) == ("micro_f1", "single"):
            found[name] = wilson_interval(value, rows)
        else:  # a few rows that are all right have no spread, and yet prove little
            lowest, highest = wilson_interval(value, rows)
            found[name] = [float(min(low, lowest)), float(max(high, highest))]
    return found


def wilson_interval(share: float, rows: float) -> list[float]:
    """Wilson's interval of a share, which stays sensible for few rows, and at 0 and 1."""
    centre, margin = share * rows + _Z**2 / 2, _Z * math.sqrt(rows * share * (1 - share) + _Z**2 / 4)
    low, high = ((centre + side * margin) / (rows + _Z**2) for side in (-1, 1))
    return [min(max(low, 0.0), share), max(min(high, 1.0), share)]


def paired_p_value(
    problem_type: ProblemType, first: Decisions, second: Decisions, true: Decisions, clusters: np.ndarray | None = None
) -> float:
    """How often the main figures would differ this much if the two models' answers were swapped at random, by cluster.

    For the accuracy of independent rows, that is McNemar's exact test.
    """
    clusters = _numbered(clusters, true.shape[0])
    if problem_type == "single":
        return _sign_test(np.bincount(clusters, (first == true).astype(int) - (second == true)))
    changed = np.bincount(clusters, ~rows_right(first, second)) > 0
    parts = _dealt(changed, _SWAPPED_PARTS)[clusters]
    one, other = (tally(problem_type, each, true, parts) for each in (first, second))
    # A part's effect is measured from halfway between the models, where a swap changes only its sign.
    halfway, steps, name = (one + other).sum(0) / 2, (one - other) / 2, MAIN_FIGURES[problem_type][0]
    return _sign_test(figures_of(problem_type, halfway + steps)[name] - figures_of(problem_type, halfway - steps)[name])


def _sign_test(effects: np.ndarray) -> float:
    """The chance that the effects, with random signs, add up to as much either way."""
    sizes, counts = np.unique(np.abs(effects[effects != 0]), return_counts=True)
    if len(sizes) < 2:
        return min(1.0, float(2 * bdtr(min((effects > 0).sum(), (effects < 0).sum()), counts.sum(), 0.5)))
    totals = (2 * np.random.default_rng(0).binomial(counts, 0.5, (_DRAWS, len(sizes))) - counts) @ sizes
    return float((1 + np.count_nonzero(np.abs(totals) >= abs(effects.sum()) * (1 - 1e-9))) / (1 + _DRAWS))


def _effective_rows(right: np.ndarray, clusters: np.ndarray) -> float:
    """The number of independent rows that would measure a share as well as these do."""
    rows, sizes = len(right), np.bincount(clusters)
    fewest = rows**2 / (sizes**2).sum()  # were the rows of each cluster all alike
    if len(sizes) in (1, rows):
        return float(fewest)
    deviations = right - right.mean()
    # A quarter of a mistake is added, so that rows which are all right count as alike within their cluster.
    by_row = deviations @ deviations + 0.25
    by_cluster = (np.bincount(clusters, deviations) ** 2).sum() + 0.25 * rows / fewest
    for_few_clusters = (stdtrit(rows - 1, 0.975) / stdtrit(len(sizes) - 1, 0.975)) ** 2
    return float(np.clip(rows * by_row / by_cluster * for_few_clusters, fewest, rows))


def _jackknife_margins(
    problem_type: ProblemType, predicted: Decisions, true: Decisions, clusters: np.ndarray
) -> dict[str, float]:
    """Half the width of each main figure's interval, from how far it moves when a part of the clusters is left out."""
    sums = tally(problem_type, predicted, true, _dealt(np.ones(clusters.max() + 1, bool), _JACKKNIFE_PARTS)[clusters])
    if not (degrees := len(sums) - 1):
        return {}
    scale = stdtrit(degrees, 0.975) * math.sqrt(degrees)
    return {name: scale * values.std() for name, values in figures_of(problem_type, sums.sum(0) - sums).items()}


def _dealt(wanted: np.ndarray, parts: int) -> np.ndarray:
    """A part for each cluster. The wanted ones are dealt out evenly, at random, and the others join the first part."""
    dealt = np.zeros(len(wanted), int)
    dealt[wanted] = np.random.default_rng(0).permutation(np.count_nonzero(wanted)) % parts
    return dealt


def _numbered(clusters: np.ndarray | None, rows: int) -> np.ndarray:
    """Clusters from 0 up without gaps, which a selection of the rows leaves."""
    return np.arange(rows) if clusters is None else np.unique(clusters, return_inverse=True)[1]
