"""A frozen encoder as the teacher: a kernel ridge regression learns the labels from its sentence vectors."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import softmax

from hf_textclf.data.inputs import Inputs, take_inputs, texts_in_parts, texts_of
from hf_textclf.data.labelled import LabelledData
from hf_textclf.data.labels import LabelSpace
from hf_textclf.distillation.augmentation import Text
from hf_textclf.distillation.descriptions import is_code, name_in_words
from hf_textclf.distillation.neighbours import smoothed
from hf_textclf.distillation.sentence_vectors import SentenceVectors, unit_features, unit_rows
from hf_textclf.distillation.teacher import hard_targets
from hf_textclf.embeddings.sources import MOST_LABELS_FOR_A_GENERAL_ENCODER

MOST_TEXTS = 20_000  # of the labelled rows, and of the unlabelled texts
# An RBF kernel, since a linear head cannot keep many similar classes apart. It is exact up to this many rows.
_KERNEL_WIDTH, _MOST_LANDMARKS, _PENALTY = 0.75, 1500, 0.2
_SHARPNESS = 2.5  # the standard deviation of the soft targets' logits
_DESCRIPTION_WEIGHT = 0.7
_LAST_LAYER_WEIGHT = 3  # among many classes, since that layer was trained to tell similar sentences apart
# Unlabelled texts take this share of their targets from their neighbours, and half of it at this many rows a class.
_NEIGHBOUR_SHARE, _ROWS_THAT_HALVE_IT = 0.9, 64


@dataclass(frozen=True)
class FrozenEncoder:
    vectors: SentenceVectors
    labels: LabelSpace
    descriptions: Mapping[str, str]  # of the labels that have one
    label_balance: float  # a class's rows are weighted by its size to the power of minus this
    prior_rows: int  # added to each class's size

    def fit(self, rows: LabelledData, weights: np.ndarray | None, unlabelled: Inputs) -> "FrozenTeacher":
        return FrozenTeacher(self, rows, np.ones(len(rows)) if weights is None else weights, unlabelled)


class FrozenTeacher:
    """A label's score is the text's similarity to its description or name, plus a correction learnt from the rows."""

    def __init__(self, source: FrozenEncoder, rows: LabelledData, weights: np.ndarray, unlabelled: Inputs) -> None:
        from sklearn.kernel_approximation import Nystroem  # slow to import, and only few rows need it
        from sklearn.linear_model import Ridge

        self.vectors, self.labels, self.pairs = source.vectors, source.labels, rows.has_pairs
        encoder, sample = source.vectors.encoder, evenly_spread(len(rows))
        self.name, self.bytes = f"{encoder.name}, frozen", 4 * encoder.model.num_parameters()

        rows, weights = rows.select(sample), weights[sample]
        self.labelled, self.truth = texts_of(rows.inputs), hard_targets(rows, self.labels)
        self.unlabelled = texts_of(take_inputs(unlabelled, evenly_spread(len(unlabelled))))
        vectors = self._vectors(self.labelled + self.unlabelled)
        self.centre = vectors.mean(0)
        truth = self.truth.reshape(len(rows), -1)
        if self.labels.problem_type == "single":
            weights = weights * truth.dot((truth.sum(0) + source.prior_rows) ** -source.label_balance)
        features = self._features(vectors[: len(rows)] - self.centre)
        self.directions = self._directions(source.descriptions, truth.sum(0))
        self.kernel = Nystroem(gamma=_KERNEL_WIDTH, n_components=min(len(rows), _MOST_LANDMARKS), random_state=0)
        self.ridge = Ridge(_PENALTY).fit(
            self.kernel.fit_transform(features), truth - features @ self.directions.T, weights / weights.mean()
        )

    def soft_targets(self, rows: LabelledData, texts: Inputs) -> np.ndarray:
        """The labelled rows keep their true labels."""
        truth = hard_targets(rows, self.labels)
        if not len(texts):
            return truth
        scores = self._scores(texts)
        if self.labels.problem_type == "single":
            scores = self._probabilities(scores, texts)
        elif self.labels.problem_type == "multi":
            scores = scores.clip(0, 1)
        return np.concatenate([truth, scores], dtype=np.float32)

    def decide(self, texts: list[Text]) -> np.ndarray:
        scores, kind = self._scores(texts), self.labels.problem_type
        return scores.argmax(1) if kind == "single" else scores >= 0.5 if kind == "multi" else scores

    def run(self, texts: list[Any]) -> object:
        return self.vectors.compute([side for pair in texts for side in pair] if self.pairs else texts)

    def _scores(self, texts: Inputs | list[Text]) -> np.ndarray:
        parts = texts_in_parts(texts)
        scores = np.concatenate([self._head(self._features(self._vectors(part) - self.centre)) for part in parts])
        return scores[:, 0] if self.labels.problem_type == "regression" else scores

    def _features(self, centred: np.ndarray) -> np.ndarray:
        features = unit_features(centred)
        if self.labels.problem_type == "single" and len(self.labels.names) > MOST_LABELS_FOR_A_GENERAL_ENCODER:
            features[:, -centred.shape[2] :] *= _LAST_LAYER_WEIGHT
        return unit_rows(features)

    def _head(self, features: np.ndarray) -> np.ndarray:
        correction = self.ridge.predict(self.kernel.transform(features)).reshape(len(features), -1)
        return features @ self.directions.T + correction

    def _probabilities(self, scores: np.ndarray, texts: Inputs) -> np.ndarray:
        unlabelled = set(self.unlabelled)
        is_copy = np.array([text not in unlabelled for part in texts_in_parts(texts) for text in part])
        if is_copy.any():  # scrambled words lean to some class, which says nothing of real texts
            usual = np.concatenate([self.truth, scores[~is_copy]]).mean(0)
            scores[is_copy] += usual - scores[is_copy].mean(0)
        probabilities = softmax(_SHARPNESS / (math.sqrt(scores.var(0).mean()) or 1) * scores, axis=1)
        if len(real := np.flatnonzero(~is_copy)) and not self.pairs:
            probabilities[real] = self._propagated(probabilities[real], texts_of(take_inputs(texts, real)))
        return probabilities

    def _propagated(self, probabilities: np.ndarray, texts: list[Text]) -> np.ndarray:
        """Let similar texts correct each other's labels, and sharpen the mixture again."""
        rows, labels = self.truth.shape
        share = _NEIGHBOUR_SHARE * _ROWS_THAT_HALVE_IT / (_ROWS_THAT_HALVE_IT + rows / labels)
        vectors = self._vectors(self.labelled + texts)[:, -1] - self.centre[-1]
        mixed = smoothed(np.concatenate([self.truth, probabilities]), vectors, share, labels)[rows:]
        sharpened = mixed ** (1 + share)
        return sharpened / sharpened.sum(1, keepdims=True)

    def _vectors(self, texts: list[Any]) -> np.ndarray:
        if not self.pairs:
            return self.vectors.of(texts)
        first, second = (self.vectors.of(list(side)) for side in zip(*texts, strict=True))
        return np.concatenate([abs(first - second), first * second], axis=1)

    def _directions(self, descriptions: Mapping[str, str], counts: np.ndarray) -> np.ndarray:
        """[labels, features]: where each label's description, or else its name, lies among the others."""
        names = self.labels.names
        if self.pairs or any(is_code(name) for name in names if name not in descriptions):
            return np.zeros((len(names), self.centre.size), np.float32)
        vectors = self.vectors.of([descriptions.get(name) or name_in_words(name) for name in names])
        # A mistyped label is rare and named much like the right one, and must not get its texts.
        trust = np.where([name in descriptions for name in names], 1, counts / (counts.mean() or 1)).clip(0, 1)
        return self._features(vectors - vectors.mean(0)) * (_DESCRIPTION_WEIGHT * trust[:, None]).astype(np.float32)


def evenly_spread(count: int) -> np.ndarray:
    """The positions of at most MOST_TEXTS of `count` texts."""
    return np.linspace(0, count - 1, min(count, MOST_TEXTS)).round().astype(int)
