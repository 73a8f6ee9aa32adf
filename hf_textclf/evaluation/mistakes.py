"""Picks the rows worth reading: the model's worst mistakes, and labels that are probably wrong."""

from dataclasses import dataclass

import numpy as np

from hf_textclf.evaluation.outcomes import Outcomes

_OUTLIER_MEDIANS = 6  # times the median error: four standard deviations, were the errors normal
_UNSURE = 0.5
_USUAL_WITHOUT_ROWS = 0.9


@dataclass(frozen=True)
class Mistakes:
    """Parallel arrays, with an item for each readable row that the model got wrong."""

    rows: np.ndarray
    labels: np.ndarray  # the predicted class; for multi-label, the label that is furthest off
    severity: np.ndarray  # the model's confidence; for regression, the size of the error
    suspicion: np.ndarray  # above 0 if the given label is probably wrong

    @classmethod
    def of(cls, outcomes: Outcomes) -> "Mistakes":
        find = {"single": _single, "multi": _multi, "regression": _regression}[outcomes.labels.problem_type]
        return cls(*find(outcomes))

    def worst(self, count: int) -> np.ndarray:
        return np.argsort(-self.severity, kind="stable")[:count]

    def suspects(self) -> np.ndarray:
        return np.argsort(-self.suspicion, kind="stable")[: np.count_nonzero(self.suspicion > 0)]


def _single(outcomes: Outcomes) -> tuple[np.ndarray, ...]:
    """Confident learning's rule: suspect a row that scores as high for another class as that class's own rows do."""
    classes, true = len(outcomes.labels.names), outcomes.true
    usual = _usual(np.bincount(true, outcomes.true_scores, classes), np.bincount(true, minlength=classes))
    rows = np.flatnonzero((outcomes.predicted != true) & outcomes.readable)
    labels, scores = outcomes.predicted[rows], outcomes.scores[rows]
    return rows, labels, scores, (scores >= usual[labels]) * (scores - outcomes.true_scores[rows])


def _multi(outcomes: Outcomes) -> tuple[np.ndarray, ...]:
    """The same rule, with each label as two classes: present and absent."""
    true, scores = outcomes.true, outcomes.scores
    positives, negatives = true.sum(0), len(true) - true.sum(0)
    present = _usual(scores.sum(0, np.float64, where=true), positives)
    absent = _usual(negatives - scores.sum(0, np.float64, where=~true), negatives)
    wrong = outcomes.predicted != true
    rows = np.flatnonzero(wrong.any(1) & outcomes.readable)
    labels = (np.abs(scores[rows] - true[rows]) * wrong[rows]).argmax(1)
    given = true[rows, labels]
    confidence = np.abs(scores[rows, labels] - given)
    suspect = confidence >= np.where(given, absent[labels], present[labels])
    suspect &= ~given | (present[labels] > _UNSURE)  # missing a label that the model seldom finds proves nothing
    return rows, labels, confidence, suspect * confidence


def _regression(outcomes: Outcomes) -> tuple[np.ndarray, ...]:
    errors = np.abs(outcomes.predicted - outcomes.true)
    rows = np.flatnonzero((errors > 0) & outcomes.readable)
    return rows, np.zeros(len(rows), int), errors[rows], errors[rows] - _OUTLIER_MEDIANS * np.median(errors)


def _usual(total_scores: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Each class's mean score on its own rows. A class that is unsure, or has no rows, accuses no one lightly."""
    return np.where(rows > 0, total_scores / rows.clip(1), _USUAL_WITHOUT_ROWS).clip(_UNSURE)
