"""A scikit-learn estimator over the one training function and prediction path."""

import os
from pathlib import Path
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.metrics import r2_score
from sklearn.utils import RegressorTags, Tags, check_consistent_length
from sklearn.utils.metaestimators import available_if
from transformers import PreTrainedTokenizerFast

from hf_textclf.data.in_memory import class_names
from hf_textclf.data.labelled import LabelledData, from_lists
from hf_textclf.errors import UserError
from hf_textclf.explaining.explanation import Explanation, explain
from hf_textclf.label_types import classes, label_rows, typed
from hf_textclf.models.classification import TextClfForSequenceClassification
from hf_textclf.prediction.predictions import as_labels
from hf_textclf.prediction.predictor import Predictor
from hf_textclf.publishing.hub import push_model
from hf_textclf.publishing.saving import save_model
from hf_textclf.storage.ownership import check_replaceable
from hf_textclf.text.values import cell_text
from hf_textclf.training.settings import Settings

_NAMED = ("model", "embeddings", "embedding_mode", "problem_type", "epochs", "batch_size", "seed")


class TextClassifier(ClassifierMixin, BaseEstimator):
    """A scikit-learn estimator that trains and runs a small text classifier.

    Args:
        model: The family: "cnn" (the default), "lstm", "rcnn" or "attention"; or "cascade".
        embeddings: "auto", "random", "word2vec", a vector file, or an encoder's Hub id or folder.
        embedding_mode: "finetune" (the default), "static" or "multichannel".
        problem_type: "single", "multi" or "regression". By default it follows from the labels.
        epochs: Run exactly this many epochs. By default they follow from the data.
        batch_size: The texts in a step. By default it follows from the data.
        seed: The same seed gives the same model.
        **settings: Any other setting of `hf-textclf train`, with underscores. `--from` is `start_from`.
            With `labels` (names, a dict of descriptions or a YAML file), `fit` takes texts that have no labels.

    Attributes:
        classes_: The labels, in the order of `predict_proba`'s columns.
        summary_: The facts and scores of the training run.
        predictor_: The `Predictor` that runs the model.

    Example:
        >>> classifier = TextClassifier().fit(texts, labels)
        >>> classifier.predict(["Arrived broken"]).tolist()
        ['damage']
    """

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
        Settings.of(dict.fromkeys(others))  # refuses a misspelt key; fit checks the values
        self._settings = self._settings | others
        return super().set_params(**{key: params[key] for key in params.keys() - others.keys()})

    def __getattr__(self, name: str) -> Any:
        """Every setting is an attribute, as scikit-learn has it."""
        if name in self.__dict__.get("_settings", ()):
            return self._settings[name]
        return object.__getattribute__(self, name)  # raises, with a property's own message

    def fit(
        self,
        texts: Any,
        labels: Any = None,
        validation: Any = None,
        sample_weight: Any = None,
        class_weight: Any = None,
        groups: Any = None,
    ) -> Self:
        """Train a model, and score it on rows that it has not seen.

        Args:
            texts: Texts or pairs; or, without `labels`, a file, folder, Hub id, Dataset or DataFrame.
            labels: A class, a list of labels or a number for each text; or a 0/1 matrix.
            validation: Such a source, or a pair (texts, labels). By default, validation rows are taken from the data.
            sample_weight: How much each row counts in the loss.
            class_weight: "balanced", or a weight for each label.
            groups: A value for each row. Rows with the same one stay on one side of every split.

        Returns:
            The classifier itself.

        Example:
            >>> TextClassifier().fit("tickets.csv").summary_.metrics["validation"]["accuracy"]
            0.93
        """
        from hf_textclf.training.inputs import load_data
        from hf_textclf.training.train import train

        settings = Settings.of(self.get_params() | ({} if class_weight is None else {"class_weight": class_weight}))
        data, kind, label_type, values = texts, settings.reading.problem_type, None, list[Any]()
        if labels is not None:
            data, label_type, values = typed(from_lists(texts, labels, kind, sample_weight, groups=groups), labels)
            kind = data.problem_type
        elif isinstance(texts, list | tuple) and not settings.teacher and settings.labels is None:
            raise UserError("The labels are missing. Call fit(texts, labels), or name them with the setting `labels`.")
        elif sample_weight is not None:
            raise UserError("sample_weight goes with fit(texts, labels). For a table, set weight_column.")
        elif groups is not None:
            raise UserError("groups goes with fit(texts, labels). For a table, set group_column.")
        if isinstance(validation, tuple):
            validation = from_lists(validation[0], validation[1], kind)
        splits = load_data(data, settings, validation)
        if labels is None and (column := _label_column(texts, splits.train)) is not None:
            _, label_type, values = typed(splits.train, column)
        predictor = train(splits, settings).predictor
        if label_type:
            predictor.config.label_type = label_type
        return self._adopt(predictor, [] if settings.start_from else values)  # --from keeps its spellings

    def predict(self, texts: Any) -> Any:
        """Predict each text's label, labels or value.

        Args:
            texts: A list or column of texts or pairs, or a table with the columns that `fit` read.

        Returns:
            An array of labels, with None where `min_score` withholds one, or of values. For multi-label, a list for
            each text, or a 0/1 matrix if `fit` had one.

        Example:
            >>> classifier.predict(["Arrived broken"]).tolist()
            ['damage']
        """
        decisions = self._fitted().decide(texts)
        if self._is_regression():
            return decisions
        if decisions.ndim == 2 and self._label_type == "matrix":
            return decisions.astype(int)
        return as_labels(decisions, self.classes_)

    @available_if(lambda self: not self._is_regression())
    def predict_proba(self, texts: Any) -> np.ndarray:
        """Give each text's probability of each label.

        Args:
            texts: As for `predict`.

        Returns:
            An array of [texts, labels], with columns in the order of `classes_`.

        Example:
            >>> classifier.predict_proba(["Arrived broken"]).shape
            (1, 3)
        """
        return self._fitted().predict_proba(texts)

    def _predict_label_proba(self, texts: Any) -> np.ndarray:
        return self._fitted().predict_proba(texts)

    def score(self, texts: Any, labels: Any, sample_weight: Any = None) -> float:
        """Score the model. A withheld label, or one that the model lacks, counts as a mistake.

        Args:
            texts: As for `predict`.
            labels: Their true labels. As in `fit`, a row without one is left out.
            sample_weight: How much each row counts.

        Returns:
            Accuracy (for multi-label, of the whole set of labels), or R² for regression.

        Example:
            >>> classifier.score(test_texts, test_labels)
            0.93
        """
        space, decisions, rows = self._fitted().labels, self._fitted().decide(texts), label_rows(labels)
        check_consistent_length(decisions, rows, sample_weight)
        if names := class_names(labels):
            rows = [np.array(names)[row].tolist() for row in rows]
        elif decisions.ndim == 2 and self._label_type == "matrix":
            rows = [[name for name, tick in zip(space.names, row, strict=True) if tick] for row in rows]
        kept = np.array([decisions.ndim == 2 or bool(cell_text(row).strip()) for row in rows], bool)
        if not kept.any():
            raise UserError("There is no labelled row to score. Give texts and their labels.")
        weights = None if sample_weight is None else np.asarray(sample_weight)[kept]
        if self._is_regression():
            return float(r2_score(np.array(rows, object)[kept].astype(float), decisions[kept], sample_weight=weights))
        if decisions.ndim == 1:
            right = np.array(space.find(rows)) == decisions
        else:
            given = [row if isinstance(row, list) else [row] if cell_text(row) else [] for row in rows]
            found = iter(space.find(label for row in given for label in row))
            right = np.array(
                [{next(found) for _ in row} == {*said.nonzero()[0]} for row, said in zip(given, decisions, strict=True)]
            )
        return float(np.average(right[kept], weights=weights))

    def explain(self, text: str, label: Any = None) -> Explanation:
        """Find how much each word of a text adds to a label.

        Args:
            text: One text, or one row as a dict or tuple.
            label: The label to explain. By default, the one that scores highest.

        Returns:
            An explanation, which a notebook shows in colour.

        Example:
            >>> classifier.explain("Arrived broken").strongest(1)[0].text
            'broken'
        """
        return explain(self._fitted(), text, label)

    def save_pretrained(self, folder: str | os.PathLike[str]) -> None:
        """Save the model, its tokenizer, its summary and a model card.

        Args:
            folder: Where to. A model of this package that it holds is replaced.

        Example:
            >>> classifier.save_pretrained("my-model")
        """
        path = Path(folder).expanduser()
        check_replaceable(path)
        save_model(self._fitted(), self.summary_, path)

    def push_to_hub(self, repo_id: str, *, public: bool = False, token: str | None = None) -> str:
        """Upload the model and its card to the Hub.

        Args:
            repo_id: Such as owner/name.
            public: Whether anyone may see the repository.
            token: A Hub token that may write. By default, the one that you logged in with.

        Returns:
            The repository's address.

        Example:
            >>> classifier.push_to_hub("me/tickets")
            'https://huggingface.co/me/tickets'
        """
        return push_model(self._fitted(), self.summary_, repo_id, public, token)

    @classmethod
    def from_pretrained(
        cls,
        source: str | os.PathLike[str],
        device: str = "cpu",
        exact: bool = False,
        revision: str | None = None,
        token: str | None = None,
        **overrides: Any,
    ) -> Self:
        """Load a saved model. No code of its folder is run, and only safetensors are read.

        Args:
            source: A model's folder or Hub id.
            device: A torch device, such as "cuda".
            exact: Run the torch model in float32, which is far slower.
            revision: A branch, tag or commit on the Hub.
            token: A Hub token, for a private model.
            **overrides: `min_score` and `defer`, in place of the values that the model stores.

        Returns:
            A fitted classifier.

        Example:
            >>> TextClassifier.from_pretrained("my-model").classes_.tolist()
            ['billing', 'damage', 'delivery']
        """
        predictor = Predictor.from_pretrained(
            source, exact=exact, revision=revision, token=token, device=device, **overrides
        )
        return cls(predictor.config.model_type.removeprefix("textclf_"))._adopt(predictor, [])

    @property
    def model_(self) -> TextClfForSequenceClassification:
        return self._fitted().model

    @property
    def tokenizer_(self) -> PreTrainedTokenizerFast:
        return self._fitted().tokenizer

    def _adopt(self, predictor: Predictor, values: list[Any]) -> Self:
        predictor.warm_up()
        self.predictor_ = predictor
        self.summary_ = predictor.summary
        self._problem_type, self._label_type = predictor.labels.problem_type, predictor.config.label_type
        for stale in ("classes_", "predict_proba"):
            self.__dict__.pop(stale, None)
        if not self._is_regression():
            self.classes_ = classes(predictor.labels, self._label_type, values)
        if self._problem_type == "multi" and len(self.classes_) == 2:
            # Scorers take two labels for two classes, and keep one column of any method called predict_proba.
            self.__dict__["predict_proba"] = self._predict_label_proba
        return self

    def _is_regression(self) -> bool:
        return vars(self).get("_problem_type", self.problem_type) == "regression"

    def _fitted(self) -> Predictor:
        if not hasattr(self, "predictor_"):
            raise NotFittedError("This TextClassifier has no model yet. Call fit, or TextClassifier.from_pretrained.")
        return self.predictor_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.one_d_array = True
        tags.input_tags.two_d_array = False
        tags.classifier_tags.multi_label = True
        if self._is_regression():
            tags.estimator_type, tags.classifier_tags, tags.regressor_tags = "regressor", None, RegressorTags()
        return tags


def _label_column(source: Any, data: LabelledData) -> Any:
    """Of a DataFrame or a Dataset."""
    name, *others = data.reading.label_columns
    names = getattr(source, "column_names", getattr(source, "columns", ()))
    return source[name] if name in names and not others else None
