"""A classifier as the teacher: the student learns its softened probabilities (Hinton et al. 2015)."""

from typing import Self

import numpy as np
import torch

from hf_textclf.data.inputs import Inputs, concatenated, texts_of
from hf_textclf.data.labelled import LabelledData, from_lists
from hf_textclf.data.labels import LabelSpace
from hf_textclf.distillation.augmentation import Text
from hf_textclf.distillation.classifier import PretrainedClassifier
from hf_textclf.distillation.teacher import TeacherLabelled, hard_targets
from hf_textclf.models.configuration import TextClfConfig
from hf_textclf.prediction.predictions import Predictions, as_labels, label_fields

TEMPERATURE = 2.0
TRUE_LABEL_SHARE = 0.3


class ClassifierTeacher:
    """Gives a classifier's outputs in the order of the student's labels. `renames` is the value of --teacher-labels."""

    def __init__(self, classifier: PretrainedClassifier, labels: LabelSpace, renames: str | None = None) -> None:
        self.classifier, self.labels = classifier, labels
        self.name, self.bytes = classifier.name, classifier.bytes
        self.columns = classifier.columns_for(labels, renames)

    def fit(self, rows: LabelledData, weights: np.ndarray | None, unlabelled: Inputs) -> Self:
        return self  # it knows the labels already

    def soft_targets(self, rows: LabelledData, texts: Inputs) -> np.ndarray:
        logits = torch.from_numpy(self._logits(concatenated([rows.inputs, texts])))
        if self.labels.problem_type == "single":
            soft = (logits / TEMPERATURE).softmax(1).numpy()
        elif self.labels.problem_type == "multi":
            soft = (logits.sigmoid() if self.classifier.labels.problem_type == "multi" else logits.softmax(1)).numpy()
        else:
            soft = logits[:, 0].numpy()
        if not isinstance(rows, TeacherLabelled):
            soft[: len(rows)] += TRUE_LABEL_SHARE * (hard_targets(rows, self.labels) - soft[: len(rows)])
        return soft

    def decide(self, texts: Inputs | list[Text]) -> np.ndarray:
        thresholds = np.take(self.classifier.thresholds, self.columns).tolist()
        config = TextClfConfig(**label_fields(self.labels), label_thresholds=thresholds)
        return Predictions(self._logits(texts), np.ones(len(texts), bool), config).decisions

    def run(self, texts: list[Text]) -> np.ndarray:
        return self.classifier.run(texts)

    def _logits(self, texts: Inputs | list[Text]) -> np.ndarray:
        return self.classifier.logits(texts)[:, self.columns]


def labelled_by(classifier: PretrainedClassifier, texts: Inputs, renames: str | None) -> LabelledData:
    """Texts that came without labels, each with the classifier's prediction as its label."""
    kind, names = classifier.labels.problem_type, classifier.label_names(renames)
    decisions = ClassifierTeacher(classifier, classifier.labels).decide(texts)
    labels = decisions if kind == "regression" else as_labels(decisions, np.array(names, dtype=object))
    data = from_lists(texts_of(texts), labels, kind)
    return TeacherLabelled(data.table, kind, "the teacher's labels", data.reading, names)
