"""One fit: a new model, trained on given rows. A run makes one for its model, and one for each fold."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from transformers import TrainerCallback

from hf_textclf.data.labelled import LabelledData
from hf_textclf.data.loading import Splits
from hf_textclf.distillation.choosing import lesson_for
from hf_textclf.distillation.lesson import Lesson
from hf_textclf.errors import UserError
from hf_textclf.evaluation.calibration import usual_path_weights
from hf_textclf.evaluation.named_metric import NamedMetric
from hf_textclf.prediction.predictor import Predictor
from hf_textclf.training import recipe
from hf_textclf.training.arguments import device_note, table_steps, training_arguments, watches_validation
from hf_textclf.training.batches import Examples
from hf_textclf.training.boilerplate import with_boilerplate
from hf_textclf.training.building import build, load_unlabelled, settled
from hf_textclf.training.mean_path import fit_mean_path
from hf_textclf.training.run_folder import RunFolder
from hf_textclf.training.settings import Settings
from hf_textclf.training.start import Start, warn_of_unknown_tokens
from hf_textclf.training.trainer import TextClfTrainer
from hf_textclf.training.weights import row_weights

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Fit:
    start: Start
    trainer: TextClfTrainer
    lesson: Lesson | None

    @classmethod
    def prepare(
        cls,
        splits: Splits,
        settings: Settings,
        folder: RunFolder,
        callbacks: Sequence[TrainerCallback] = (),
        checkpoints: bool = False,
        title: str = "Training",
    ) -> "Fit":
        """Nothing is learnt from the texts of `splits.validation` and `splits.test`."""
        settings = settled(settings, splits.train)
        unlabelled = _unlabelled(splits, settings)
        lesson = lesson_for(splits, settings, unlabelled)
        start = build(splits.train, settings, lesson.inputs if lesson else None, unlabelled)
        predictor = start.predictor
        if lesson:
            start = replace(start, targets=lesson.targets(predictor.labels))
        _check_smoothing(predictor, settings)
        # Encoded now, so that an unknown label stops the run before it has cost anything.
        parts = {"validation": splits.validation, "test": splits.test}
        held_out = {name: examples_of(predictor, data) for name, data in parts.items() if data}
        warn_of_unknown_tokens(predictor, {"training": start.ids} | {name: rows.ids for name, rows in held_out.items()})

        model, validation = predictor.model, held_out.get("validation")
        if start.rows_cut:
            logger.warning(
                "Cut %d rows to the limit of %d tokens (max_tokens).", start.rows_cut, model.config.max_tokens
            )
        if watches_validation(settings) and not validation:
            raise UserError("The settings ask for scores during training, and there are no validation rows. Give some.")
        weights = row_weights(lesson.labelled if lesson else splits.train, predictor.labels, settings)
        if weights is not None:  # a teacher's own texts follow the labelled rows
            weights = np.pad(weights, (0, len(start.ids) - len(weights)), constant_values=1)
        examples = Examples(start.ids_to_learn_from, start.targets, weights)
        if model.config.mean_path:
            fit_mean_path(model, examples.ids, examples.targets, weights)
        chosen = _by_recipe(predictor, examples, settings, lesson) | {
            "eval_strategy": "epoch" if validation else "no",
            "save_strategy": "epoch" if checkpoints or watches_validation(settings) else "no",
        }
        arguments = training_arguments(settings, folder.path, **chosen)
        batch_size = arguments.per_device_train_batch_size
        others = f" and {len(lesson.others):,} model-labelled texts" if lesson else ""
        logger.info(
            "Training on %s rows%s: %d epochs in batches of %d, on the %s.",
            *(f"{len(lesson.own if lesson else examples):,}", others),
            *(arguments.num_train_epochs, batch_size, device_note(settings, arguments.device)),
        )
        steps, metric = table_steps(model, settings, batch_size), NamedMetric.of(settings.metric, predictor.labels)
        trainer = TextClfTrainer(
            predictor, arguments, with_boilerplate(examples, model.config), validation, steps, metric, title
        )
        for callback in callbacks:
            trainer.add_callback(callback)
        return cls(start, trainer, lesson)

    @property
    def predictor(self) -> Predictor:
        return self.start.predictor

    def run(self, checkpoint: str | None = None) -> None:
        self.trainer.train(resume_from_checkpoint=checkpoint)
        model = self.trainer.accelerator.unwrap_model(self.predictor.model, keep_fp32_wrapper=False).eval()
        if not all(weights.isfinite().all() for weights in model.parameters()):
            raise UserError("The weights became NaN. Lower learning_rate, and train again with --overwrite.")
        model.config.path_weights = usual_path_weights(model.config)


def examples_of(predictor: Predictor, data: LabelledData) -> Examples:
    return Examples(predictor.encoder.encode_all(data.inputs), predictor.labels.encode(data))


def _unlabelled(splits: Splits, settings: Settings) -> Any:
    if settings.unlabelled is None:
        return None
    return load_unlabelled(settings.unlabelled, settings, splits.train.has_pairs)


def _by_recipe(predictor: Predictor, examples: Examples, settings: Settings, lesson: Lesson | None) -> dict[str, Any]:
    rows, tokens = len(examples), int(examples.ids.lengths.sum())
    pace = recipe.pace(predictor.model.config)
    if lesson:
        pace = replace(pace, epochs=lesson.epochs(pace.epochs))
    batch_size = settings.batch_size or recipe.batch_size(rows, tokens)
    return {
        "learning_rate": pace.learning_rate * min(recipe.step_share(batch_size), 1),
        "weight_decay": recipe.weight_decay(tokens, predictor.labels.problem_type),
        "num_train_epochs": settings.epochs or recipe.epochs(pace, rows, tokens, batch_size),
        "per_device_train_batch_size": batch_size,
    }


def _check_smoothing(predictor: Predictor, settings: Settings) -> None:
    if settings.config.get("label_smoothing") and predictor.labels.problem_type != "single":
        raise UserError("label_smoothing (label_smoothing_factor) needs one class for each row. Leave it out.")
