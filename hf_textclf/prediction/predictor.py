"""The one prediction path: raw texts to scores, in the texts' own order."""

import os
from collections.abc import Iterator
from importlib.util import find_spec
from types import ModuleType, SimpleNamespace
from typing import TYPE_CHECKING, Any

import numpy as np

from hf_textclf.data.labels import LabelSpace
from hf_textclf.errors import UserError, explained
from hf_textclf.prediction.compiled import CompiledModel, SavedEncoder, cached_tables, has_kernel, model_tables
from hf_textclf.prediction.inputs import beside, sides_of
from hf_textclf.prediction.predictions import Predictions, as_labels, label_space
from hf_textclf.prediction.threads import usable_cpus
from hf_textclf.storage.loading import SavedModel, open_model
from hf_textclf.storage.locating import REMEDY
from hf_textclf.storage.summary import Summary
from hf_textclf.text.columns import parts, to_utf8
from hf_textclf.text.token_ids import TokenIds
from hf_textclf.text.tokenizing import TextEncoder

if TYPE_CHECKING:
    from transformers import PreTrainedTokenizerFast

    from hf_textclf.models.classification import TextClfForSequenceClassification

CHUNK_SIZE = 2**23  # the bytes of text in each step of `stream`
MAX_LOGITS_AT_ONCE = 2**22


