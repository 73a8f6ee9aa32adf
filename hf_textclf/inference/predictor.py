"""The one prediction path: raw texts to scores, in the texts' own order."""

from collections.abc import Callable, Iterator
from contextlib import nullcontext
from typing import Any

import numpy as np
import pyarrow as pa
import torch
from transformers import PreTrainedTokenizerFast

from hf_textclf.data.labels import LabelSpace
from hf_textclf.inference.hardware import has_fast_bfloat16
from hf_textclf.inference.predictions import Predictions, label_space
from hf_textclf.inference.token_ids import TokenIds
from hf_textclf.inference.tokenizing import BulkTokenizer, chunks, is_few
from hf_textclf.inference.workers import side_by_side
from hf_textclf.models.classification import Scores, TextClfForSequenceClassification

# Smaller jobs are over too soon to be worth a less exact answer.
MIN_TOKENS_FOR_BFLOAT16 = 30_000


class Predictor:
    """Safe to call from several threads."""

    def __init__(
        self, model: TextClfForSequenceClassification, tokenizer: PreTrainedTokenizerFast, bfloat16: bool = True
    ) -> None:
        self.bfloat16 = bfloat16
        self.model = model
        self.tokenizer = tokenizer
        self.bulk = BulkTokenizer(tokenizer)
        self._warm = False

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.model, self.tokenizer, self.bfloat16)

    @property
    def labels(self) -> LabelSpace:
        return label_space(self.model.config)

    def warm_up(self) -> None:
        """Do now the work that depends on the model alone, and that the first large call would otherwise do."""
        self.bulk.learn_vocabulary()
        self._warm = True
        self.predict(pa.array([""]))

    def predict(self, texts: Any) -> Predictions:
        if is_few(texts):
            return self.predict_ids(self.bulk.encode(texts))
        return Predictions.joined(list(self.stream(texts)), self.model.config)

    def stream(self, texts: Any) -> Iterator[Predictions]:
        """Predictions for consecutive parts of the texts, in bounded memory."""
        return (self.predict_ids(self.bulk.encode(chunk)) for chunk in chunks(texts))

    def predict_ids(self, ids: TokenIds) -> Predictions:
        logits, readable = self.collect(ids, lambda scores: (scores.logits, scores.readable))
        return Predictions(logits, readable, self.model.config)

    def collect(self, ids: TokenIds, pick: Callable[[Scores], Any]) -> list[np.ndarray]:
        """Run the model over at least one text, and gather the tensors that `pick` takes from each batch's scores."""
        model = self.model
        if model.training:
            model.eval()
        ids = ids.cut(model.config.max_tokens)
        device = model.head.linear.weight.device
        batches = list(ids.rows_by_length(model.model.tokens_per_batch))
        tokens = int(ids.lengths.sum())
        keep = self._warm or tokens > 4 * model.config.vocab_size
        reduced = self.bfloat16 and model.model.gains_from_bfloat16 and tokens >= MIN_TOKENS_FOR_BFLOAT16
        reduced = reduced and device.type == "cpu" and has_fast_bfloat16()

        def run(rows: np.ndarray) -> list[np.ndarray]:
            with torch.inference_mode(), torch.autocast("cpu") if reduced else nullcontext():
                picked = pick(model.score(ids.batch(rows, device)._replace(keep_projections=keep)))
                return [(each.float() if each.is_floating_point() else each).numpy(force=True) for each in picked]

        if len(ids) == 1:
            return run(batches[0])
        # One batch goes alone, so that projections are made once and with every thread.
        last = run(batches[-1])
        results = [*(side_by_side(run, batches[:-1]) if device.type == "cpu" else map(run, batches[:-1])), last]
        places = np.empty(len(ids), np.int64)
        places[np.concatenate(batches)] = np.arange(len(ids))
        return [np.concatenate(parts).take(places, axis=0) for parts in zip(*results, strict=True)]
