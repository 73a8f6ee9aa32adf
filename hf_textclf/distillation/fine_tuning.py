"""Makes a teacher of a plain encoder by fine-tuning it on the training rows."""

import logging
import math
import tempfile
from pathlib import Path

import datasets
import numpy as np
from transformers import CONFIG_NAME, Trainer, set_seed

from hf_textclf.data.labelled import LabelledData
from hf_textclf.data.labels import LabelSpace
from hf_textclf.distillation.cache import cache_entry
from hf_textclf.distillation.lesson import device_for, texts_of
from hf_textclf.distillation.reading import encoded
from hf_textclf.distillation.teacher import Teacher
from hf_textclf.prediction.predictions import label_fields
from hf_textclf.storage.writing import replace_model
from hf_textclf.training.arguments import training_arguments
from hf_textclf.training.progress import Progress
from hf_textclf.training.settings import Settings

logger = logging.getLogger(__name__)

# Little data gets more epochs, to reach these steps. With few labels, more would only overfit the teacher.
_STEPS_PER_LABEL, _STEP_RANGE = 25, (100, 200)


def fine_tuned(source: str, data: LabelledData, settings: Settings) -> Teacher:
    labels, device = LabelSpace.of(data), device_for(settings)
    set_seed(settings.seed)  # for the new head, which is then part of the fingerprint
    teacher = Teacher(source, device, **label_fields(labels))
    entry = cache_entry(f"fine-tuned {teacher.fingerprint} {data.fingerprint()}")
    if not (entry / CONFIG_NAME).exists():
        logger.info(
            "%s is a plain encoder, so it is fine-tuned on the %s training rows first.", source, f"{len(data):,}"
        )
        _fine_tune(teacher, data, settings.seed, entry)
    tuned = Teacher(str(entry), device)
    tuned.name = f"{teacher.name}, fine-tuned"
    return tuned


def _fine_tune(teacher: Teacher, data: LabelledData, seed: int, folder: Path) -> None:
    labels = LabelSpace.of(data)
    rows = encoded(texts_of(data.inputs), teacher.tokenizer, teacher.model.config) | {"labels": labels.encode(data)}
    steps = np.clip(_STEPS_PER_LABEL * len(labels.names), *_STEP_RANGE)
    batch_size = 16 if len(data) < 4000 else 32
    with tempfile.TemporaryDirectory() as scratch:
        arguments = training_arguments(
            Settings(seed=seed, trainer={"use_cpu": teacher.device == "cpu"}),
            Path(scratch),
            learning_rate=1e-4 if teacher.model.num_parameters() < 50e6 else 3e-5,
            weight_decay=0.01,
            max_grad_norm=1.0,
            num_train_epochs=min(max(3, math.ceil(steps * batch_size / len(data))), 10),
            per_device_train_batch_size=batch_size,
            train_sampling_strategy="group_by_length",
            save_strategy="no",
            ddp_find_unused_parameters=True,
        )
        trainer = Trainer(
            teacher.model, arguments, train_dataset=datasets.Dataset.from_dict(rows), processing_class=teacher.tokenizer
        )
        Progress.replace_stock(trainer)
        trainer.train()

        def save(staging: Path) -> None:
            teacher.model.save_pretrained(staging)
            teacher.tokenizer.save_pretrained(staging)

        if trainer.is_local_process_zero():
            replace_model(folder, save)
        trainer.accelerator.wait_for_everyone()
