"""What a run's summary says of the cascade: its score against its speed, or what it would gain over a TextCNN."""

import time
from typing import Any

import numpy as np

from hf_textclf.data.inputs import texts_of
from hf_textclf.evaluation.cascade import CascadeLogits
from hf_textclf.evaluation.folds import Fold, out_of_fold
from hf_textclf.evaluation.intervals import paired_p_value
from hf_textclf.evaluation.metrics import MAIN_FIGURES, higher_is_better, main_figure
from hf_textclf.evaluation.outcomes import Outcomes
from hf_textclf.prediction.predictor import Predictor
from hf_textclf.training.plan import Plan
from hf_textclf.training.planning.teaching import TeacherKind
from hf_textclf.training.weights import row_weights

_SHARES = (0, 0.05, 0.1, 0.2, 0.3, 0.5, 1)
_BYTES_TO_TIME = 10_000


def trade_off(predictor: Predictor, plan: Plan, logits: CascadeLogits) -> dict[str, Any]:
    """The validation score and the speed at several shares of deferred texts, the chosen one among them."""
    config = predictor.config
    shares = sorted({*(_SHARES if config.margin_quantiles else (0, 1)), config.defer})
    first, both = (_seconds_a_text(predictor, plan, share) for share in (0, 1))
    curve = [
        {
            "defer": share,
            "score": logits.score(logits.deferring(share, config)),
            "texts_per_second": round(1 / (first + share * max(both - first, 0))),
        }
        for share in shares
    ]
    return {"metric": MAIN_FIGURES[plan.labels.problem_type][0], "curve": curve}


def _seconds_a_text(predictor: Predictor, plan: Plan, share: float) -> float:
    """On one thread. Without the encoder, many more texts are needed to time anything."""
    train, config = plan.rows.train, predictor.config
    count = int(np.clip(_BYTES_TO_TIME * len(train) / train.inputs.nbytes, 4, 200)) * (1 if share else 20)
    inputs = train.select(np.resize(np.random.default_rng(0).permutation(len(train)), count)).inputs
    chosen, config.defer, predictor.threads = config.defer, share, 1
    try:
        started = time.perf_counter()
        predictor.score(inputs)
        return (time.perf_counter() - started) / count
    finally:
        config.defer, predictor.threads = chosen, None


def encoder_advantage(plan: Plan, outcomes: Outcomes) -> dict[str, Any]:
    """The frozen teacher's validation score, if that is clearly above the model's. It has read these texts anyway."""
    teaching, rows = plan.teaching, plan.rows
    if not teaching or teaching.kind is not TeacherKind.FROZEN or not rows.folds:
        return {}

    def predict(fold: Fold) -> list[np.ndarray]:
        train = rows.train.select(fold.train)
        weights = row_weights(train, plan.labels, plan.class_weight)
        teacher = teaching.source.fit(train, weights, teaching.transfer_set.unlabelled)
        return [teacher.decide(texts_of(rows.train.select(fold.held_out).inputs))]

    (decisions,), kind = out_of_fold(rows.folds, predict), plan.labels.problem_type
    theirs, ours = (main_figure(kind, each, outcomes.true) for each in (decisions, outcomes.predicted))
    is_clear = paired_p_value(kind, decisions, outcomes.predicted, outcomes.true) < 0.1
    if not is_clear or higher_is_better(*theirs) <= higher_is_better(*ours):
        return {}
    return {"metric": theirs[0], "encoder_score": theirs[1]}
