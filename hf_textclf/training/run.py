"""The one training function, behind the command line, train.py and TextClassifier."""

import logging
import os
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from safetensors import SafetensorError
from transformers import TrainerCallback

from hf_textclf.data.labelled import LabelledData
from hf_textclf.data.loading import Splits, check_trainable
from hf_textclf.data.splitting import split_validation
from hf_textclf.embeddings.scripts import detect_language
from hf_textclf.errors import UserError, one_line
from hf_textclf.evaluation.calibration import calibrate
from hf_textclf.evaluation.headline import headline_metrics
from hf_textclf.inference.loading import load_predictor
from hf_textclf.inference.predictor import Predictor
from hf_textclf.publishing.saving import save_model
from hf_textclf.publishing.summary import Summary
from hf_textclf.training import recipe
from hf_textclf.training.arguments import table_steps, training_arguments
from hf_textclf.training.batches import Examples
from hf_textclf.training.building import Start, build, sample_texts
from hf_textclf.training.run_folder import RunFolder
from hf_textclf.training.settings import Settings
from hf_textclf.training.trainer import TextClfTrainer

logger = logging.getLogger(__name__)

# These change what is shown, not the model, so a resumed run may set them anew.
_COSMETIC = {"report_to", "disable_tqdm", "log_level", "logging_steps", "logging_strategy", "run_name"}


@dataclass(frozen=True)
class Trained:
    predictor: Predictor
    summary: Summary
    splits: Splits  # with the validation rows that were held out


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
    check_trainable(splits.train)
    identity = _identity(splits, settings)
    splits = with_validation(splits, settings)
    with tempfile.TemporaryDirectory() as scratch:
        folder = RunFolder(scratch if output is None else output)
        folder.check(resume, overwrite)
        if resume and not overwrite and folder.finished and (summary := Summary.load(folder.path)):
            folder.check_same_run(identity, summary.identity)
            logger.info("The run in %s had already finished.", folder.path)
            return Trained(load_predictor(folder.path), summary, splits)
        if resume:
            folder.check_resumable(identity)

        start = build(splits.train, settings)
        predictor = start.predictor
        # Encoded now, so that an unknown label stops the run before it has cost anything.
        held_out = {
            name: _examples(predictor, data) for name, data in splits._asdict().items() if name != "train" and data
        }
        trainer = _trainer(start, held_out.get("validation"), settings, folder.path, checkpoints=output is not None)
        for callback in callbacks:
            trainer.add_callback(callback)
        with _writing(folder.path):
            trainer.accelerator.wait_for_everyone()
            if trainer.is_world_process_zero():
                folder.begin(identity, resume, trainer.args.world_size)
            trainer.accelerator.wait_for_everyone()
            if checkpoint := folder.newest_checkpoint():
                logger.info("Resuming from %s.", checkpoint)
            trainer.train(resume_from_checkpoint=checkpoint and str(checkpoint))
        trainer.accelerator.unwrap_model(predictor.model, keep_fp32_wrapper=False).eval()
        if not all(weights.isfinite().all() for weights in predictor.model.parameters()):
            raise UserError("The weights became NaN in the last step. Lower learning_rate, and add --overwrite.")
        if settings.calibrate and "validation" in held_out:
            calibrate(predictor, held_out["validation"].ids, held_out["validation"].targets)

        summary = Summary(
            identity=identity,
            language=detect_language(sample_texts(splits.train.texts)),
            rows={name: len(data) for name, data in splits._asdict().items() if data},
            rows_cut=_rows_cut(start),
            epochs=trainer.state.num_train_epochs,
            batch_size=trainer.args.per_device_train_batch_size,
            learning_rate=trainer.args.learning_rate,
            history=_history(trainer.state.log_history),
            metrics={
                name: headline_metrics(predictor.predict_ids(each.ids), each.targets) for name, each in held_out.items()
            },
            seconds=round(time.perf_counter() - started, 1),
        )
        trainer.accelerator.wait_for_everyone()
        if output is not None and trainer.is_world_process_zero():
            save_model(predictor, summary, folder.path)
            folder.finish()
        trainer.accelerator.wait_for_everyone()
    return Trained(predictor, summary, splits)


