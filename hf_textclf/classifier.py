"""The Python door: a scikit-learn estimator over the one training function and prediction path."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags
from transformers import PreTrainedTokenizerFast

from hf_textclf.data.labelled import LabelledData, class_names, from_lists
from hf_textclf.data.labels import label_name
from hf_textclf.errors import UserError
from hf_textclf.explaining.explanation import Explanation, explain
from hf_textclf.models import family_of
from hf_textclf.models.classification import TextClfForSequenceClassification
from hf_textclf.prediction.predictor import Predictor
from hf_textclf.publishing.hub import push_model
from hf_textclf.publishing.saving import check_replaceable, save_model
from hf_textclf.storage.summary import Summary
from hf_textclf.training.settings import Settings

_NAMED = ("model", "embeddings", "embedding_mode", "problem_type", "epochs", "batch_size", "seed")


class TextClassifier(ClassifierMixin, BaseEstimator):
    """Takes every setting of `hf-textclf train`, with underscores; `--from` is `start_from`."""

    def __init__(
        self,
        model: str | None = None,
        *,
        embeddings: str = "auto",
        embedding_mode: str | None = None,
        problem_type: str | None = None,
        epochs: int | None = None,
        batch_size: int | None = None,
        seed: int = 0,
        **settings: Any,
    ) -> None:
        self.model = model
        self.embeddings = embeddings
        self.embedding_mode = embedding_mode
        self.problem_type = problem_type
        self.epochs = epochs
        self.batch_size = batch_size
        self.seed = seed
        self._settings = settings

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return super().get_params(deep) | self._settings

    def set_params(self, **params: Any) -> Self:
        others = {key: value for key, value in params.items() if key not in _NAMED}
        Settings.of(others)  # refuses a misspelt key
        self._settings = self._settings | others
        return super().set_params(**{key: params[key] for key in params.keys() - others.keys()})

    def fit(self, texts: Any, labels: Any = None, validation: Any = None) -> Self:
        """Without `labels`, `texts` is a file, folder, Hub id, Dataset or DataFrame that holds both.

        `validation` is such a source or a pair (texts, labels). Without it, some rows are held out.
        """
        from hf_textclf.workflows.inputs import load_data
        from hf_textclf.workflows.train import train

        settings = Settings.of(self.get_params())
        if labels is None:
            if isinstance(texts, list | tuple) and not settings.teacher:
                raise UserError("The labels are missing. Call fit(texts, labels).")
            data, label_type = texts, None
        else:
            data, label_type = _typed(from_lists(texts, labels, settings.reading.problem_type), labels)
        if isinstance(validation, tuple):
            kind = settings.reading.problem_type if labels is None else data.problem_type
            validation = from_lists(validation[0], validation[1], kind)
        splits = load_data(data, settings, validation)
        if labels is None and (column := _label_column(texts, splits.train)) is not None:
            label_type = _typed(splits.train, column)[1]
        trained = train(splits, settings)
        if label_type:
            trained.predictor.model.config.label_type = label_type
        return self._adopt(trained.predictor, trained.summary)

    def predict(self, texts: Any) -> Any:
        """An array of labels or values. For multi-label, a list for each text, or a 0/1 matrix if `fit` had one."""
        predictor = self._fitted()
        parts = [predictions.decisions for predictions in predictor.stream(texts)]
        decisions = np.concatenate(parts) if parts else predictor.score([]).decisions
        if decisions.ndim == 1:
            return self.classes_[decisions] if decisions.dtype.kind == "i" else decisions
        if predictor.model.config.label_type == "matrix":
            return decisions.astype(int)
        names, ends = self.classes_[decisions.nonzero()[1]].tolist(), decisions.sum(1).cumsum().tolist()
        return [names[start:end] for start, end in zip([0, *ends], ends, strict=False)]

    def predict_proba(self, texts: Any) -> np.ndarray:
        """[texts, labels], with columns in the order of `classes_`."""
        return self._fitted().score(texts).probabilities

    def explain(self, text: str, label: Any = None) -> Explanation:
        """Each word's contribution to `label`, by default the best-scoring one. A notebook shows it in colour."""
        return explain(self._fitted(), text, label)

    def score(self, texts: Any, labels: Any, sample_weight: Any = None) -> float:
        """Accuracy (for multi-label, of the whole set of labels), or R² for regression."""
        from sklearn.metrics import accuracy_score, r2_score

        kind = self._fitted().labels.problem_type
        predicted = self.predict(texts)
        if kind == "regression":
            return float(r2_score(labels, predicted, sample_weight=sample_weight))
        if names := class_names(labels):
            labels = [np.array(names)[row].tolist() for row in labels]
        if kind == "single":
            labels, predicted = (list(map(label_name, each)) for each in (labels, predicted))
        elif isinstance(predicted, list):
            labels, predicted = (
                [repr(sorted(set(map(label_name, row)))) for row in each] for each in (labels, predicted)
            )
        return float(accuracy_score(labels, predicted, sample_weight=sample_weight))

    def save_pretrained(self, folder: str | os.PathLike[str]) -> None:
        path = Path(folder).expanduser()
        check_replaceable(path)
        save_model(self._fitted(), self.summary_, path)

    def push_to_hub(self, repo_id: str, *, public: bool = False, token: str | None = None) -> str:
        """Upload the model and its card, to a private repository unless `public`. Returns its address."""
        return push_model(self._fitted(), self.summary_, repo_id, public, token)

    @classmethod
    def from_pretrained(cls, source: str | os.PathLike[str], device: str = "cpu", exact: bool = False) -> Self:
        """From a folder or a Hub id. It never runs the repository's code, and reads safetensors only.

        With `exact`, even large calls stay in float32.
        """
        predictor = Predictor.from_pretrained(source, exact=exact)
        predictor.model.to(device)  # type: ignore[arg-type]
        return cls(family_of(predictor.model))._adopt(predictor, predictor.summary)

    @property
    def model_(self) -> TextClfForSequenceClassification:
        return self._fitted().model

    @property
    def tokenizer_(self) -> PreTrainedTokenizerFast:
        return self._fitted().tokenizer

    def _adopt(self, predictor: Predictor, summary: Summary | None) -> Self:
        predictor.warm_up()
        self.predictor_ = predictor
        self.summary_ = summary
        self.classes_ = _classes(predictor.labels.names, predictor.model.config.label_type)
        return self

    def _fitted(self) -> Predictor:
        if not hasattr(self, "predictor_"):
            raise NotFittedError("This TextClassifier has no model yet. Call fit, or TextClassifier.from_pretrained.")
        return self.predictor_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.one_d_array = True
        tags.input_tags.two_d_array = False
        tags.classifier_tags.multi_label = True
        return tags


