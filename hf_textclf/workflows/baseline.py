"""TF-IDF of words and word pairs under a linear model: what a network has to beat."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.dummy import DummyClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import Ridge
from sklearn.svm import LinearSVC

from hf_textclf.data.labelled import LabelledData
from hf_textclf.data.labels import LabelSpace

# A word, a punctuation mark, or one character of a script that is written without spaces.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_TOKEN = rf"[{_UNSPACED}]|[^\W{_UNSPACED}]+|[^\w\s]"


class Baseline:
    def __init__(self, data: LabelledData, labels: LabelSpace) -> None:
        self.problem_type, self.classes = labels.problem_type, len(labels.names)
        self.vectorizer = TfidfVectorizer(token_pattern=_TOKEN, ngram_range=(1, 2), sublinear_tf=True, dtype=np.float32)
        features, targets = self._features(data, self.vectorizer.fit_transform), labels.encode(data)
        columns = targets.T if self.problem_type == "multi" else [targets]
        self.models = [self._fitted(features, column, data.weights) for column in columns]

    def predict(self, data: LabelledData) -> np.ndarray:
        features = self._features(data, self.vectorizer.transform)
        columns = [model.predict(features) for model in self.models]
        return np.column_stack(columns).astype(bool) if self.problem_type == "multi" else columns[0]

    def margins(self, data: LabelledData) -> np.ndarray:
        """[rows, classes], for single-label data. A class without training rows gets -1, the SVM's plain no."""
        margins, (model,) = np.full((len(data), self.classes), -1.0), self.models
        if isinstance(model, LinearSVC):
            found = model.decision_function(self._features(data, self.vectorizer.transform))
            margins[:, model.classes_] = found if found.ndim == 2 else np.column_stack([-found, found])
        return margins

    def _fitted(self, features: Any, targets: np.ndarray, weights: np.ndarray | None) -> Any:
        if self.problem_type == "regression":
            return Ridge().fit(features, targets, weights)
        if not np.ptp(targets):  # a fold may lack a rare label
            return DummyClassifier().fit(features, targets)
        balance = "balanced" if self.problem_type == "multi" else None
        return LinearSVC(class_weight=balance, random_state=0).fit(features, targets, weights)

    @staticmethod
    def _features(data: LabelledData, vectorize: Any) -> Any:
        """A pair becomes [u, v, |u − v|, u ⊙ v], as in the networks."""
        if not data.has_pairs:
            return vectorize(data.texts.to_pylist())
        both = vectorize([text for column in data.inputs.columns for text in column.to_pylist()])
        u, v = both[: len(data)], both[len(data) :]
        return sparse.hstack([u, v, abs(u - v), u.multiply(v)], format="csr")
