"""The lesson of --teacher: its soft scores for every text, mixed with the true labels where there are any."""

import logging
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from hf_textclf.data.labelled import LabelledData, from_lists
from hf_textclf.data.labels import LabelSpace
from hf_textclf.data.loading import Splits
from hf_textclf.distillation.augmenting import Alterations, Text, words_of
from hf_textclf.distillation.fine_tuning import fine_tuned
from hf_textclf.distillation.lesson import Lesson, device_for, texts_of
from hf_textclf.distillation.teacher import Teacher, is_classifier
from hf_textclf.errors import UserError
from hf_textclf.evaluation.metrics import main_figures
from hf_textclf.models.configuration import TextClfConfig
from hf_textclf.prediction.predictions import Predictions, label_fields
from hf_textclf.prediction.predictor import Predictor
from hf_textclf.training.building import load_unlabelled
from hf_textclf.training.settings import Settings

logger = logging.getLogger(__name__)

TEMPERATURE = 2.0
TRUE_LABEL_SHARE = 0.3
_AUGMENTED_BYTES = 3_000_000
_MOST_COPIES = 20
_MASK_RATE, _REPLACE_RATE = 0.1, 0.15
_TEXTS_TO_DRAW_WORDS_FROM = 20_000
_TEXTS_TO_TIME = 2000


class TeacherLabelled(LabelledData):
    """Rows whose labels are the teacher's own, so accuracy on them is agreement with it."""


def labelled_by_teacher(source: Any, settings: Settings) -> LabelledData:
    assert settings.teacher
    if not is_classifier(settings.teacher):
        raise UserError(f"The data has no labels to fine-tune {settings.teacher} on. Give a classifier as --teacher.")
    teacher, texts = Teacher(settings.teacher, device_for(settings)), texts_of(load_unlabelled(source, settings))
    logger.info("The data has no labels, so the student copies the teacher.")
    kind, names = teacher.labels.problem_type, teacher.label_names(settings.teacher_labels)
    labels: Any = _predictions(teacher.scores(texts), teacher.labels, teacher.thresholds).decisions
    if kind != "regression":
        labels = [np.array(names, dtype=object)[row] for row in labels]
    data = from_lists(texts, labels, kind)
    return TeacherLabelled(data.table, kind, "the teacher's labels", data.reading, names)


class TaughtLesson(Lesson):
    def __init__(self, splits: Splits, settings: Settings, unlabelled: Any) -> None:
        super().__init__(splits, settings, unlabelled)
        assert settings.teacher
        self.renames = settings.teacher_labels
        if is_classifier(settings.teacher):
            self.teacher = Teacher(settings.teacher, self.device)
        else:
            self.teacher = fine_tuned(settings.teacher, self.labelled, settings)
        self.teacher.columns_for(LabelSpace.of(splits.train), self.renames)
        count = settings.augment
        if count is None:  # real texts teach more than copies do
            room = _AUGMENTED_BYTES - (0 if unlabelled is None else unlabelled.nbytes)
            count = min(max(room // self.labelled.inputs.nbytes, room > 0), _MOST_COPIES)
        sample = self.own[:: len(self.own) // _TEXTS_TO_DRAW_WORDS_FROM + 1]
        words = [word.rstrip() for text in sample for word in words_of(text)[:100]]
        self.add_copies(self.own, Alterations(words, _REPLACE_RATE, _MASK_RATE), count)
        logger.info(
            "The teacher labels %s training rows and %s unlabelled or altered texts.",
            *(f"{len(texts):,}" for texts in (self.own, self.others)),
        )

    def targets(self, labels: LabelSpace) -> np.ndarray:
        logits = torch.from_numpy(self._scores(self.own + self.others, labels))
        truth = self.truth(labels)
        if labels.problem_type == "single":
            soft = (logits / TEMPERATURE).softmax(1).numpy()
        elif labels.problem_type == "multi":
            soft = (logits.sigmoid() if self.teacher.labels.problem_type == "multi" else logits.softmax(1)).numpy()
        else:
            soft = logits[:, 0].numpy()
        if not isinstance(self.labelled, TeacherLabelled):
            soft[: len(truth)] += TRUE_LABEL_SHARE * (truth - soft[: len(truth)])
        return soft

    def compare(self, student: Predictor) -> dict[str, Any]:
        """Student and teacher side by side, on the test rows if there are any, or else the validation rows."""
        facts: dict[str, Any] = {"name": self.teacher.name}
        split, data = ("test", self.splits.test) if self.splits.test else ("validation", self.splits.validation)
        if data is None:
            return facts
        texts, labels = texts_of(data.inputs), student.labels
        student.warm_up()
        student_bytes = sum(weights.nbytes for weights in student.readonly_model.state_dict().values())
        runs: dict[str, tuple[int, Callable[[list[Text]], object]]] = {
            "student": (student_bytes, student.score),
            "teacher": (self.teacher.bytes, self.teacher.run),
        }
        for who, (size, run) in runs.items():
            started = time.perf_counter()
            run(texts[:_TEXTS_TO_TIME])
            facts[who] = {
                "texts_per_second": round(len(texts[:_TEXTS_TO_TIME]) / (time.perf_counter() - started), 1),
                "megabytes": round(size / 1e6, 1),
            }
        ours = student.score(texts)
        thresholds = np.take(self.teacher.thresholds, self.teacher.columns_for(labels, self.renames)).tolist()
        theirs = _predictions(self._scores(texts, labels), labels, thresholds)
        if not isinstance(data, TeacherLabelled):
            for who, predictions in (("student", ours), ("teacher", theirs)):
                name, value = next(
                    iter(main_figures(labels.problem_type, predictions.decisions, labels.encode(data)).items())
                )
                facts[who][name] = value
        if labels.problem_type != "regression":
            facts["agreement"] = float((ours.decisions == theirs.decisions).reshape(len(texts), -1).all(1).mean())
        return facts | {"split": split}

    def _scores(self, texts: list[Text], labels: LabelSpace) -> np.ndarray:
        return self.teacher.scores(texts)[:, self.teacher.columns_for(labels, self.renames)]


def _predictions(logits: np.ndarray, labels: LabelSpace, thresholds: list[float]) -> Predictions:
    config = TextClfConfig(**label_fields(labels), label_thresholds=thresholds)
    return Predictions(logits, np.ones(len(logits), bool), config)