def with_validation(splits: Splits, settings: Settings) -> Splits:
    if splits.validation is not None:
        return splits
    given = settings.validation_fraction
    fraction = recipe.validation_fraction(len(splits.train)) if given is None else given
    train, validation = split_validation(splits.train, fraction, settings.seed)
    if validation is not None:
        logger.info("Holding out %s of %s rows for validation.", f"{len(validation):,}", f"{len(splits.train):,}")
    return Splits(train, validation, splits.test)


def _trainer(
    start: Start, validation: Examples | None, settings: Settings, folder: Path, checkpoints: bool
) -> TextClfTrainer:
    model = start.predictor.model
    if cut := _rows_cut(start):
        logger.warning("%s rows are longer than %s tokens (max_tokens), and were cut.", cut, model.config.max_tokens)
    examples = Examples(start.ids.cut(model.config.max_tokens), start.targets)
    rows, tokens = len(examples), int(examples.ids.lengths.sum())
    pace = recipe.pace(model.config)
    batch_size = settings.batch_size or recipe.batch_size(rows, tokens)
    arguments = training_arguments(
        settings,
        folder,
        learning_rate=pace.learning_rate,
        num_train_epochs=settings.epochs or recipe.epochs(pace, rows, tokens, batch_size),
        per_device_train_batch_size=batch_size,
        eval_strategy="epoch" if validation else "no",
        save_strategy="epoch" if checkpoints or settings.trainer.get("load_best_model_at_end") else "no",
    )
    logger.info("Training on %s rows: %d epochs in batches of %d.", f"{rows:,}", arguments.num_train_epochs, batch_size)
    return TextClfTrainer(start.predictor, arguments, examples, validation, table_steps(model, settings))


def _examples(predictor: Predictor, data: LabelledData) -> Examples:
    return Examples(predictor.bulk.encode_all(data.texts), predictor.labels.encode(data))


def _rows_cut(start: Start) -> int:
    return int((start.ids.lengths > start.predictor.model.config.max_tokens).sum())


def _identity(splits: Splits, settings: Settings) -> dict[str, Any]:
    """What makes this run this run. Local files go by their names alone, because it is saved with the model."""

    def public(value: Any) -> Any:
        if isinstance(value, str):
            path = Path(value).expanduser()
            return (
                path.resolve().name
                if "/" in Path(value).as_posix() and (path.is_absolute() or path.exists())
                else value
            )
        return value if isinstance(value, int | float | list | dict) else type(value).__name__

    given = settings.flat() | {"model": settings.model or ("cnn" if not settings.start_from else None)}
    hidden = _COSMETIC | {"hub_token", None}
    fingerprints = {
        f"{name} data": data.fingerprint() for name, data in splits._asdict().items() if name != "test" and data
    }
    return {
        key: public(value) for key, value in given.items() if key not in hidden and value is not None
    } | fingerprints


def _history(log: list[dict[str, float]]) -> list[dict[str, float]]:
    by_epoch: dict[float, dict[str, float]] = {}
    for entry in log:
        kept = {key: value for key, value in entry.items() if not key.endswith(("_runtime", "_per_second"))}
        if "train_loss" not in entry:
            by_epoch.setdefault(entry["epoch"], {}).update(kept)
    return list(by_epoch.values())


@contextmanager
def _writing(folder: Path) -> Iterator[None]:
    """torch.save reports a full disk as a RuntimeError from its archive writer."""
    try:
        yield
    except (OSError, SafetensorError, RuntimeError) as error:
        if isinstance(error, RuntimeError) and "inline_container" not in str(error):
            raise
        raise UserError(
            f"A checkpoint cannot be written in {folder}: {one_line(error)}. If the disk is full, free some space. "
            "Then add --resume."
        ) from error
