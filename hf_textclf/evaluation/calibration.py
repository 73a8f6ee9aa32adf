"""Fits, on rows that a model has not seen, the weight of each path, `weak_lead` and the multi-label thresholds."""

import copy
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy.optimize import minimize

from hf_textclf.models.configuration import TextClfConfig
from hf_textclf.models.evidence import flatten_weak, leads
from hf_textclf.models.loss import MULTI, SINGLE, classification_loss
from hf_textclf.prediction.predictions import Predictions

# These priors count against the summed loss, so they decide with ten rows and fade with thousands.
_PULL_TO_UNSCALED = 2.0
_PULL_TO_USUAL_SHARES = 2.0
# Of the network, the n-grams and the mean. The mean path is on only for few rows, where n-grams know little.
_USUAL_SHARES = {1: [1.0], 2: [0.65, 0.35], 3: [0.65, 0.1, 0.25]}
_POSITIVES_FOR_OWN_THRESHOLD = 5
_MICRO_F1_WEIGHT = 0.3
_THRESHOLDS = np.linspace(0.02, 0.9, 89)
_PARTS = 5
_MOST_LOGITS, _ENOUGH_ROWS_FOR_WEIGHTS = 2**21, 1000
_WEAK_SHARE, _ROWS_FOR_A_WEAK_LEAD = 0.03, 100


class HeldOutLogits(NamedTuple):
    """A model's logits for labelled rows that it did not train on, before calibration."""

    paths: np.ndarray  # [rows, labels, paths]
    logits: np.ndarray  # [rows, labels]
    readable: np.ndarray
    targets: np.ndarray

    def select(self, rows: np.ndarray) -> "HeldOutLogits":
        return HeldOutLogits(*(column[rows] for column in self))

    def predictions(self, config: TextClfConfig) -> Predictions:
        """The predictions of a model with this config's calibration."""
        logits = self.logits.copy()
        if config.path_weights:
            logits[self.readable] = self.paths[self.readable] @ np.array(config.path_weights, np.float32)
            logits = flatten_weak(torch.from_numpy(logits), config.weak_lead).numpy()
        return Predictions(logits, self.readable, config)

    def calibrate(self, config: TextClfConfig) -> None:
        """Fit the config's calibration to these rows."""
        if not self.readable.any():
            return
        rows = np.flatnonzero(self.readable)
        readable = self.select(rows[affordable_rows(len(rows), self.logits.shape[1], _ENOUGH_ROWS_FOR_WEIGHTS)])
        config.path_weights = fit_path_weights(readable.paths, readable.targets, config)
        if config.problem_type == SINGLE and config.token_evidence:
            config.weak_lead = fit_weak_lead(readable.paths @ np.array(config.path_weights))
        if config.problem_type == MULTI:
            config.label_thresholds = fit_thresholds(self.predictions(config).probabilities, self.targets > 0.5)