class Predictor:
    """Safe to call from several threads and after `fork`. A pickle holds the whole model.

    It runs machine code over tables made from the weights. Where it has none, it runs the torch model.
    """

    def __init__(self, encoder: TextEncoder, threads: int | None, exact: bool) -> None:
        """Call `from_pretrained` or `from_model` instead."""
        if threads is not None and (not isinstance(threads, int | np.integer) or threads < 1):
            raise UserError(f"threads is {threads!r}. Give a whole number from 1 up, or None for all CPUs.")
        self.encoder = encoder
        self.threads = threads
        self.exact = exact
        self.summary: Summary | None = None
        self.saved: SavedModel | None = None  # while the model is known to be as it was saved
        self._config: Any = None
        self._torch: tuple[TextClfForSequenceClassification, PreTrainedTokenizerFast] | None = None
        self._compiled: CompiledModel | None = None
        self._shared = False  # whether others hold the torch model, and so may change it
        self._compiled_from: str | None = None  # a hash of the shared model, when its tables were made

    @classmethod
    def from_pretrained(
        cls,
        source: str | os.PathLike[str],
        threads: int | None = None,
        exact: bool = False,
        revision: str | None = None,
        token: str | None = None,
        device: str = "cpu",
    ) -> "Predictor":
        """From a folder or a Hub id. `threads=None` is all that the process may use. `exact` is torch in float32."""
        return cls.from_saved(open_model(source, revision, token), threads, exact, device)

    @classmethod
    def from_saved(
        cls, saved: SavedModel, threads: int | None = None, exact: bool = False, device: str = "cpu"
    ) -> "Predictor":
        predictor = cls(SavedEncoder(saved), threads, exact)
        predictor.saved, predictor.summary = saved, saved.summary
        with explained(f"The weights in {saved.source} do not match its config.json", REMEDY):
            config = predictor._config = _plain_config(saved.config)
            tables = None
            if not exact and str(device) == "cpu" and has_kernel(config):
                tables = cached_tables(saved, lambda: model_tables(saved.weights(), config))
        if tables:
            predictor._compiled = CompiledModel(predictor.encoder, *tables, config)
            predictor.warm_up()
        elif str(device) == "cpu":
            predictor._loaded()
        else:
            with explained(f"The device {device} cannot be used", "Give one that torch has here, such as cpu"):
                predictor.model.to(device)  # type: ignore[arg-type]
        return predictor

    @classmethod
    def from_model(cls, model: "TextClfForSequenceClassification", tokenizer: "PreTrainedTokenizerFast") -> "Predictor":
        """It follows any later change to the model's weights or config."""
        predictor = cls(TextEncoder(tokenizer), None, False)
        predictor._torch, predictor._shared = (model, tokenizer), True
        return predictor

    def __reduce__(self) -> tuple[Any, ...]:
        if self.saved:
            return self.from_saved, (self.saved, self.threads, self.exact)
        state = {"threads": self.threads, "exact": self.exact, "summary": self.summary}
        return self.from_model, self._loaded(), (state, self._compiled is not None, self._shared)

    def __setstate__(self, state: tuple[dict[str, Any], bool, bool]) -> None:
        attributes, compiled, shared = state
        vars(self).update(attributes)
        if compiled:
            self.warm_up() if shared else self.freeze()

    def predict(self, texts: Any) -> Any:
        """An array of label names or of values. For multi-label, a list of names for each text."""
        decisions = self.decide(texts)
        return decisions if decisions.dtype.kind == "f" else as_labels(decisions, self.classes_)

    def predict_proba(self, texts: Any) -> np.ndarray:
        """[texts, labels], with columns in the order of `classes_`."""
        return self.score(texts).probabilities

    def __call__(self, batch: Any) -> Any:
        """The batch with `predicted_label` and so on added, as Ray's `map_batches` and `datasets.map` want it."""
        return beside(batch, self.score(batch))

    def decide(self, texts: Any) -> np.ndarray:
        """`score(texts).decisions`, without ever holding the scores of many texts for many labels."""
        if found := self._score_one(texts):
            return found.decisions
        return np.concatenate([found.decisions for found in self.stream(texts)] or [self.score([]).decisions])

    def score(self, texts: Any) -> Predictions:
        return self._score_one(texts) or Predictions.joined(list(self.stream(texts)), self.config)

    def stream(self, texts: Any) -> Iterator[Predictions]:
        """Predictions for consecutive parts of the texts, in bounded memory."""
        config = self.config
        sides = sides_of(texts, self.summary.columns if self.summary else {}, config.text_pairs)
        compiled = self._current()
        for rows in parts(sides, CHUNK_SIZE, MAX_LOGITS_AT_ONCE // config.num_labels):
            if compiled:
                yield compiled.score([side[rows] for side in sides], self.threads)
            else:
                yield self.score_ids(self.encoder.encode(to_utf8(sides, rows), len(sides)))

    def score_ids(self, ids: TokenIds) -> Predictions:
        if not len(ids):
            return Predictions.joined([], self.config)
        if compiled := self._current():
            return compiled.score_ids(ids, self.threads)[0]
        logits, readable = self._run_torch(ids, lambda scores: (scores.logits, scores.readable))
        return Predictions(logits, readable, self.config, ids.longer_than(self.config.max_tokens))

    def path_logits(self, ids: TokenIds) -> tuple[np.ndarray, np.ndarray]:
        """Each path's logits before they are blended, [texts, labels, paths], and which texts are readable."""
        if compiled := self._current():
            found, by_path = compiled.score_ids(ids, self.threads)
            return by_path.transpose(0, 2, 1), found.readable
        readable, *paths = self._run_torch(ids, lambda scores: (scores.readable, *scores.paths))
        return np.stack(paths, axis=2), readable

    def warm_up(self) -> None:
        """Do now all the work that depends on the model alone. A model in memory gets tables, until it next changes."""
        if self._shared and not self._current() and not self.exact and has_kernel(self.config):
            route, model = _torch_route(), self.readonly_model
            self._compiled_from = route.state_hash(model)
            if self._compiled_from:
                tables = model_tables(route.weights_of(model), model.config)
                self._compiled = CompiledModel(self.encoder, *tables, model.config)
        self.score([("", "") if self.config.text_pairs else ""])

    def freeze(self) -> None:
        """`warm_up`, and a promise that whoever holds the model will not change it, so no call need check."""
        self.warm_up()
        self._config, self._shared = self.config, False

    @property
    def config(self) -> Any:
        """To read only. For a saved model it is a plain object with the same attributes."""
        return self._loaded()[0].config if self._shared else self._config

    @property
    def labels(self) -> LabelSpace:
        return label_space(self.config)

    @property
    def classes_(self) -> np.ndarray:
        return self._compiled.classes if self._compiled and not self._shared else np.array(self.labels.names, object)

    @property
    def model(self) -> "TextClfForSequenceClassification":
        """The torch model. From now on, each call first checks whether it has been changed."""
        model = self._loaded()[0]
        if not self._shared:
            self._compiled_from = _torch_route().state_hash(model)
            self._shared, self.saved = True, None
        return model

    @property
    def readonly_model(self) -> "TextClfForSequenceClassification":
        """The torch model, for code that neither changes nor keeps it."""
        return self._loaded()[0]

    @property
    def tokenizer(self) -> "PreTrainedTokenizerFast":
        return self._loaded()[1]

    def _loaded(self) -> tuple["TextClfForSequenceClassification", "PreTrainedTokenizerFast"]:
        if self._torch is None:
            assert self.saved
            with _torch_route().own_thread(self.threads) as pool:
                self._torch = pool.submit(self.saved.load).result()
        return self._torch

    def _current(self) -> CompiledModel | None:
        if self._shared and self._compiled and _torch_route().state_hash(self.readonly_model) != self._compiled_from:
            self._compiled = None
        return None if self.exact else self._compiled

    def _score_one(self, texts: Any) -> Predictions | None:
        if type(texts) is list and len(texts) == 1 and type(texts[0]) is str and (compiled := self._current()):
            return compiled.score_one(texts[0])
        return None

    def _run_torch(self, ids: TokenIds, pick: Any) -> list[np.ndarray]:
        return _torch_route().run(self.readonly_model, ids, self.threads or usable_cpus(), self.exact, pick)


def _torch_route() -> ModuleType:
    if not (find_spec("torch") and find_spec("transformers")):
        raise UserError(
            "This needs torch and transformers, which the predict-only install lacks. Install hf-textclf whole."
        )
    from hf_textclf.prediction import torch_route

    return torch_route


def _plain_config(fields: dict[str, Any]) -> SimpleNamespace:
    """config.json leaves out transformers' own defaults, and format 1 the fields that came later."""
    names = {int(index): name for index, name in (fields.get("id2label") or {0: "LABEL_0", 1: "LABEL_1"}).items()}
    defaults = {"problem_type": None, "text_pairs": False, "mean_path": False}
    return SimpleNamespace(**defaults | fields | {"id2label": names, "num_labels": len(names)})
