from functools import cached_property

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .configuration import TextClfConfig
from .dropout import dropout
from .tokens import Layout, look_up

EMBEDDING_STD = 0.2
# oneDNN compiles a kernel for each new matrix shape, so tables grow in steps.
ROW_STEP = 64


class TokenEmbedding(nn.Embedding):
    """Static vectors are buffers, so no optimiser, weight decay or reload can move them."""

    static: Tensor | None

    def __init__(self, config: TextClfConfig) -> None:
        super().__init__(config.vocab_size, config.embedding_dim)
        self.scale = config.embedding_scale
        if config.embedding_mode == "static":
            vectors = self.weight.detach()
            del self.weight
            self.register_buffer("weight", vectors)
        multichannel = config.embedding_mode == "multichannel"
        self.register_buffer("static", self.weight.detach().clone() if multichannel else None)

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

    def forward(self, input: Tensor) -> Tensor:
        vectors = super().forward(input)
        if self.static is not None:
            # The first layer is linear, so summing the channels equals summing its two results.
            vectors = vectors + F.embedding(input, self.static)
        return vectors if self.scale == 1 else vectors * self.scale


class Vectors:
    """A batch as a table of vectors and indices into it. Row 0 is all zeros, and padding points at it."""

    def __init__(self, table: Tensor, indices: Tensor, layout: Layout) -> None:
        self.table = table  # [rows, features]
        self.indices = indices  # [texts, width]
        self.layout = layout

    @classmethod
    def per_position(cls, states: Tensor, layout: Layout) -> "Vectors":
        texts, width = states.shape[:2]
        indices = torch.arange(1, texts * width + 1, device=states.device).view(texts, width)
        return cls(as_table(states.flatten(0, 1)), layout.zero_padding(indices), layout)

    def dense(self) -> Tensor:
        return look_up(self.table, self.indices)

    def regularised(self, config: TextClfConfig) -> "Vectors":
        indices = self.indices
        if config.word_dropout:
            indices = indices * (torch.rand(indices.shape, device=indices.device) >= config.word_dropout)
        return Vectors(dropout(self.table, config.embedding_dropout, training=True), indices, self.layout)


class TokenVectors(Vectors):
    """Vectors that depend on the token alone. They are looked up only if a layer asks, once for each distinct token."""

    def __init__(self, embedding: nn.Module, ids: Tensor, layout: Layout, keep: bool | None) -> None:
        self.keep = keep
        self.embedding = embedding
        self.ids = ids
        self.layout = layout

    @cached_property
    def _distinct(self) -> Vectors:
        if torch.compiler.is_exporting() or self.ids.numel() < ROW_STEP:
            return Vectors.per_position(self.embedding(self.ids), self.layout)
        tokens, indices = self.ids.unique(return_inverse=True)
        return Vectors(as_table(self.embedding(tokens)), self.layout.zero_padding(indices + 1), self.layout)

    @property
    def table(self) -> Tensor:  # type: ignore[override]
        return self._distinct.table

    @property
    def indices(self) -> Tensor:  # type: ignore[override]
        return self._distinct.indices

    @cached_property
    def vocabulary_indices(self) -> Tensor:
        """Indices into a table of the whole vocabulary."""
        return self.layout.zero_padding(self.ids.int() + 1)

    @cached_property
    def weights(self) -> list[Tensor]:
        """The embedding's tables, each [vocabulary, features]."""
        return [each for each in (self.embedding.weight, getattr(self.embedding, "static", None)) if each is not None]  # type: ignore[misc]

    def read_rows(self, column: Tensor) -> Tensor:
        """A value for each token, cut down to this batch's tokens if they are far fewer than the vocabulary."""
        return column[self.ids] if 4 * self.ids.numel() < len(column) else column

    @cached_property
    def first_values(self) -> list[Tensor]:
        """From each table, the first value of the rows that this batch may read."""
        return [self.read_rows(table[:, 0]).contiguous() for table in self.weights]

    def dense(self) -> Tensor:
        return self.layout.zero_padding(self.embedding(self.ids))


def compute_dtype(values: Tensor) -> torch.dtype:
    """What a matrix product would cast the values to. Casting early halves the work of the steps before it."""
    device = values.device.type
    return torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else values.dtype


def as_table(rows: Tensor) -> Tensor:
    few = torch.compiler.is_exporting() or rows.shape[0] < ROW_STEP
    return F.pad(rows.to(compute_dtype(rows)), (0, 0, 1, 0 if few else -(rows.shape[0] + 1) % ROW_STEP))
