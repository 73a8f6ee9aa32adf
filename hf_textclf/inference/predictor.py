"""The one prediction path: raw texts to scores, in the texts' own order."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from transformers import PreTrainedTokenizerFast

from hf_textclf.data.labels import LabelSpace
from hf_textclf.inference.predictions import Predictions, label_space
from hf_textclf.inference.token_ids import TokenIds
from hf_textclf.inference.tokenizing import BulkTokenizer, chunks
from hf_textclf.models.classification import Scores, TextClfForSequenceClassification
from hf_textclf.models.projection import MIN_TOKENS_TO_KEEP


class Predictor:
    """Safe to call from several threads."""

    def __init__(self, model: TextClfForSequenceClassification, tokenizer: PreTrainedTokenizerFast) -> None:
        self.model = model
        self.tokenizer = tokenizer
        self.bulk = BulkTokenizer(tokenizer)
        self._warm = False

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.model, self.tokenizer)

    @property
    def labels(self) -> LabelSpace:
        return label_space(self.model.config)

    def warm_up(self) -> None:
        """Do now the work that depends on the model alone, and that the first large call would otherwise do."""
        self.bulk.learn_vocabulary()
        self._warm = True
        rows = MIN_TOKENS_TO_KEEP
        self.predict_ids(TokenIds.from_offsets(np.zeros(rows, np.int32), np.arange(rows + 1)))

    def predict(self, texts: Any) -> Predictions:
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
        keep = self._warm or int(ids.lengths.sum()) > 4 * model.config.vocab_size
        with torch.inference_mode():
            picked = [pick(model.score(ids.batch(rows, device)._replace(keep_projections=keep))) for rows in batches]
            joined = [torch.cat(parts).cpu() for parts in zip(*picked, strict=True)]
        places = np.empty(len(ids), np.int64)
        places[np.concatenate(batches)] = np.arange(len(ids))
        return [(each.float() if each.is_floating_point() else each).numpy().take(places, axis=0) for each in joined]
