"""Picks the rows worth reading: the model's worst mistakes, and labels that are probably wrong."""

from dataclasses import dataclass

import numpy as np

from hf_textclf.evaluation.outcomes import Outcomes

NOISE_RATE = 0.05  # the share of labels that are assumed to be wrong
SUSPECT = 0.5  # the suspicion from which a label is probably wrong
_OUTLIER_MEDIANS = 6  # times the median error: four standard deviations, were the errors normal
_UNSURE = 0.5
_USUAL_WITHOUT_ROWS = 0.9


@dataclass(frozen=True)
class Mistakes:
    """Parallel arrays, with an item for each readable row that the model got wrong."""

    rows: np.ndarray
    labels: np.ndarray  # the predicted class; for multi-label, the label that is furthest off
    severity: np.ndarray  # the model's confidence; for regression, the size of the error
    suspicion: np.ndarray  # from 0 to 1: how likely it is that the given label is the one at fault

    @classmethod
    def of(cls, outcomes: Outcomes) -> "Mistakes":
        find = {"single": _single, "multi": _multi, "regression": _regression}[outcomes.labels.problem_type]
        return cls(*find(outcomes))

    def worst(self, count: int) -> np.ndarray:
        return np.argsort(-self.severity, kind="stable")[:count]

    def suspects(self) -> np.ndarray:
        """The items whose given label is probably wrong, likeliest first."""
        return np.argsort(-self.suspicion, kind="stable")[: np.count_nonzero(self.suspicion >= SUSPECT)]


def _single(outcomes: Outcomes) -> tuple[np.ndarray, ...]:
    """The suspicion is the chance of a wrong label by Bayes' rule, if a wrong label is any other class alike."""
    support = outcomes.true_scores.astype(float)
    if outcomes.probabilities is not None:
        support = np.sqrt(support * _support_from_similar_classes(outcomes.probabilities, outcomes.true))
    if_wrong = NOISE_RATE * (1 - support) / max(len(outcomes.labels.names) - 1, 1)
    suspicion = if_wrong / (if_wrong + (1 - NOISE_RATE) * support)
    rows = np.flatnonzero((outcomes.predicted != outcomes.true) & outcomes.readable)
    return rows, outcomes.predicted[rows], outcomes.scores[rows], suspicion[rows]


def _support_from_similar_classes(probabilities: np.ndarray, true: np.ndarray) -> np.ndarray:
    """A model is overconfident between similar classes, so the classes that share rows with a label vouch for it."""
    together = probabilities.T @ probabilities  # [classes, classes]
    together /= together.sum(1, keepdims=True).clip(1e-30)
    return np.einsum("rc,rc->r", probabilities, together.T[true])


def _multi(outcomes: Outcomes) -> tuple[np.ndarray, ...]:
    """A row is suspect if the model is as sure of its own view of a label as it usually is (confident learning)."""
    (rows, labels, scores, given), count = outcomes.candidates, len(outcomes.labels.names)
    positives = np.bincount(labels[given], minlength=count)
    negatives = len(outcomes) - positives
    present = _usual(np.bincount(labels, scores * given, count), positives)
    on_negatives = np.bincount(labels, scores * ~given, count) + len(outcomes) * outcomes.dropped
    absent = _usual(negatives - on_negatives, negatives)
    confidence = np.abs(scores - given)
    wrong = np.flatnonzero((outcomes.predicted[rows, labels] != given) & outcomes.readable[rows])
    wrong = wrong[np.argsort(-confidence[wrong], kind="stable")]
    furthest = wrong[np.unique(rows[wrong], return_index=True)[1]]
    rows, labels, given, confidence = (each[furthest] for each in (rows, labels, given, confidence))
    suspect = confidence >= np.where(given, absent[labels], present[labels])
    suspect &= ~given | (present[labels] > _UNSURE)  # missing a label that the model seldom finds proves nothing
    return rows, labels, confidence, (suspect + confidence.clip(max=0.999)) / 2


def _regression(outcomes: Outcomes) -> tuple[np.ndarray, ...]:
    errors = np.abs(outcomes.predicted - outcomes.true)
    rows = np.flatnonzero((errors > 0) & outcomes.readable)
    suspicion = errors[rows] / (errors[rows] + _OUTLIER_MEDIANS * np.median(errors))
    return rows, np.zeros(len(rows), int), errors[rows], suspicion


def _usual(total_scores: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Each label's mean score on its own rows, and at least 0.5."""
    return np.where(rows > 0, total_scores / rows.clip(1), _USUAL_WITHOUT_ROWS).clip(_UNSURE)
