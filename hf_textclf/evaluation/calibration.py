"""Fits, on rows that a model has not seen, the weight of each path and the multi-label thresholds."""

import copy
from typing import NamedTuple

import numpy as np
import torch
from scipy.optimize import minimize

from hf_textclf.models.configuration import TextClfConfig
from hf_textclf.models.loss import classification_loss
from hf_textclf.prediction.predictions import Predictions
from hf_textclf.prediction.predictor import Predictor
from hf_textclf.text.token_ids import TokenIds

# These priors count against the summed loss, so they decide with ten rows and fade with thousands.
_PULL_TO_UNSCALED = 2.0
_PULL_TO_USUAL_SHARES = 2.0
# Of the network, the n-grams and the mean. The mean path is on only for few rows, where n-grams know little.
_USUAL_SHARES = {1: [1.0], 2: [0.65, 0.35], 3: [0.65, 0.1, 0.25]}
_POSITIVES_FOR_OWN_THRESHOLD = 5
_MICRO_F1_WEIGHT = 0.3
_THRESHOLDS = np.linspace(0.02, 0.9, 89)
_PARTS = 5


class Evidence(NamedTuple):
    """What a model said of some labelled rows before it was calibrated."""

    paths: np.ndarray  # [rows, labels, paths]
    logits: np.ndarray  # [rows, labels]
    readable: np.ndarray
    targets: np.ndarray

    @classmethod
    def of(cls, predictor: Predictor, ids: TokenIds, targets: np.ndarray) -> "Evidence":
        paths, readable = predictor.path_logits(ids)
        return cls(paths, predictor.score_ids(ids).logits, readable, targets)

    @classmethod
    def joined(cls, parts: list["Evidence"]) -> "Evidence":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def select(self, rows: np.ndarray) -> "Evidence":
        return Evidence(*(column[rows] for column in self))

    def predictions(self, config: TextClfConfig) -> Predictions:
        """As a model with this config's calibration would give them."""
        logits = self.logits.copy()
        if config.path_weights:
            logits[self.readable] = self.paths[self.readable] @ np.array(config.path_weights, np.float32)
        return Predictions(logits, self.readable, config)


def usual_path_weights(config: TextClfConfig) -> list[float]:
    """The blend that serves best before any row has been scored."""
    return list(_USUAL_SHARES[1 + bool(config.ngram_buckets) + config.mean_path])


def calibrate(config: TextClfConfig, evidence: Evidence) -> None:
    if not evidence.readable.any():
        return
    readable = evidence.select(evidence.readable)
    config.path_weights = fit_path_weights(readable.paths, readable.targets, config)
    if config.problem_type == "multi_label_classification":
        config.label_thresholds = fit_thresholds(evidence.predictions(config).probabilities, evidence.targets > 0.5)


def fair_predictions(config: TextClfConfig, evidence: Evidence) -> tuple[np.ndarray, list[Predictions]]:
    """Predictions that do not flatter, and their rows: each part is calibrated on the other parts alone."""
    part_of = np.arange(len(evidence.targets)) % _PARTS
    predictions = []
    for part in np.unique(part_of):
        own = copy.copy(config)
        own.path_weights = own.label_thresholds = None
        calibrate(own, evidence.select(part_of != part))
        predictions.append(evidence.select(part_of == part).predictions(own))
    return np.argsort(part_of, kind="stable"), predictions


def fit_path_weights(paths: np.ndarray, targets: np.ndarray, config: TextClfConfig) -> list[float]:
    """`paths` is [rows, labels, paths]. The weights' sum is an inverse temperature; for regression it stays 1."""
    # Without the head start that common labels had in training, the path that neglects rare labels would look best.
    weights = _fit_weights(paths, targets, config, torch.tensor(config.label_offsets or 0.0))
    if config.label_offsets:  # but scores are read without it, so the temperature is fitted again
        start = weights / weights.sum()
        weights = start * _fit_weights(paths @ start[:, None].float().numpy(), targets, config, torch.tensor(0.0))
    return [round(weight, 6) for weight in weights.tolist()]


def _fit_weights(paths: np.ndarray, targets: np.ndarray, config: TextClfConfig, offsets: torch.Tensor) -> torch.Tensor:
    scores, labels, count = torch.from_numpy(paths), torch.from_numpy(targets), paths.shape[2]
    usual = torch.tensor(_USUAL_SHARES[count])
    regression = config.problem_type == "regression"
    terms = targets.size if config.problem_type != "single_label_classification" else len(targets)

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


def fit_thresholds(probabilities: np.ndarray, truth: np.ndarray) -> list[float]:
    """Each label's best threshold for F1, drawn towards the best common one as far as its positives are few."""
    positives = truth.sum(0)
    hits = np.stack(
        [((probabilities >= threshold) & truth).sum(0) for threshold in _THRESHOLDS]
    )  # [thresholds, labels]
    sizes = positives + np.stack([(probabilities >= threshold).sum(0) for threshold in _THRESHOLDS])
    # The last column is micro F1, which also counts false alarms for labels that these rows happen to lack.
    f1 = 2 * np.column_stack([hits, hits.sum(1)]) / np.column_stack([sizes, sizes.sum(1)]).clip(1)
    # Smoothing finds the middle of a plateau rather than a lucky spike.
    kernel = np.exp(-0.5 * ((_THRESHOLDS[:, None] - _THRESHOLDS) / 0.04) ** 2)
    f1 = kernel @ f1 / kernel.sum(1, keepdims=True) - 1e-6 * np.abs(_THRESHOLDS - 0.5)[:, None]
    common = _THRESHOLDS[(f1[:, :-1].mean(1) + _MICRO_F1_WEIGHT * f1[:, -1]).argmax()]
    own = _THRESHOLDS[f1[:, :-1].argmax(0)]
    trust = positives / (positives + _POSITIVES_FOR_OWN_THRESHOLD)
    return (trust * own + (1 - trust) * common).round(4).tolist()
