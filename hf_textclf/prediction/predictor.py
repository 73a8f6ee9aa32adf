"""The one prediction path: raw texts to scores, in the texts' own order."""

import os
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from typing import Any

import numpy as np
import pyarrow as pa
import torch
from transformers import PreTrainedTokenizerFast

from hf_textclf.data.labels import LabelSpace
from hf_textclf.fast.hardware import is_fast
from hf_textclf.models.classification import Scores, TextClfForSequenceClassification
from hf_textclf.prediction.predictions import Predictions, label_space
from hf_textclf.storage.loading import find_summary, load_model
from hf_textclf.storage.summary import Summary
from hf_textclf.text.token_ids import TokenIds
from hf_textclf.text.tokenizing import CHUNK_ROWS, TextEncoder, chunks, is_few
from hf_textclf.text.workers import side_by_side

# Smaller jobs are over too soon to be worth a less exact answer.
MIN_TOKENS_TO_REDUCE = 30_000
# Rounding errors grow with depth: through four layers, they can move a probability by more than 0.01.
MAX_LAYERS_TO_REDUCE = 2
MAX_LOGITS_AT_ONCE = 2**24
WARM_UP_TEXTS = 64  # recurrent layers project tokens only for a batch of some size


class Predictor:
    """Safe to call from several threads."""

    def __init__(
        self, model: TextClfForSequenceClassification, tokenizer: PreTrainedTokenizerFast, exact: bool = False
    ) -> None:
        self.exact = exact
        self.model = model
        self.tokenizer = tokenizer
        self.encoder = TextEncoder(tokenizer)
        self.summary: Summary | None = None
        self._warm = False

    @classmethod
    def from_pretrained(cls, source: str | os.PathLike[str], exact: bool = False) -> "Predictor":
        predictor = cls(*load_model(source), exact)
        predictor.summary = find_summary(source)
        return predictor

    @classmethod
    def from_model(cls, model: TextClfForSequenceClassification, tokenizer: PreTrainedTokenizerFast) -> "Predictor":
        """It follows any later change to the model's weights or config."""
        return cls(model, tokenizer)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.model, self.tokenizer, self.exact)

    @property
    def labels(self) -> LabelSpace:
        return label_space(self.model.config)

    def warm_up(self) -> None:
        """Do now the work that depends on the model alone, and that the first large call would otherwise do."""
        self.encoder.learn_vocabulary()
        self._warm = True
        self.score(pa.array([""] * WARM_UP_TEXTS))

    @property
    def classes_(self) -> np.ndarray:
        return np.array(self.labels.names, dtype=object)

    def predict(self, texts: Any) -> Any:
        predictions = self.score(texts)
        if predictions.problem_type == "multi":
            return [self.classes_[row].tolist() for row in predictions.decisions]
        return self.classes_[predictions.decisions] if predictions.problem_type == "single" else predictions.decisions

    def predict_proba(self, texts: Any) -> np.ndarray:
        return self.score(texts).probabilities

    def score(self, texts: Any) -> Predictions:
        return Predictions.joined(list(self.stream(texts)), self.model.config)

    def stream(self, texts: Any) -> Iterator[Predictions]:
        """Predictions for consecutive parts of the texts, in bounded memory."""
        parts = (
            [texts] if is_few(texts) else chunks(texts, min(CHUNK_ROWS, MAX_LOGITS_AT_ONCE // self.model.num_labels))
        )
        return (self.score_ids(self.encoder.encode(part)) for part in parts)

    def score_ids(self, ids: TokenIds) -> Predictions:
        logits, readable = self._collect(ids, lambda scores: (scores.logits, scores.readable))
        return Predictions(logits, readable, self.model.config)

    def path_logits(self, ids: TokenIds) -> tuple[np.ndarray, np.ndarray]:
        """Each path's logits before they are blended, [texts, labels, paths], and which texts are readable."""
        readable, *paths = self._collect(ids, lambda scores: (scores.readable, *scores.paths))
        return np.stack(paths, axis=2), readable

    def _reduced_precision(self) -> torch.dtype | None:
        if self.exact or self.model.config.num_hidden_layers > MAX_LAYERS_TO_REDUCE:
            return None
        weight, dtype = self.model.head.linear.weight, self.model.model.reduced_precision
        return dtype if weight.is_cpu and weight.dtype == torch.float32 and is_fast(dtype) else None

    def _collect(self, ids: TokenIds, pick: Callable[[Scores], Any]) -> list[np.ndarray]:
        """Run the model over at least one text, and gather the tensors that `pick` takes from each batch's scores."""
        model = self.model
        if model.training:
            model.eval()
        ids = ids.cut(model.config.max_tokens)
        device = model.head.linear.weight.device
        batches = list(ids.rows_by_length(model.model.tokens_per_batch, model.model.spare_texts))
        tokens = int(ids.lengths.sum())
        keep = self._warm or tokens > 4 * model.config.vocab_size
        reduced = self._reduced_precision() if tokens >= MIN_TOKENS_TO_REDUCE and keep else None

        def run(rows: np.ndarray) -> list[np.ndarray]:
            with torch.inference_mode(), torch.autocast("cpu", reduced) if reduced else nullcontext():
                inputs = {name: torch.from_numpy(array).to(device) for name, array in ids.padded(rows).items()}
                picked = pick(model.scores(**inputs))
                return [(each.float() if each.is_floating_point() else each).numpy(force=True) for each in picked]

        if len(ids) == 1:
            return run(batches[0])
        # One batch goes alone, so that projections are made once and with every thread.
        last = run(batches[-1])
        results = [*(side_by_side(run, batches[:-1]) if device.type == "cpu" else map(run, batches[:-1])), last]
        places = np.empty(len(ids), np.int64)
        places[np.concatenate(batches)] = np.arange(len(ids))
        return [np.concatenate(parts).take(places, axis=0) for parts in zip(*results, strict=True)]
