"""How well the scores are calibrated."""

import numpy as np

from hf_textclf.evaluation.outcomes import Outcomes

BINS = 10


def reliability(outcomes: Outcomes) -> list[dict[str, float]]:
    """The bins that hold a score. For multi-label, every label of every row is scored."""
    _, _, scores, right = outcomes.candidates
    bins = (np.ceil(scores * BINS).astype(int) - 1).clip(0, BINS - 1)
    totals = np.array([np.bincount(bins, weights, BINS) for weights in (None, scores, right)])
    if outcomes.labels.problem_type == "multi":  # the scores that were not kept are low, and of absent labels
        rows, labels = outcomes.true.shape
        totals[:2, 0] += rows * labels - len(scores), rows * outcomes.dropped.sum()
    return [
        {"low": i / BINS, "high": (i + 1) / BINS, "count": int(count), "score": score / count, "accuracy": hits / count}
        for i, (count, score, hits) in enumerate(totals.T.tolist())
        if count
    ]


def calibration_error(bins: list[dict[str, float]]) -> float:
    gaps = sum(each["count"] * abs(each["score"] - each["accuracy"]) for each in bins)
    return gaps / sum(each["count"] for each in bins)
