"""The one training function, behind the command line, train.py and TextClassifier."""

import logging
import os
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from transformers import TrainerCallback

from hf_textclf.data.labelled import LabelledData
from hf_textclf.data.loading import Splits, check_trainable
from hf_textclf.evaluation.calibration import Evidence
from hf_textclf.evaluation.outcomes import Outcomes
from hf_textclf.evaluation.seen import seen_by, trained_texts
from hf_textclf.prediction.predictor import Predictor
from hf_textclf.publishing.saving import save_model
from hf_textclf.storage.summary import Summary
from hf_textclf.text.scripts import detect_language
from hf_textclf.training import recipe
from hf_textclf.training.arguments import check_arguments
from hf_textclf.training.building import sample_texts
from hf_textclf.training.continuing import typed_as_before
from hf_textclf.training.guest import as_guest
from hf_textclf.training.run_folder import RunFolder
from hf_textclf.training.settings import Settings
from hf_textclf.workflows import inputs
from hf_textclf.workflows.cross_validation import cross_validate
from hf_textclf.workflows.fitting import Fit, examples_of
from hf_textclf.workflows.judging import CROSS_VALIDATION, HELD_OUT, Judged, score_facts

logger = logging.getLogger(__name__)

ENOUGH_ROWS_TO_SCORE = 1000


@dataclass(frozen=True)
class Trained:
    predictor: Predictor
    summary: Summary
    judged: dict[str, Judged] = field(default_factory=dict)  # by split; empty for a model that was loaded


@as_guest()
def train(
    splits: Splits,
    settings: Settings,
    output: str | os.PathLike[str] | None = None,
    resume: bool = False,
    overwrite: bool = False,
    callbacks: Sequence[TrainerCallback] = (),
) -> Trained:
    """Without `output`, nothing is kept on disk."""
    started = time.perf_counter()
    check_arguments(settings)
    old = Predictor.from_pretrained(settings.start_from) if settings.start_from else None
    before = old.summary if old else None
    splits = typed_as_before(splits, settings, old.labels) if old else splits
    check_trainable(splits.train)
    identity = inputs.identity(splits, settings)
    forgetful = old is not None and not (before and before.trained_texts)
    if forgetful and settings.validation_fraction is None:  # a file that has only grown keeps its held-out texts
        settings = replace(settings, validation_fraction=recipe.validation_fraction(len(splits.train)))
    whole = inputs.with_validation(splits, settings)
    unseen = Splits(whole.train, *(_unseen(data, whole.train, before) for data in whole[1:]))

    with tempfile.TemporaryDirectory() as scratch, RunFolder(output or scratch).held() as folder:
        if finished := folder.open(identity, resume, overwrite):
            return Trained(Predictor.from_pretrained(folder.path), finished)
        fit = Fit.prepare(unseen, settings, folder, callbacks, checkpoints=output is not None)
        trainer, predictor = fit.trainer, fit.predictor
        _run(fit, folder, identity, resume)

        found = {"validation": _validate(predictor, unseen, settings, before, callbacks)}
        predictor.freeze()
        test = unseen.test
        found["test"] = Judged(test, Outcomes.of(predictor, test, bool(trainer.metric))) if test else None
        doubt = ", though the starting model may have trained on them" if forgetful else ""
        judged = {name: replace(each, method=each.method + doubt) for name, each in found.items() if each}
        scored = {name: getattr(whole, name) for name in found if name in judged or getattr(whole, name)}
        summary = Summary(
            identity=identity,
            language=detect_language(sample_texts(whole.train.texts)),
            rows={"train": len(whole.train)} | {name: len(each.data) for name, each in judged.items()},
            rows_cut=fit.start.rows_cut,
            epochs=trainer.state.num_train_epochs,
            batch_size=trainer.args.per_device_train_batch_size,
            learning_rate=trainer.args.learning_rate,
            history=_history(trainer.state.log_history),
            metrics={name: each.metrics(trainer.metric) for name, each in judged.items()},
            scores={name: score_facts(predictor, judged.get(name), data) for name, data in scored.items()},
            teacher=fit.lesson.compare(predictor) if fit.lesson else {},
            columns=whole.train.reading.choices(),
            trained_texts=trained_texts(whole.train, before),
            seconds=round(time.perf_counter() - started, 1),
        )
        predictor.summary = summary
        if output is not None and trainer.is_world_process_zero():
            save_model(predictor, summary, folder.path)
            folder.finish()
        trainer.accelerator.wait_for_everyone()
    return Trained(predictor, summary, judged)


def _run(fit: Fit, folder: RunFolder, identity: dict[str, Any], resume: bool) -> None:
    trainer = fit.trainer
    with folder.writing():
        trainer.accelerator.wait_for_everyone()
        if trainer.is_world_process_zero():
            folder.begin(identity, resume, trainer.args.world_size)
        trainer.accelerator.wait_for_everyone()
        if checkpoint := folder.newest_checkpoint():
            logger.info("Resuming from %s.", checkpoint)
        fit.run(checkpoint)


def _unseen(data: LabelledData | None, train: LabelledData, before: Summary | None) -> LabelledData | None:
    """The rows whose text neither this run nor the model that it starts from trains on."""
    if data is None or not (seen := np.isin(data.text_keys, train.text_keys) | seen_by(before, data)).any():
        return data
    return None if seen.all() else data.select(np.flatnonzero(~seen))


def _validate(
    predictor: Predictor,
    splits: Splits,
    settings: Settings,
    before: Summary | None,
    callbacks: Sequence[TrainerCallback],
) -> Judged | None:
    """Calibrates the model and scores it: on the validation rows, or else by cross-validation."""
    if data := splits.validation:
        examples = examples_of(predictor, data)
        evidence = Evidence.of(predictor, examples.ids, examples.targets)
        return Judged.while_calibrating(predictor, data, evidence, HELD_OUT, settings.calibrate)
    if not inputs.cross_validates(splits.train, settings):
        return None
    logger.info("There are too few rows to hold any out, so the scores come from cross-validation.")
    wanted = ~seen_by(before, splits.train)
    if not (found := cross_validate(splits.train, settings, wanted, ENOUGH_ROWS_TO_SCORE, callbacks)):
        return None
    rows, evidence = found
    return Judged.while_calibrating(
        predictor, splits.train.select(rows), evidence, CROSS_VALIDATION, settings.calibrate
    )


def _history(log: list[dict[str, float]]) -> list[dict[str, float]]:
    by_epoch: dict[float, dict[str, float]] = {}
    for entry in log:
        kept = {key: value for key, value in entry.items() if not key.endswith(("_runtime", "_per_second"))}
        if "train_loss" not in entry:
            by_epoch.setdefault(entry["epoch"], {}).update(kept)
    return list(by_epoch.values())
