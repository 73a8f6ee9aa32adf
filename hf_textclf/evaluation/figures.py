"""Everything that `evaluate --json` prints."""

from typing import Any

import numpy as np
import pyarrow as pa

from hf_textclf.data.options import ProblemType
from hf_textclf.evaluation.confidence import calibration_error, reliability
from hf_textclf.evaluation.intervals import intervals
from hf_textclf.evaluation.metrics import Decisions, confusions, correlations, label_figures, main_figures
from hf_textclf.evaluation.outcomes import Outcomes
from hf_textclf.evaluation.slices import slices_of
from hf_textclf.evaluation.withholding import coverage

MOST_CONFUSED, MOST_CONFUSED_WITH_TIES = 10, 100


def headline(outcomes: Outcomes, clusters: np.ndarray | None) -> dict[str, Any]:
    """The row count, and the main figures with their intervals."""
    kind = outcomes.labels.problem_type
    return {"rows": len(outcomes), **with_intervals(kind, outcomes.predicted, outcomes.true, clusters)}


def with_intervals(
    problem_type: ProblemType, predicted: Decisions, true: Decisions, clusters: np.ndarray | None
) -> dict[str, Any]:
    figures = main_figures(problem_type, predicted, true)
    found = intervals(problem_type, predicted, true, figures, clusters)
    return figures | {f"{name}_interval": interval for name, interval in found.items()}


def slice_figures(outcomes: Outcomes, clusters: np.ndarray, column: str, cells: pa.ChunkedArray) -> dict[str, Any]:
    """The `headline` of each slice that the cells make."""
    slices = slices_of(cells, column)
    found = [{"value": value, **headline(outcomes.select(rows), clusters[rows])} for value, rows in slices.rows.items()]
    return {"by": column, "by_period": slices.period, "slices": found, "slices_left_out": slices.left_out}


def all_figures(
    outcomes: Outcomes,
    clusters: np.ndarray | None = None,
    min_score: float | None = None,
    other_scores: np.ndarray | None = None,
) -> dict[str, Any]:
    """`min_score` is the model's own. `other_scores` are the best scores of the rows that fit no label."""
    kind, predicted, true = outcomes.labels.problem_type, outcomes.predicted, outcomes.true
    figures: dict[str, Any] = {"problem_type": kind, **headline(outcomes, clusters)}
    figures["clusters"] = len(outcomes) if clusters is None else int(np.count_nonzero(np.bincount(clusters)))
    figures["truncated"] = 0 if outcomes.truncated is None else int(outcomes.truncated.sum())
    figures["unreadable"] = int((~outcomes.readable).sum())
    if kind == "regression":
        return figures | correlations(predicted, true)
    bins = reliability(outcomes)
    figures |= {
        "expected_calibration_error": calibration_error(bins),
        "per_class": _per_class(outcomes),
        "coverage": coverage(outcomes, other_scores, min_score),
        "min_score": min_score,
        "reliability": bins,
    }
    if other_scores is not None:
        figures["other_rows"] = len(other_scores)
    if kind == "multi":
        return figures | {"hamming_loss": float((predicted != true).sum() / np.prod(true.shape))}
    return figures | {"most_confused": _most_confused(outcomes)}


def _most_confused(outcomes: Outcomes) -> list[dict[str, Any]]:
    """Pairs of classes by the rows taken for the other either way. `label` to `predicted` is the commoner way."""
    names, pairs = outcomes.labels.names, dict[tuple[int, int], dict[str, Any]]()
    for given, said, rows in confusions(outcomes.predicted, outcomes.true):
        if pair := pairs.get((said, given)):
            pair |= {"reverse_rows": rows, "both_ways": pair["rows"] + rows}
        elif given != said:
            counts = {"rows": rows, "reverse_rows": 0, "both_ways": rows}
            pairs[given, said] = {"label": names[given], "predicted": names[said], **counts}
    ranked = sorted(pairs.values(), key=lambda pair: -pair["both_ways"])[:MOST_CONFUSED_WITH_TIES]
    return [pair for pair in ranked if pair["both_ways"] >= ranked[:MOST_CONFUSED][-1]["both_ways"]]


def _per_class(outcomes: Outcomes) -> dict[str, dict[str, float]]:
    keys = ("precision", "recall", "f1", "rows")
    rows = zip(*(column.tolist() for column in label_figures(outcomes.predicted, outcomes.true)), strict=True)
    return {outcomes.labels.names[label]: dict(zip(keys, values, strict=True)) for label, *values in rows}
