"""The one training function, behind the command line, train.py and TextClassifier."""

import logging
import os
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from transformers import TrainerCallback

from hf_textclf.data.labelled import LabelledData
from hf_textclf.data.loading import Splits, check_trainable
from hf_textclf.distillation.lesson import Lesson
from hf_textclf.errors import UserError
from hf_textclf.evaluation.calibration import calibrate
from hf_textclf.evaluation.metrics import main_figures
from hf_textclf.prediction.predictor import Predictor
from hf_textclf.publishing.saving import save_model
from hf_textclf.storage.summary import Summary
from hf_textclf.text.scripts import detect_language
from hf_textclf.training import recipe
from hf_textclf.training.arguments import table_steps, training_arguments
from hf_textclf.training.batches import Examples
from hf_textclf.training.building import build, sample_texts
from hf_textclf.training.continuing import typed_as_before
from hf_textclf.training.guards import blaming, own_randomness
from hf_textclf.training.run_folder import RunFolder
from hf_textclf.training.settings import Settings
from hf_textclf.training.start import Start, warn_of_unknown_tokens
from hf_textclf.training.trainer import TextClfTrainer
from hf_textclf.workflows import inputs

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Trained:
    predictor: Predictor
    summary: Summary
    splits: Splits  # with the validation rows that were held out


@own_randomness()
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
    splits = typed_as_before(splits, settings)
    check_trainable(splits.train)
    identity = inputs.identity(splits, settings)
    splits = inputs.with_validation(splits, settings)
    with tempfile.TemporaryDirectory() as scratch:
        folder = RunFolder(scratch if output is None else output)
        if finished := folder.open(identity, resume, overwrite):
            return Trained(Predictor.from_pretrained(folder.path), finished, splits)
        lesson = Lesson(splits, settings) if settings.teacher else None
        start = build(splits.train, settings, lesson.column if lesson else None)
        predictor = start.predictor
        if lesson:
            start = replace(start, targets=lesson.targets(predictor.labels))
        # Encoded now, so that an unknown label stops the run before it has cost anything.
        parts = {"validation": splits.validation, "test": splits.test}
        held_out = {name: _examples(predictor, data) for name, data in parts.items() if data}
        warn_of_unknown_tokens(predictor, {"training": start.ids} | {name: rows.ids for name, rows in held_out.items()})
        with blaming(settings):
            trainer = _trainer(start, held_out.get("validation"), settings, folder.path, checkpoints=output is not None)
            for callback in callbacks:
                trainer.add_callback(callback)
            _fit(trainer, folder, identity, resume)
        if settings.calibrate and "validation" in held_out:
            calibrate(predictor, held_out["validation"].ids, held_out["validation"].targets)

        summary = Summary(
            identity=identity,
            language=detect_language(sample_texts(splits.train.texts)),
            rows={name: len(data) for name, data in splits._asdict().items() if data},
            rows_cut=start.rows_cut,
            epochs=trainer.state.num_train_epochs,
            batch_size=trainer.args.per_device_train_batch_size,
            learning_rate=trainer.args.learning_rate,
            history=_history(trainer.state.log_history),
            metrics={name: _figures(predictor, rows) for name, rows in held_out.items()},
            teacher=lesson.compare(predictor) if lesson else {},
            columns=splits.train.reading.choices(),
            seconds=round(time.perf_counter() - started, 1),
        )
        if output is not None and trainer.is_world_process_zero():
            save_model(predictor, summary, folder.path)
            folder.finish()
        trainer.accelerator.wait_for_everyone()
    return Trained(predictor, summary, splits)


def _trainer(
    start: Start, validation: Examples | None, settings: Settings, folder: Path, checkpoints: bool
) -> TextClfTrainer:
    model = start.predictor.model
    if start.rows_cut:
        logger.warning("Cut %d rows to the limit of %d tokens (max_tokens).", start.rows_cut, model.config.max_tokens)
    examples = Examples(start.ids.cut(model.config.max_tokens), start.targets)
    rows, tokens = len(examples), int(examples.ids.lengths.sum())
    pace = recipe.pace(model.config)
    batch_size = settings.batch_size or recipe.batch_size(rows, tokens)
    arguments = training_arguments(
        settings,
        folder,
        learning_rate=pace.learning_rate * min(recipe.step_share(batch_size), 1),
        weight_decay=recipe.weight_decay(tokens, start.predictor.labels.problem_type),
        num_train_epochs=settings.epochs or recipe.epochs(pace, rows, tokens, batch_size),
        per_device_train_batch_size=batch_size,
        eval_strategy="epoch" if validation else "no",
        save_strategy="epoch" if checkpoints or settings.trainer.get("load_best_model_at_end") else "no",
    )
    logger.info("Training on %s rows: %d epochs in batches of %d.", f"{rows:,}", arguments.num_train_epochs, batch_size)
    return TextClfTrainer(start.predictor, arguments, examples, validation, table_steps(model, settings, batch_size))


def _fit(trainer: TextClfTrainer, folder: RunFolder, identity: dict[str, Any], resume: bool) -> None:
    with folder.writing():
        trainer.accelerator.wait_for_everyone()
        if trainer.is_world_process_zero():
            folder.begin(identity, resume, trainer.args.world_size)
        trainer.accelerator.wait_for_everyone()
        if checkpoint := folder.newest_checkpoint():
            logger.info("Resuming from %s.", checkpoint)
        trainer.train(resume_from_checkpoint=str(checkpoint) if checkpoint else None)
        trainer.accelerator.wait_for_everyone()
    model = trainer.accelerator.unwrap_model(trainer.predictor.model, keep_fp32_wrapper=False).eval()
    if not all(weights.isfinite().all() for weights in model.parameters()):
        raise UserError("The weights became NaN. Lower learning_rate, and train again with --overwrite.")


def _examples(predictor: Predictor, data: LabelledData) -> Examples:
    return Examples(predictor.encoder.encode_all(data.texts), predictor.labels.encode(data))


def _figures(predictor: Predictor, rows: Examples) -> dict[str, float]:
    return main_figures(predictor.labels.problem_type, predictor.score_ids(rows.ids).decisions, rows.targets)


def _history(log: list[dict[str, float]]) -> list[dict[str, float]]:
    by_epoch: dict[float, dict[str, float]] = {}
    for entry in log:
        kept = {key: value for key, value in entry.items() if not key.endswith(("_runtime", "_per_second"))}
        if "train_loss" not in entry:
            by_epoch.setdefault(entry["epoch"], {}).update(kept)
    return list(by_epoch.values())
