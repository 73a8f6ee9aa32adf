"""Calibrates and scores a fitted model, on rows that it neither trained on nor was calibrated on."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
from transformers import TrainerCallback

from hf_textclf.data.labelled import LabelledData
from hf_textclf.evaluation.calibration import HeldOutLogits, affordable_rows, cross_fitted_predictions
from hf_textclf.evaluation.cascade import CascadeLogits
from hf_textclf.evaluation.folds import Fold, out_of_fold, scored_rows
from hf_textclf.evaluation.intervals import clusters_of, intervals
from hf_textclf.evaluation.outcomes import Outcomes
from hf_textclf.evaluation.withholding import at_min_score, best_scores, min_score_for
from hf_textclf.models.classification import TextClfForSequenceClassification
from hf_textclf.prediction.predictions import Predictions
from hf_textclf.prediction.predictor import Predictor
from hf_textclf.prediction.torch_route import path_logits
from hf_textclf.storage.summary import CROSS_VALIDATION, HELD_OUT
from hf_textclf.training.cascade import second_stage_logits
from hf_textclf.training.cascade_facts import encoder_advantage, trade_off
from hf_textclf.training.fit import Fitted, fit, training_examples
from hf_textclf.training.forking import forked_map
from hf_textclf.training.length_offsets import fit_length_offsets
from hf_textclf.training.parent_scores import parent_figures
from hf_textclf.training.plan import Plan
from hf_textclf.training.planning.withholding import Withholding

logger = logging.getLogger(__name__)

_ENOUGH_ROWS_TO_CALIBRATE = 5000


@dataclass(frozen=True)
class ScoredSplit:
    data: LabelledData
    outcomes: Outcomes
    other_scores: np.ndarray | None = None  # the best score of each row that fits no label

    @cached_property
    def clusters(self) -> np.ndarray:
        return clusters_of(self.data)


@dataclass(frozen=True)
class Scores:
    """The first three fields are by split: validation and test."""

    splits: dict[str, ScoredSplit]
    metrics: dict[str, dict[str, float]]
    facts: dict[str, dict[str, Any]]  # see `Summary.scores`
    cascade: dict[str, Any]  # see `Summary.cascade`


def calibrate_and_score(
    fitted: Fitted, plan: Plan, callbacks: Sequence[TrainerCallback] = ()
) -> tuple[Predictor, Scores]:
    """Calibrate the model in place, and return it as a finished predictor with its scores."""
    model, rows, splits, logits = fitted.model, plan.rows, {}, None
    model.config.min_score = plan.withholding.min_score  # so that the outcomes keep every score which reaches it
    if rows.validation or rows.folds:
        data = rows.validation or rows.train.select(scored_rows(rows.folds))
        if rows.folds:
            sample, stages = np.arange(len(data)), cross_validate(plan, rows.folds, callbacks)
        else:
            sample = affordable_rows(len(data), len(plan.labels.names), _ENOUGH_ROWS_TO_CALIBRATE)
            stages = held_out_logits(model, plan, data.select(sample))
        logits = CascadeLogits(stages[0], stages[1], plan.cascade.defer) if plan.cascade else stages[0]
        order, predictions = _calibrate(model, plan, logits)
    if fitted.joined_rows:
        model.config.length_offsets = fit_length_offsets(model, fitted.joined_rows)

    predictor = Predictor.from_model(model, plan.model.tokenizer, follow=False)
    if logits:
        splits["validation"] = _validation_split(predictor, plan, data, sample[order], predictions)
    if rows.test:
        splits["test"] = ScoredSplit(rows.test, Outcomes.of(predictor, rows.test, probabilities=bool(plan.metric)))
    for name, split in splits.items():
        splits[name] = replace(split, other_scores=best_scores(predictor, getattr(plan.withholding.other, name)))
    model.config.min_score = _min_score(plan.withholding, splits.get("validation"))
    metrics = {
        name: split.outcomes.main_figures() | (plan.metric.figures(split.outcomes) if plan.metric else {})
        for name, split in splits.items()
    }
    names = [name for name in ("validation", "test") if name in splits or getattr(rows.whole, name)]
    facts, cascade = {name: _facts(predictor, plan, name, splits.get(name)) for name in names}, {}
    for name, figures in parent_figures(plan, {name: split.data for name, split in splits.items()}).items():
        facts[name]["starting_model"] = figures
    if isinstance(logits, CascadeLogits):
        cascade = trade_off(predictor, plan, logits)
    elif logits:
        cascade = encoder_advantage(plan, splits["validation"].outcomes)
    return predictor, Scores(splits, metrics, facts, cascade)


def held_out_logits(model: TextClfForSequenceClassification, plan: Plan, rows: LabelledData) -> list[HeldOutLogits]:
    """The logits of each stage: one, or a cascade's two."""
    paths, logits, readable = path_logits(model, plan.model.encoder.encode_all(rows.inputs))
    first = HeldOutLogits(paths, logits, readable, plan.labels.encode(rows))
    return [first, second_stage_logits(model, plan.cascade, rows, first.targets)] if plan.cascade else [first]


