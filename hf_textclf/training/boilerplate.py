"""Words that say nothing of the label, added to some training texts, so that a signature or a footer misleads less."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from hf_textclf.models.configuration import TextClfConfig
from hf_textclf.text.token_ids import TokenIds
from hf_textclf.training.batches import Examples

_SHARE_OF_BATCHES = 0.25
_TOKENS = 24
_SHARE_FROM_THE_DATA = 0.3
_ZIPF_OFFSET = 300
# A batch's texts share a few endings, since each distinct token costs time.
_ENDINGS = 16
_LONGEST_TEXT = 96  # in a longer one, the added words would be lost


@dataclass(frozen=True)
class WithBoilerplate(Examples):
    vocabulary_size: int = 0

    def __getitems__(self, rows: np.ndarray) -> dict[str, Any]:
        random = np.random.default_rng(rows)  # a resumed run gets the same batches, and so the same words
        if random.random() >= _SHARE_OF_BATCHES or self.ids.lengths[rows].max() > _LONGEST_TEXT:
            return super().__getitems__(rows)
        shape = (_ENDINGS, _TOKENS)
        # Vocabularies list common words first.
        by_rank = _ZIPF_OFFSET * (1 + self.vocabulary_size / _ZIPF_OFFSET) ** random.random(shape) - _ZIPF_OFFSET
        words = np.where(random.random(shape) < _SHARE_FROM_THE_DATA, random.choice(self.ids.flat, shape), by_rank)
        endings = words.astype(np.int32).clip(max=self.vocabulary_size - 1).tolist()
        texts = [self.ids[row].tolist() + endings[place % _ENDINGS] for place, row in enumerate(rows)]
        inputs = TokenIds.from_lists(texts).padded(np.arange(len(rows)))
        return super().__getitems__(rows) | {name: torch.from_numpy(array) for name, array in inputs.items()}


def with_boilerplate(examples: Examples, config: TextClfConfig) -> Examples:
    """Only pretrained vectors need it: a word that training never saw can look like one that it did."""
    if config.text_pairs or config.embedding_source in ("random", "word2vec") or not len(examples.ids.flat):
        return examples
    return WithBoilerplate(examples.ids, examples.targets, examples.weights, config.vocab_size)
