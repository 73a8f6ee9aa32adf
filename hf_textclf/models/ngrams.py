"""Two linear models that read token ids alone, and score the labels beside the network."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .configuration import TextClfConfig
from .embedding import freeze

# Part of the saved format: other values would scramble every saved table.
HASH_PREVIOUS, HASH_CURRENT, HASH_OFFSET = 2_654_435_761, 40_503, 97
# Lets the table reach useful scores at the learning rate that suits the rest of the model.
GAIN = 8.0


class NgramScores(nn.EmbeddingBag):
    """A linear model over hashed unigrams and bigrams, each weighted by its importance and scaled to unit length."""

    importance: Tensor

    def __init__(self, config: TextClfConfig) -> None:
        super().__init__(config.ngram_buckets, config.num_labels, mode="sum")
        self.config = config
        self.register_buffer("importance", torch.empty(config.ngram_buckets))

    def forward(self, ids: Tensor, is_token: Tensor) -> Tensor:  # type: ignore[override]
        buckets, weights = self.weighted_buckets(ids, is_token)
        return super().forward(buckets, per_sample_weights=weights)

    def weighted_buckets(self, ids: Tensor, is_token: Tensor) -> tuple[Tensor, Tensor]:
        buckets, counted = self.buckets(ids), torch.cat([is_token, is_token], dim=1)
        if self.config.distinct_ngrams:
            buckets, counted = distinct(buckets, counted)
        return buckets, GAIN * F.normalize(self.importance[buckets] * counted, eps=1e-4)

    def buckets(self, ids: Tensor) -> Tensor:
        """(texts, 2 × width): each token's bucket, then that of the bigram that ends at each token."""
        previous = F.pad(ids, (1, 0), value=-1)[:, :-1]  # the first token pairs with the start of the text
        bigrams = previous * HASH_PREVIOUS + ids * HASH_CURRENT + HASH_OFFSET
        return torch.cat([ids, bigrams], dim=1) & (self.num_embeddings - 1)

    def reset_parameters(self) -> None:
        nn.init.zeros_(self.weight)
        for importance in self.buffers():
            nn.init.ones_(importance)


def distinct(values: Tensor, counted: Tensor) -> tuple[Tensor, Tensor]:
    """Each row sorted, and a mask that keeps one of each of its `counted` values."""
    values = values.masked_fill(~counted, -1).sort(dim=1).values
    return values.clamp(min=0), values != F.pad(values, (1, 0), value=-1)[:, :-1]


class TokenScores(nn.EmbeddingBag):
    """The mean path: a linear model on the mean of the word vectors, which is the mean of one row for each token."""

    def __init__(self, tokens: int, labels: int) -> None:
        super().__init__(tokens, labels, mode="sum")
        freeze(self)

    def forward(self, ids: Tensor, is_token: Tensor) -> Tensor:  # type: ignore[override]
        shares = is_token / is_token.sum(1, keepdim=True).clamp(min=1)
        return super().forward(ids, per_sample_weights=shares.to(self.weight.dtype))

    def reset_parameters(self) -> None:
        nn.init.zeros_(self.weight)

    def resize(self, tokens: int) -> None:
        """New tokens score zero."""
        self.weight = F.pad(self.weight, (0, 0, 0, tokens - len(self.weight)))  # type: ignore[assignment]
