"""A plain encoder as the teacher, fine-tuned on the training rows if that beats leaving it frozen."""

import logging
import math
import tempfile
from dataclasses import dataclass
from pathlib import Path

import datasets
import numpy as np
import torch
from transformers import CONFIG_NAME, Trainer, TrainingArguments, set_seed

from hf_textclf.data.inputs import Inputs, texts_of
from hf_textclf.data.labelled import LabelledData
from hf_textclf.distillation.cache import cache_entry
from hf_textclf.distillation.classifier import PretrainedClassifier
from hf_textclf.distillation.frozen import FrozenEncoder
from hf_textclf.distillation.inference import encoded
from hf_textclf.distillation.soft_targets import ClassifierTeacher
from hf_textclf.distillation.teacher import Teacher
from hf_textclf.evaluation.metrics import higher_is_better, main_figure
from hf_textclf.fast.hardware import is_fast
from hf_textclf.prediction.predictions import label_fields
from hf_textclf.progress import Progress
from hf_textclf.storage.writing import replace_model

logger = logging.getLogger(__name__)

# Little data gets more epochs, to reach these steps. With few labels, more would only overfit the teacher.
_STEPS_PER_LABEL, _STEP_RANGE = 25, (100, 200)


@dataclass(frozen=True)
class FineTunedEncoder:
    source: str
    frozen: FrozenEncoder  # the same encoder
    validation: LabelledData  # the rows that decide between the two
    seed: int

    def fit(self, rows: LabelledData, weights: np.ndarray | None, unlabelled: Inputs) -> Teacher:
        labels, texts = self.frozen.labels, texts_of(self.validation.inputs)
        teachers: list[Teacher] = [self.frozen.fit(rows, weights, unlabelled), self._fine_tuned(rows)]
        figures = [
            main_figure(labels.problem_type, each.decide(texts), labels.encode(self.validation)) for each in teachers
        ]
        best = teachers[int(np.argmax([higher_is_better(*figure) for figure in figures]))]
        (metric, frozen), (_, tuned) = figures
        logger.info("Validation %s: %.3f frozen, %.3f fine-tuned. The teacher is %s.", metric, frozen, tuned, best.name)
        return best

    def _fine_tuned(self, rows: LabelledData) -> ClassifierTeacher:
        labels, device = self.frozen.labels, self.frozen.vectors.device
        set_seed(self.seed)  # for the new head, which is then part of the fingerprint
        classifier = PretrainedClassifier(self.source, device, **label_fields(labels))
        entry = cache_entry(f"fine-tuned {classifier.fingerprint} {rows.fingerprint()}")
        if not (entry / CONFIG_NAME).exists():
            logger.info("%s is fine-tuned on the %s training rows first.", self.source, f"{len(rows):,}")
            _fine_tune(classifier, rows, self.seed, entry)
        tuned = PretrainedClassifier(str(entry), device)
        tuned.name = f"{classifier.name}, fine-tuned"
        return ClassifierTeacher(tuned, labels)


def _fine_tune(classifier: PretrainedClassifier, rows: LabelledData, seed: int, folder: Path) -> None:
    model, tokenizer, labels = classifier.model, classifier.tokenizer, classifier.labels
    columns = encoded(texts_of(rows.inputs), tokenizer, model.config) | {"labels": labels.encode(rows)}
    steps = np.clip(_STEPS_PER_LABEL * len(labels.names), *_STEP_RANGE)
    batch_size = 16 if len(rows) < 4000 else 32

    def save(draft: Path) -> None:
        model.save_pretrained(draft)
        tokenizer.save_pretrained(draft)

    with tempfile.TemporaryDirectory() as scratch:
        arguments = TrainingArguments(
            scratch,
            use_cpu=classifier.device == "cpu",
            bf16=classifier.device == "cpu" and is_fast(torch.bfloat16),
            seed=seed,
            learning_rate=1e-4 if model.num_parameters() < 50e6 else 3e-5,
            warmup_steps=0.1,
            weight_decay=0.01,
            num_train_epochs=min(max(3, math.ceil(steps * batch_size / len(rows))), 10),
            per_device_train_batch_size=batch_size,
            train_sampling_strategy="group_by_length",
            save_strategy="no",
            ddp_find_unused_parameters=True,
            disable_tqdm=False,
            report_to="none",
        )
        trainer = Trainer(
            model, arguments, train_dataset=datasets.Dataset.from_dict(columns), processing_class=tokenizer
        )
        Progress.replace_stock(trainer, "Fine-tuning the teacher")
        trainer.train()
        if trainer.is_local_process_zero():
            replace_model(folder, save)
        trainer.accelerator.wait_for_everyone()
