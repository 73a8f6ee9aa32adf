"""One fit: the planned model, trained on given rows. A run makes one for its model, and one for each fold."""

import copy
import logging
import math
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from transformers import TrainerCallback, TrainingArguments

from hf_textclf.data.hashes import is_among
from hf_textclf.data.inputs import concatenated
from hf_textclf.data.labelled import LabelledData
from hf_textclf.data.storage import release_memory
from hf_textclf.distillation.teacher import Teacher
from hf_textclf.embeddings.initial import Embeddings
from hf_textclf.errors import UserError
from hf_textclf.models.classification import TextClfForSequenceClassification
from hf_textclf.text.token_ids import TokenIds
from hf_textclf.training import recipe
from hf_textclf.training.augmentation import augmented
from hf_textclf.training.batches import Examples
from hf_textclf.training.building import build
from hf_textclf.training.cascade import with_encoder_stage
from hf_textclf.training.length_offsets import JoinedRows, joined_by_label
from hf_textclf.training.other_rows import with_other_rows
from hf_textclf.training.plan import Plan
from hf_textclf.training.rehearsal import keep_statistics, with_made_up_texts
from hf_textclf.training.run_folder import RunFolder
from hf_textclf.training.trainer import TextClfTrainer
from hf_textclf.training.weights import row_weights

logger = logging.getLogger(__name__)

_NOT_FOR_FOLDS: dict[str, Any] = {"report_to": "none", "save_strategy": "no"}


class Checkpoints(NamedTuple):
    folder: RunFolder
    resume: bool


@dataclass(frozen=True)
class Fitted:
    model: TextClfForSequenceClassification
    teacher: Teacher | None
    epochs: int
    history: list[dict[str, float]]  # by epoch
    joined_rows: JoinedRows | None  # to fit the length offsets to, if the model needs new ones


def fit(
    plan: Plan, rows: LabelledData, callbacks: Sequence[TrainerCallback] = (), checkpoints: Checkpoints | None = None
) -> Fitted:
    """Train the planned model on `rows`, which are the plan's training rows or a fold's part of them."""
    inputs, examples, teacher = training_examples(plan, rows)
    release_memory()
    model = build(plan.model, examples, plan.seed, _real_texts(plan, rows))
    if plan.rehearsal:
        keep_statistics(model, plan.rehearsal.parent.model, examples.ids)
        examples = with_made_up_texts(examples, plan.rehearsal, rows)
    steps = plan.schedule.epochs * len(examples) / plan.schedule.batch_size
    if model.config.text_augmentation and steps >= recipe.FEWEST_STEPS_TO_AUGMENT:
        fresh_vectors = isinstance(plan.model.start, Embeddings) and not plan.model.start.layers
        examples = augmented(examples, inputs, model, plan.model.encoder, plan.seed, fresh_vectors)
    release_memory()  # again, since augmentation reads texts from all over the data
    validation = None
    if held_out := plan.rows.validation:
        validation = Examples(plan.model.encoder.encode_all(held_out.inputs), plan.labels.encode(held_out, sparse=True))
    with tempfile.TemporaryDirectory() as scratch:
        folder = checkpoints.folder if checkpoints else RunFolder(scratch)
        trainer = TextClfTrainer(
            model,
            plan.model.tokenizer,
            _arguments(plan, folder, saves=bool(checkpoints), is_fold=rows is not plan.rows.train),
            examples,
            validation,
            plan.schedule.table_steps,
            plan.metric,
            callbacks,
        )
        with folder.writing():
            trainer.train(resume_from_checkpoint=checkpoints and _begin(trainer, checkpoints, plan.fingerprint))
    model = trainer.accelerator.unwrap_model(model, keep_fp32_wrapper=False).eval()
    if not all(weights.sum().isfinite() for weights in model.parameters()):
        raise UserError("The weights became NaN. Lower learning_rate, and train again with --overwrite.")
    model.config.path_weights, joined = list(plan.model.path_weights), None
    if plan.rehearsal:
        model.config.update(copy.deepcopy(plan.rehearsal.final_config))
    elif plan.labels.problem_type == "multi" and model.head.evidence and not model.config.text_pairs:
        joined = joined_by_label(examples, model.config, plan.seed)
    if plan.cascade:
        model = with_encoder_stage(model, plan, rows)
    return Fitted(model, teacher, math.ceil(trainer.state.epoch or 0), _history(trainer.state.log_history), joined)


def training_examples(plan: Plan, rows: LabelledData) -> tuple[Any, Examples, Teacher | None]:
    """The rows and then any texts that a teacher labels: as texts, and as token ids and targets."""
    inputs, targets, teacher = rows.inputs, plan.labels.encode(rows, sparse=True), None
    weights = row_weights(rows, plan.labels, plan.class_weight)
    if teaching := plan.teaching:
        keys = plan.rows.train.text_keys
        transfer_set = teaching.transfer_set.without(keys[~is_among(keys, rows.text_keys)])  # a fold's held-out rows
        teacher = teaching.source.fit(rows, weights, transfer_set.unlabelled)
        order = np.append(np.tile(np.arange(len(rows)), teaching.repeats), len(rows) + np.arange(len(transfer_set)))
        inputs, targets = teaching.inputs(rows, transfer_set), teacher.soft_targets(rows, transfer_set.inputs)[order]
        weights = None if weights is None else np.pad(weights, (0, len(transfer_set)), constant_values=1)[order]
    inputs, targets, weights = with_other_rows(plan, inputs, targets, weights)
    ids = plan.model.encoder.encode_all(inputs).cut(recipe.training_length(plan.model.config))
    return inputs, Examples(ids, targets, weights), teacher


def _real_texts(plan: Plan, rows: LabelledData) -> TokenIds | None:
    """The rows and any unlabelled texts, if the examples hold more: repeats, augmented copies or other rows."""
    if not plan.teaching:
        return plan.model.encoder.encode_all(rows.inputs) if plan.withholding.other.train else None
    return plan.model.encoder.encode_all(concatenated([rows.inputs, plan.teaching.transfer_set.unlabelled]))


def _arguments(plan: Plan, folder: RunFolder, saves: bool, is_fold: bool) -> TrainingArguments:
    strategies: dict[str, Any] = {
        "eval_strategy": "epoch" if plan.rows.validation else "no",
        "save_strategy": "epoch" if saves or plan.schedule.watches_validation else "no",
    }
    values = strategies | plan.schedule.arguments | (_NOT_FOR_FOLDS if is_fold else {})
    return TrainingArguments(**values, output_dir=str(folder.path))


def _begin(trainer: TextClfTrainer, checkpoints: Checkpoints, fingerprint: dict[str, Any]) -> str | None:
    """Record the run in its folder, and return the checkpoint to resume from."""
    folder, resume = checkpoints
    trainer.accelerator.wait_for_everyone()
    if trainer.is_world_process_zero():
        folder.begin(fingerprint, resume, trainer.args.world_size)
    trainer.accelerator.wait_for_everyone()
    if checkpoint := folder.newest_checkpoint():
        logger.info("Resuming from %s.", checkpoint)
    return checkpoint


def _history(log: list[dict[str, float]]) -> list[dict[str, float]]:
    by_epoch: dict[float, dict[str, float]] = {}
    for entry in log:
        kept = {key: value for key, value in entry.items() if not key.endswith(("_runtime", "_per_second"))}
        if "train_loss" not in entry:
            by_epoch.setdefault(entry["epoch"], {}).update(kept)
    return list(by_epoch.values())
