"""The one prediction path: raw texts to scores, in the texts' own order."""

import os
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from hf_textclf.data.labels import LabelSpace
from hf_textclf.errors import UserError
from hf_textclf.prediction.engines import Engine, FollowingEngine, engine_for_model, engine_for_saved
from hf_textclf.prediction.inputs import beside, sides_of
from hf_textclf.prediction.overrides import with_overrides
from hf_textclf.prediction.predictions import Predictions, as_labels, label_space
from hf_textclf.prediction.source import ModelSource
from hf_textclf.storage.loading import SavedModel, open_model
from hf_textclf.storage.summary import Summary
from hf_textclf.text.columns import parts
from hf_textclf.text.token_ids import TokenIds
from hf_textclf.text.tokenizing import TextEncoder

if TYPE_CHECKING:
    from transformers import PreTrainedTokenizerFast

    from hf_textclf.models.classification import TextClfForSequenceClassification

CHUNK_SIZE = 2**23  # the bytes of text in each step of `stream`
MAX_LOGITS_AT_ONCE = 2**22


class Predictor:
    """Classifies texts with a trained model, as compiled code that needs no torch.

    It is safe to call from several threads and after `fork`. A pickle holds the whole model.
    Create one with `from_pretrained` or `from_model`.

    Example:
        >>> predictor = Predictor.from_pretrained("my-model")
        >>> predictor.predict(["Arrived broken"]).tolist()
        ['damage']
    """

    def __init__(self, source: ModelSource, engine: Engine, threads: int | None = None, exact: bool = False) -> None:
        if threads is not None and (not isinstance(threads, int | np.integer) or threads < 1):
            raise UserError(f"threads is {threads!r}. Give a whole number from 1 up, or None for all CPUs.")
        self.source, self.engine, self.threads, self.exact = source, engine, threads, exact
        self.summary: Summary | None = source.saved.summary if source.saved else None

    @classmethod
    def from_pretrained(
        cls,
        source: str | os.PathLike[str],
        threads: int | None = None,
        exact: bool = False,
        revision: str | None = None,
        token: str | None = None,
        device: str = "cpu",
        min_score: float | None = None,
        defer: float | None = None,
    ) -> "Predictor":
        """Load a saved model. No code of its folder is run.

        Args:
            source: A model's folder or Hub id.
            threads: The most threads to use. None is all that the process may use.
            exact: Run the torch model in float32, which is far slower.
            revision: A branch, tag or commit on the Hub.
            token: A Hub token, for a private model.
            device: A torch device, such as "cuda".
            min_score: Withhold labels that score below this, in place of the value that the model stores.
            defer: For a cascade, the share of texts to ask its encoder about, in place of the stored one.

        Returns:
            A predictor that is ready for its first text.

        Example:
            >>> Predictor.from_pretrained("my-model", min_score=0.8).predict(["qwerty"]).tolist()
            [None]
        """
        saved = with_overrides(open_model(source, revision, token), min_score, defer)
        return cls.from_saved(saved, threads, exact, device)

    @classmethod
    def from_saved(
        cls, saved: SavedModel, threads: int | None = None, exact: bool = False, device: str = "cpu"
    ) -> "Predictor":
        source = ModelSource(saved, threads=threads)
        predictor = cls(source, engine_for_saved(source, exact, str(device)), threads, exact)
        predictor.warm_up()
        return predictor

    @classmethod
    def from_model(
        cls, model: "TextClfForSequenceClassification", tokenizer: "PreTrainedTokenizerFast", follow: bool = True
    ) -> "Predictor":
        """Wrap a model that is in memory.

        Args:
            model: A model of this package.
            tokenizer: Its tokenizer.
            follow: Whether to follow later changes to the model. With False it is compiled now, and must not change.

        Returns:
            A predictor. One that follows its model runs on torch until `warm_up` is called.

        Example:
            >>> predictor = Predictor.from_model(trainer.model, tokenizer)
        """
        encoder = TextEncoder(tokenizer)
        engine = FollowingEngine(model, encoder) if follow else engine_for_model(model, encoder)
        return cls(ModelSource(loaded=(model, tokenizer)), engine)

    def __reduce__(self) -> tuple[Any, ...]:
        state = {"threads": self.threads, "summary": self.summary}
        if self.source.saved:
            return self.from_saved, (self.source.saved, self.threads, self.exact), state
        follows = isinstance(self.engine, FollowingEngine)
        return _unpickled, (self.source.model, self.tokenizer, self.exact, follows, self.engine.is_compiled), state

    def predict(self, texts: Any, min_score: float | None = None) -> Any:
        """Predict each text's label, labels or value.

        Args:
            texts: A list or column of texts; for a model of pairs or of several columns, a table, dicts or tuples.
            min_score: Withhold labels that score below this, in place of the model's own value.

        Returns:
            An array of label names, with None where one is withheld, or of values. For multi-label, a list of names
            for each text.

        Example:
            >>> predictor.predict(["Arrived broken", "Charged twice"]).tolist()
            ['damage', 'billing']
        """
        answers = self.decide(texts, min_score)
        return answers if answers.dtype.kind == "f" else as_labels(answers, self.classes_)

    def predict_proba(self, texts: Any) -> np.ndarray:
        """Give each text's probability of each label.

        Args:
            texts: As for `predict`.

        Returns:
            An array of [texts, labels], with columns in the order of `classes_`.

        Example:
            >>> predictor.predict_proba(["Arrived broken"]).shape
            (1, 3)
        """
        return self.score(texts).probabilities

    def __call__(self, batch: Any, top_k: int | None = None, min_score: float | None = None) -> Any:
        """Add `predicted_label` and so on to a batch, as Ray's `map_batches` and `datasets.map` want it.

        Args:
            batch: A table, or a dict of columns.
            top_k: Also list this many best labels.
            min_score: As for `predict`.

        Returns:
            The batch, in its own type, with our columns after its own.

        Example:
            >>> dataset = dataset.map(predictor, batched=True)
        """
        return beside(batch, self.score(batch), top_k, min_score)

    def score(self, texts: Any) -> Predictions:
        """Give all that the model makes of the texts.

        Args:
            texts: As for `predict`.

        Returns:
            An object with `logits`, `probabilities`, `readable`, `truncated`, `rows()` and `table()`.

        Example:
            >>> predictor.score(["Arrived broken"]).rows()
            [{'label': 'damage', 'score': 0.97}]
        """
        return self._score_one(texts) or Predictions.joined(list(self.stream(texts)), self.config)

    def stream(self, texts: Any) -> Iterator[Predictions]:
        """Score the texts a part at a time, in bounded memory.

        Args:
            texts: As for `predict`.

        Yields:
            What `score` would give for each part, in order.

        Example:
            >>> sum(len(part.logits) for part in predictor.stream(texts)) == len(texts)
            True
        """
        config = self.config
        sides = sides_of(texts, self.summary.columns if self.summary else {}, config.text_pairs)
        steps = parts(sides, CHUNK_SIZE, MAX_LOGITS_AT_ONCE // config.num_labels)
        for rows in steps:  # slicing a list visits each text, on one thread
            yield self.engine.score([side[rows] for side in sides] if len(steps) > 1 else sides, self.threads)

    def decide(self, texts: Any, min_score: float | None = None) -> np.ndarray:
        """`score(texts).answers(min_score)`, without ever holding the scores of many texts for many labels."""
        if found := self._score_one(texts):
            return found.answers(min_score)
        answers = [found.answers(min_score) for found in self.stream(texts)]
        return np.concatenate(answers or [self.score([]).answers(min_score)])

    def score_ids(self, ids: TokenIds) -> Predictions:
        return self.engine.score_ids(ids, self.threads) if len(ids) else Predictions.joined([], self.config)

    def warm_up(self) -> None:
        """Do now all the work that depends on the model alone. A followed model is compiled, until it next changes."""
        if isinstance(self.engine, FollowingEngine):
            self.engine.compile()
        if self.engine.is_compiled:
            self.score([("", "") if self.config.text_pairs else ""])

    @property
    def config(self) -> Any:
        """The model's config, to read only. For a saved model it is a plain object with the same attributes."""
        return self.engine.config

    @property
    def encoder(self) -> TextEncoder:
        return self.engine.encoder

    @property
    def labels(self) -> LabelSpace:
        return label_space(self.config)

    @property
    def classes_(self) -> np.ndarray:
        """The label names, in the order of the model's outputs."""
        return self.engine.classes

    @property
    def model(self) -> "TextClfForSequenceClassification":
        """The torch model. Since you may change it, each later call first checks whether you have."""
        if not isinstance(self.engine, FollowingEngine):
            self.source = ModelSource(loaded=(self.source.model, self.source.tokenizer))
            self.engine = FollowingEngine(self.source.model, self.encoder, self.exact, self.engine)
        return self.source.model

    @property
    def tokenizer(self) -> "PreTrainedTokenizerFast":
        """The transformers tokenizer."""
        return self.source.tokenizer

    def _score_one(self, texts: Any) -> Predictions | None:
        is_one = type(texts) is list and len(texts) == 1 and type(texts[0]) is str
        return self.engine.score_one(texts[0]) if is_one else None


def _unpickled(model: Any, tokenizer: Any, exact: bool, follow: bool, compiled: bool) -> Predictor:
    encoder = TextEncoder(tokenizer)
    engine = FollowingEngine(model, encoder, exact) if follow else engine_for_model(model, encoder)
    predictor = Predictor(ModelSource(loaded=(model, tokenizer)), engine, exact=exact)
    if compiled:
        predictor.warm_up()
    return predictor
