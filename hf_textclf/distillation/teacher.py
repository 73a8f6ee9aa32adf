"""What every kind of teacher can do, and its scores beside its student's."""

import time
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

from hf_textclf.data.inputs import Inputs, texts_of
from hf_textclf.data.labelled import LabelledData
from hf_textclf.data.labels import LabelSpace
from hf_textclf.distillation.augmentation import Text
from hf_textclf.evaluation.metrics import main_figure, rows_right
from hf_textclf.prediction.predictor import Predictor

_TEXTS_TO_TIME = 2000


class TeacherLabelled(LabelledData):
    """Rows whose labels are the teacher's own, so accuracy on them is agreement with it."""


class Teacher(Protocol):
    """A model that is ready to label texts."""

    name: str
    bytes: int

    def soft_targets(self, rows: LabelledData, texts: Inputs) -> np.ndarray:
        """The student's targets for the labelled rows, followed by those for the other texts."""

    def decide(self, texts: list[Text]) -> np.ndarray:
        """Its own predictions, in the form of `Predictions.decisions`."""

    def run(self, texts: list[Text]) -> object:
        """One pass over the texts without any cache, for timing."""


class TeacherSource(Protocol):
    """A pretrained model, which may have to learn the labels before it can teach them."""

    def fit(self, rows: LabelledData, weights: np.ndarray | None, unlabelled: Inputs) -> Teacher: ...


def hard_targets(rows: LabelledData, labels: LabelSpace) -> np.ndarray:
    """The rows' true targets in the shape of soft ones, so one-hot for single-label data."""
    targets = labels.encode(rows)
    if labels.problem_type != "single":
        return targets
    return (targets[:, None] == np.arange(len(labels.names))).astype(np.float32)


def compare_with_student(
    teacher: Teacher, student: Predictor, student_bytes: int, rows: LabelledData
) -> dict[str, Any]:
    """Each one's speed, size and main score on the rows, and how often the two agree."""
    texts, labels = texts_of(rows.inputs), student.labels
    facts: dict[str, Any] = {
        "student": _cost(student.score, student_bytes, texts),
        "teacher": _cost(teacher.run, teacher.bytes, texts),
    }
    decisions = {"student": student.score(texts).decisions, "teacher": teacher.decide(texts)}
    if not isinstance(rows, TeacherLabelled):
        for who, decided in decisions.items():
            facts[who].update([main_figure(labels.problem_type, decided, labels.encode(rows))])
    if labels.problem_type != "regression":
        facts["agreement"] = float(rows_right(decisions["student"], decisions["teacher"]).mean())
    return facts


def _cost(run: Callable[[list[Text]], object], size: int, texts: list[Text]) -> dict[str, float]:
    sample, started = texts[:_TEXTS_TO_TIME], time.perf_counter()
    run(sample)
    speed = len(sample) / (time.perf_counter() - started)
    return {"texts_per_second": round(speed, 1), "megabytes": round(size / 1e6, 1)}
