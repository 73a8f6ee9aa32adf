"""What a student trains on: the texts, and a teacher's soft scores mixed with the true labels."""

import logging
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import torch

from hf_textclf.data.column_names import name_key
from hf_textclf.data.labelled import LabelledData, from_lists
from hf_textclf.data.labels import LabelSpace
from hf_textclf.data.loading import Splits
from hf_textclf.distillation.augmenting import augmented
from hf_textclf.distillation.fine_tuning import fine_tuned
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
_TEXTS_TO_TIME = 2000


class TeacherLabelled(LabelledData):
    """Rows whose labels are the teacher's own, so accuracy on them is agreement with it."""


def labelled_by_teacher(source: Any, settings: Settings) -> LabelledData:
    assert settings.teacher
    if not is_classifier(settings.teacher):
        raise UserError(f"The data has no labels to fine-tune {settings.teacher} on. Give a classifier as --teacher.")
    teacher, texts = Teacher(settings.teacher), _texts(source, settings)
    logger.info("The data has no labels, so the student copies the teacher.")
    kind, names = teacher.labels.problem_type, teacher.label_names(settings.teacher_labels)
    labels: Any = _predictions(teacher.scores(texts), teacher.labels, teacher.thresholds).decisions
    if kind != "regression":
        labels = [np.array(names, dtype=object)[row] for row in labels]
    data = from_lists(texts, labels, kind)
    return TeacherLabelled(data.table, kind, "the teacher's labels", data.reading, names)


class Lesson:
    def __init__(self, splits: Splits, settings: Settings) -> None:
        assert settings.teacher
        self.splits = splits
        self.renames = settings.teacher_labels
        held_out = {name_key(text) for data in splits[1:] if data for text in data.texts.to_pylist()}
        own = splits.train.texts.to_pylist()
        self.labelled = splits.train.select(row for row, text in enumerate(own) if name_key(text) not in held_out)
        if not len(self.labelled):
            raise UserError("Every training text is also a validation or test text. Give separate rows.")
        if is_classifier(settings.teacher):
            self.teacher = Teacher(settings.teacher)
        else:
            self.teacher = fine_tuned(settings.teacher, self.labelled, settings.seed)
        self.teacher.columns_for(LabelSpace.of(splits.train), self.renames)

        own, repeated = self.labelled.texts.to_pylist(), len(own) - len(self.labelled)
        unlabelled = [] if settings.unlabelled is None else _texts(settings.unlabelled, settings)
        repeated += sum(name_key(text) in held_out for text in unlabelled)
        copies = settings.augment
        if copies is None:
            copies = min(max(_AUGMENTED_BYTES // self.labelled.texts.nbytes, 1), _MOST_COPIES)
        extra = dict.fromkeys([*unlabelled, *augmented(own, copies, settings.seed)]).keys() - set(own)
        self.texts = own + sorted(text for text in extra if name_key(text) not in held_out)
        logger.info(
            "The teacher labels %s training rows and %s unlabelled or augmented texts. "
            "Left out %s that repeat a validation or test text.",
            *(f"{count:,}" for count in (len(own), len(self.texts) - len(own), repeated)),
        )

    @property
    def column(self) -> pa.ChunkedArray:
        return pa.chunked_array([pa.array(self.texts, pa.large_string())])

    def targets(self, labels: LabelSpace) -> np.ndarray:
        logits = torch.from_numpy(self._scores(self.texts, labels))
        truth = labels.encode(self.labelled)
        if labels.problem_type == "single":
            soft, truth = (logits / TEMPERATURE).softmax(1).numpy(), truth[:, None] == np.arange(len(labels.names))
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
        texts, labels = data.texts.to_pylist(), student.labels
        student.warm_up()
        runs: dict[str, tuple[Any, Callable[[list[str]], object]]] = {
            "student": (student.model, student.score),
            "teacher": (self.teacher.model, self.teacher.run),
        }
        for who, (model, run) in runs.items():
            started = time.perf_counter()
            run(texts[:_TEXTS_TO_TIME])
            facts[who] = {
                "texts_per_second": round(len(texts[:_TEXTS_TO_TIME]) / (time.perf_counter() - started), 1),
                "megabytes": round(sum(weights.nbytes for weights in model.state_dict().values()) / 1e6, 1),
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

    def _scores(self, texts: list[str], labels: LabelSpace) -> np.ndarray:
        return self.teacher.scores(texts)[:, self.teacher.columns_for(labels, self.renames)]


def _texts(source: Any, settings: Settings) -> list[str]:
    return load_unlabelled(source, settings).to_pylist()


def _predictions(logits: np.ndarray, labels: LabelSpace, thresholds: list[float]) -> Predictions:
    config = TextClfConfig(**label_fields(labels), label_thresholds=thresholds)
    return Predictions(logits, np.ones(len(logits), bool), config)