def affordable_rows(rows: int, labels: int, enough: int) -> np.ndarray:
    """All the rows, unless their logits are too many to hold several times over. Then a sample of at least `enough`."""
    return np.sort(np.random.default_rng(0).permutation(rows)[: max(enough, _MOST_LOGITS // labels)])


def usual_path_weights(config: TextClfConfig) -> list[float]:
    """The default blend of a new model, before any row has been scored."""
    return list(_USUAL_SHARES[1 + bool(config.ngram_buckets) + config.mean_path])


def cross_fitted_predictions(config: TextClfConfig, held_out: Any) -> tuple[np.ndarray, list[Predictions]]:
    """Score each row with a calibration fitted on the other rows. Returns the rows' order, and the predictions."""
    part_of = np.arange(len(held_out.targets)) % _PARTS
    predictions = []
    for part in np.unique(part_of):
        own = copy.deepcopy(config)
        held_out.select(part_of != part).calibrate(own)
        predictions.append(held_out.select(part_of == part).predictions(own))
    return np.argsort(part_of, kind="stable"), predictions


def fit_path_weights(paths: np.ndarray, targets: np.ndarray, config: TextClfConfig) -> list[float]:
    """Fit each path's weight, with the config's present weights as the prior. `paths` is [rows, labels, paths].

    The weights' sum is an inverse temperature; for regression it stays 1.
    """
    prior = torch.tensor(config.path_weights or _USUAL_SHARES[paths.shape[2]])
    # Without the label offsets of training, the path that neglects rare labels would look best.
    weights = _fit_weights(paths, targets, config, torch.tensor(config.label_offsets or 0.0), prior)
    if config.label_offsets:  # but scores are read without it, so the temperature is fitted again
        start = weights / weights.sum()
        blended = paths @ start[:, None].float().numpy()
        weights = start * _fit_weights(blended, targets, config, torch.tensor(0.0), prior.sum()[None])
    return [round(weight, 6) for weight in weights.tolist()]


def _fit_weights(
    paths: np.ndarray, targets: np.ndarray, config: TextClfConfig, offsets: torch.Tensor, usual: torch.Tensor
) -> torch.Tensor:
    scores, labels, count = torch.from_numpy(paths), torch.from_numpy(targets), paths.shape[2]
    regression = config.problem_type == "regression"
    terms = targets.size if config.problem_type != SINGLE else len(targets)

    def weights_of(logs: torch.Tensor) -> torch.Tensor:
        return (logs + usual.log()).softmax(0) if regression else logs.exp() * usual

    @torch.enable_grad()
    def objective(point: np.ndarray) -> tuple[float, np.ndarray]:
        logs = torch.tensor(point, requires_grad=True)
        loss = classification_loss(scores @ weights_of(logs).float() + offsets, labels, config, training=regression)
        prior = _PULL_TO_UNSCALED * logs.mean() ** 2 + _PULL_TO_USUAL_SHARES * ((logs - logs.mean()) ** 2).sum()
        total = loss + prior / terms
        return total.item(), torch.autograd.grad(total, logs)[0].numpy()

    best = minimize(objective, np.zeros(count), jac=True, method="L-BFGS-B", bounds=[(-4, 3)] * count)
    return weights_of(torch.tensor(best.x))


def fit_weak_lead(logits: np.ndarray) -> float | None:
    """The lead that all but a few of the model's own texts have. Between two labels, the score already tells it."""
    if len(logits) < _ROWS_FOR_A_WEAK_LEAD or logits.shape[1] < 3:
        return None
    return round(float(np.quantile(leads(torch.from_numpy(logits)).numpy(), _WEAK_SHARE)), 4) or None


def fit_thresholds(probabilities: np.ndarray, truth: np.ndarray) -> list[float]:
    """Each label's best threshold for F1, drawn towards the best common one as far as its positives are few."""
    positives, (rows, labels) = truth.sum(0), np.nonzero(probabilities >= _THRESHOLDS[0])
    cells = (np.searchsorted(_THRESHOLDS, probabilities[rows, labels], "right") - 1) * truth.shape[1] + labels

    def at_or_above(found: np.ndarray) -> np.ndarray:
        counts = np.bincount(found, minlength=len(_THRESHOLDS) * truth.shape[1]).reshape(len(_THRESHOLDS), -1)
        return counts[::-1].cumsum(0)[::-1]  # [thresholds, labels]

    hits, sizes = at_or_above(cells[truth[rows, labels]]), positives + at_or_above(cells)
    # The last column is micro F1, which also counts false alarms for labels that these rows happen to lack.
    f1 = 2 * np.column_stack([hits, hits.sum(1)]) / np.column_stack([sizes, sizes.sum(1)]).clip(1)
    # Smoothing finds the middle of a plateau rather than a lucky spike.
    kernel = np.exp(-0.5 * ((_THRESHOLDS[:, None] - _THRESHOLDS) / 0.04) ** 2)
    f1 = kernel @ f1 / kernel.sum(1, keepdims=True) - 1e-6 * np.abs(_THRESHOLDS - 0.5)[:, None]
    common = _THRESHOLDS[(f1[:, :-1].mean(1) + _MICRO_F1_WEIGHT * f1[:, -1]).argmax()]
    own = _THRESHOLDS[f1[:, :-1].argmax(0)]
    trust = positives / (positives + _POSITIVES_FOR_OWN_THRESHOLD)
    return (trust * own + (1 - trust) * common).round(4).tolist()