def _label_column(source: Any, data: LabelledData) -> Any:
    """Of a DataFrame or a Dataset."""
    name, *others = data.reading.label_columns
    names = getattr(source, "column_names", getattr(source, "columns", ()))
    return source[name] if name in names and not others else None


def _typed(data: LabelledData, labels: Any) -> tuple[LabelledData, Any]:
    """The data with its labels in scikit-learn's order, and the type that `predict` should give back."""
    if data.problem_type == "regression":
        return data, "str"
    if data.declared_names:
        return data, "matrix" if data.problem_type == "multi" and not class_names(labels) else "str"
    given = np.ravel(np.asarray(labels, dtype=object)) if data.problem_type == "single" else labels
    values = [each for row in given for each in (row if isinstance(row, list | tuple | set | np.ndarray) else [row])]
    present = [value for value in values if value is not None and value == value]
    for name, types in (("bool", bool | np.bool_), ("int", int | float | np.number)):
        if all(isinstance(value, types) for value in present) and not any("." in each for each in data.label_names):
            return data, name
    return replace(data, declared_names=tuple(sorted(data.label_names))), "str"


def _classes(names: tuple[str, ...], label_type: str) -> np.ndarray:
    if label_type == "bool" and all(name.lower() in ("true", "false") for name in names):
        return np.array([name.lower() == "true" for name in names])
    if label_type != "str" and all(name.removeprefix("-").isdecimal() for name in names):
        return np.array([int(name) for name in names])
    return np.array(names, dtype=object)
