"""The one training function, behind the command line, train.py and TextClassifier: plan, fit, score, save."""

import logging
import os
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from accelerate import PartialState
from transformers import TrainerCallback

from hf_textclf.data.loading import Splits
from hf_textclf.distillation.teacher import compare_with_student
from hf_textclf.evaluation.seen import trained_texts
from hf_textclf.prediction.predictor import Predictor
from hf_textclf.publishing.saving import save_model
from hf_textclf.storage.summary import Summary
from hf_textclf.training.fit import Checkpoints, Fitted, fit
from hf_textclf.training.global_state import preserve_global_state
from hf_textclf.training.plan import Plan, make_plan
from hf_textclf.training.run_folder import RunFolder, is_first_process
from hf_textclf.training.score import ScoredSplit, Scores, calibrate_and_score
from hf_textclf.training.settings import Settings
from hf_textclf.training.time_limit import TimeLimit

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Trained:
    predictor: Predictor
    summary: Summary
    scored: dict[str, ScoredSplit] = field(default_factory=dict)  # empty for a run that had already finished


@preserve_global_state()
def train(
    data: Splits,
    settings: Settings,
    output: str | os.PathLike[str] | None = None,
    resume: bool = False,
    overwrite: bool = False,
    callbacks: Sequence[TrainerCallback] = (),
    deadline: float | None = None,
) -> Trained:
    """Train a classifier, score it on rows that it has not seen, and save it in `output`, if that is given.

    With a `deadline`, which is a `time.time()`, it takes fewer steps if it must.
    """
    started = time.perf_counter()
    plan = make_plan(data, settings)
    logger.info(plan.describe())
    if deadline is not None:
        callbacks = [*callbacks, TimeLimit(deadline, fits=1 + len(plan.rows.folds))]
    with tempfile.TemporaryDirectory() as scratch, RunFolder(output or scratch).held() as folder:
        if finished := folder.open(plan.fingerprint, resume, overwrite):
            return Trained(Predictor.from_pretrained(folder.path), finished)
        fitted = fit(plan, plan.rows.train, callbacks, Checkpoints(folder, resume) if output else None)
        predictor, scores = calibrate_and_score(fitted, plan, callbacks)
        summary = predictor.summary = _summarise(plan, fitted, predictor, scores, time.perf_counter() - started)
        if output and is_first_process():
            save_model(predictor, summary, folder.path)
            folder.finish()
        PartialState().wait_for_everyone()
    return Trained(predictor, summary, scores.splits)


def _summarise(plan: Plan, fitted: Fitted, predictor: Predictor, scores: Scores, seconds: float) -> Summary:
    train, parent = plan.rows.train, plan.parent.summary if plan.parent else None
    return Summary(
        identity=plan.fingerprint,
        language=plan.language,
        rows={"train": len(train)} | {name: len(split.data) for name, split in scores.splits.items()},
        rows_cut=plan.model.rows_cut,
        epochs=fitted.epochs,
        batch_size=plan.schedule.batch_size,
        learning_rate=plan.schedule.arguments["learning_rate"],
        history=fitted.history,
        metrics=scores.metrics,
        scores=scores.facts,
        cascade=scores.cascade,
        teacher=_teacher_facts(plan, fitted, predictor),
        labelled_by=plan.rows.labeller or (parent.labelled_by if parent else ""),
        columns=train.reading.choices(),
        trained_texts=trained_texts(train, parent),
        seconds=round(seconds, 1),
    )


def _teacher_facts(plan: Plan, fitted: Fitted, student: Predictor) -> dict[str, Any]:
    """The user's teacher beside its student, on the test rows if there are any, or else the validation rows."""
    if not (fitted.teacher and plan.teaching and plan.teaching.asked_for):
        return {}
    facts = {"name": fitted.teacher.name}
    split, rows = ("test", plan.rows.test) if plan.rows.test else ("validation", plan.rows.validation)
    if rows is None:
        return facts
    size = sum(weights.nbytes for weights in fitted.model.state_dict().values())
    return facts | compare_with_student(fitted.teacher, student, size, rows) | {"split": split}
