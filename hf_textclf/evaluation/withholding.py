"""What a min_score buys: how many rows keep a label, how many of those are right, and how many misfits are caught."""

from typing import Any

import numpy as np

from hf_textclf.data.labelled import LabelledData
from hf_textclf.evaluation.outcomes import LOWEST_KEPT_SCORE, Outcomes
from hf_textclf.prediction.predictor import Predictor

MIN_SCORES = {
    "single": (0.0, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99),
    "multi": (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99),
}


def best_scores(predictor: Predictor, rows: LabelledData | None) -> np.ndarray | None:
    """Each row's highest probability, which is all that decides whether it gets a label."""
    return (
        None if rows is None else np.concatenate([part.probabilities.max(1) for part in predictor.stream(rows.inputs)])
    )


def coverage(outcomes: Outcomes, other_scores: np.ndarray | None, stored: float | None) -> list[dict[str, Any]]:
    """`at_min_score` for a range of values, and for the one that the model stores."""
    values = sorted({*MIN_SCORES[outcomes.labels.problem_type], *([] if stored is None else [stored])})
    return [at_min_score(outcomes, value, other_scores) for value in values]


def at_min_score(outcomes: Outcomes, min_score: float, other_scores: np.ndarray | None) -> dict[str, Any]:
    """The share of rows that get a label, how often the labels are right, and the share of other rows that get none."""
    rows, _, scores, right = outcomes.candidates
    kept, multi = scores >= min_score, outcomes.labels.problem_type == "multi"
    labelled, given = np.zeros(len(outcomes), bool), np.count_nonzero(kept)
    labelled[rows[kept]] = True
    figures = {
        "min_score": min_score,
        "coverage": float(labelled.mean()),
        "precision" if multi else "accuracy": float(np.count_nonzero(right & kept) / given) if given else None,
    }
    return figures if other_scores is None else figures | {"other_caught": float((other_scores < min_score).mean())}


def min_score_for(
    outcomes: Outcomes, accuracy: float, other_scores: np.ndarray | None, other_share: float
) -> tuple[float, bool]:
    """The lowest min_score at which the labels given are this accurate, and True; or else the best one, and False.

    A label given to an other row is wrong. There are `other_share` of those for each of the rows in real traffic.
    """
    _, _, scores, right = outcomes.candidates
    if outcomes.labels.problem_type == "multi":
        likely = scores >= min(LOWEST_KEPT_SCORE, scores.max())
        scores, right = scores[likely], right[likely]
    weights = np.ones(len(scores))
    if other_scores is not None:
        weights = np.append(weights, np.full(len(other_scores), other_share * len(outcomes) / len(other_scores)))
        scores, right = np.append(scores, other_scores), np.pad(right, (0, len(other_scores)))
    values, steps = np.unique(np.floor(scores.astype(float) * 1e4) / 1e4, return_inverse=True)
    hits, kept = (np.bincount(steps, counts)[::-1].cumsum()[::-1] for counts in (right * weights, weights))
    estimates = (hits + 0.5) / (kept + 1)  # Jeffreys' prior, since a few rows that are all right prove little
    reached = estimates >= accuracy
    return float(values[reached.argmax() if reached.any() else estimates.argmax()]), bool(reached.any())
