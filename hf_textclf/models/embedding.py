"""Word vectors, in the three ways of Kim 2014: fine-tuned, static, or both at once as two channels."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .configuration import TextClfConfig

EMBEDDING_STD = 0.2


class TokenEmbedding(nn.Embedding):
    """The word vectors. Static ones are buffers, so no optimiser, weight decay or reload can move them."""

    static: Tensor | None

    def __init__(self, config: TextClfConfig) -> None:
        shape = config.vocab_size, config.embedding_dim
        super().__init__(*shape, _weight=torch.empty(shape))  # transformers fills it
        self.scale = config.embedding_scale
        if config.embedding_mode == "static":
            freeze(self)
        multichannel = config.embedding_mode == "multichannel"
        self.register_buffer("static", self.weight.detach().clone() if multichannel else None)

    def forward(self, input: Tensor) -> Tensor:
        vectors = super().forward(input)
        if self.static is not None:
            # The first layer is linear, so summing the channels equals summing its two results.
            vectors = vectors + F.embedding(input, self.static)
        return vectors * self.scale

    def reset_parameters(self) -> None:
        for table in (self.weight, *self.buffers()):
            nn.init.normal_(table, std=EMBEDDING_STD)

    @torch.no_grad()
    def load_vectors(self, vectors: Tensor) -> None:
        for table in (self.weight, *self.buffers()):
            table.copy_(vectors)

    def match_channels(self) -> None:
        """After a resize, give the static channel the same tokens as the tuned one."""
        if self.static is not None:
            self.static = torch.cat([self.static, self.weight.detach()[len(self.static) :]])[: len(self.weight)]


class FeatureDropout(nn.Dropout):
    """Drops the same features wherever a token recurs in a batch, so that two texts still agree on a shared word."""

    def __init__(self, config: TextClfConfig) -> None:
        super().__init__(config.embedding_dropout)
        self.config = config

    def forward(self, words: Tensor, ids: Tensor | None) -> Tensor:  # type: ignore[override]
        if ids is None or not self.training or not self.p:
            return super().forward(words)
        masks = super().forward(torch.ones_like(words)).flatten(0, 1)
        places = torch.arange(len(masks), device=ids.device)
        last_place = places.new_zeros(self.config.vocab_size).scatter_reduce(0, ids.flatten(), places, "amax")
        return words * masks[last_place[ids]]


class WordDropout(nn.Dropout):
    """Replaces whole words with zero vectors (Iyyer et al. 2015), and leaves the others at their size."""

    def forward(self, input: Tensor) -> Tensor:
        return input * super().forward(torch.ones_like(input[:, :, :1])).bool()


def freeze(table: nn.Embedding | nn.EmbeddingBag) -> None:
    """Turn the weight into a buffer. A parameter that was merely frozen would come back trainable from a reload."""
    weight = table.weight.detach()
    del table.weight
    table.register_buffer("weight", weight)