def cross_validate(plan: Plan, folds: Sequence[Fold], callbacks: Sequence[TrainerCallback] = ()) -> list[HeldOutLogits]:
    """`held_out_logits` for the folds' held-out rows, each from the planned model fitted without them."""

    def predict(fold: Fold) -> list[np.ndarray]:
        model = fit(plan, plan.rows.train.select(fold.train), callbacks).model
        return [
            array for stage in held_out_logits(model, plan, plan.rows.train.select(fold.held_out)) for array in stage
        ]

    if plan.teaching:
        training_examples(plan, plan.rows.train)  # the teacher reads the texts now, or each process would
    # What a callback records in a forked process is lost, so each has to allow that.
    mapper = forked_map if all(getattr(each, "may_be_forked", False) for each in callbacks) else map
    arrays, size = out_of_fold(folds, predict, "Cross-validation", mapper), len(HeldOutLogits._fields)
    return [HeldOutLogits(*arrays[start : start + size]) for start in range(0, len(arrays), size)]


def _calibrate(
    model: TextClfForSequenceClassification, plan: Plan, logits: HeldOutLogits | CascadeLogits
) -> tuple[np.ndarray, list[Predictions]]:
    """Calibrate the model on all the rows. Returns their `cross_fitted_predictions`, which that does not flatter."""
    inherited = plan.rehearsal and plan.rehearsal.keeps_calibration
    if inherited or not plan.calibrate:
        if isinstance(logits, CascadeLogits) and not model.config.margin_quantiles:
            logits.choose_share(model.config)
        return np.arange(len(logits.targets)), [logits.predictions(model.config)]
    cross_fitted = cross_fitted_predictions(model.config, logits)
    logits.calibrate(model.config)
    return cross_fitted


def _validation_split(
    predictor: Predictor, plan: Plan, data: LabelledData, done: np.ndarray, predictions: Iterable[Predictions]
) -> ScoredSplit:
    """`predictions` are those of the rows `done`. The finished model scores the rest."""
    if len(rest := np.setdiff1d(np.arange(len(data)), done)):
        predictions = chain(predictions, predictor.stream(data.select(rest).inputs))
    order = np.append(done, rest)
    # With every class's score, the report finds wrong labels better.
    keep = bool(plan.metric) or (plan.labels.problem_type == "single" and not len(rest))
    outcomes = Outcomes.gathered(plan.labels, plan.labels.encode(data, sparse=True)[order], predictions, keep)
    return ScoredSplit(data, outcomes.select(np.argsort(order)))


def _min_score(withholding: Withholding, validation: ScoredSplit | None) -> float | None:
    if not (withholding.target_accuracy and validation):
        return withholding.min_score
    accuracy, share = withholding.target_accuracy, withholding.other.share
    min_score, reached = min_score_for(validation.outcomes, accuracy, validation.other_scores, share)
    if not reached:
        logger.warning(
            "No min_score reaches an accuracy of %g on the validation rows. %g comes closest.", accuracy, min_score
        )
    return min_score


def _facts(predictor: Predictor, plan: Plan, name: str, split: ScoredSplit | None) -> dict[str, Any]:
    """How far a split's scores can be trusted."""
    rows, is_validation = plan.rows, name == "validation"
    method = CROSS_VALIDATION if is_validation and rows.folds else HELD_OUT
    facts: dict[str, Any] = {"rows": 0, "intervals": {}, "method": method, "seen_rows": 0, "whole": {}}
    if split:
        outcomes = split.outcomes
        found = intervals(
            plan.labels.problem_type, outcomes.predicted, outcomes.true, outcomes.main_figures(), split.clusters
        )
        facts |= {"rows": len(outcomes), "intervals": found}
        if predictor.config.min_score is not None:
            facts["withholding"] = at_min_score(outcomes, predictor.config.min_score, split.other_scores)
    if is_validation and rows.newest_held_out:
        facts["newest"] = True
    if plan.parent and plan.parent.lacks_row_hashes:
        facts["parent_may_have_seen"] = True
    whole, unseen = getattr(rows.whole, name), getattr(rows, name)
    if whole and (seen := len(whole) - len(unseen or ())):
        facts |= {"seen_rows": seen, "whole": Outcomes.of(predictor, whole).main_figures()}
    return facts
