"""A batch as a table of its distinct tokens' vectors. A first layer is linear, so it need multiply each only once."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from hf_textclf.fast.dropout import dropout
from hf_textclf.fast.products import linear, padding_rows, to_autocast_dtype
from hf_textclf.kernels.training.sparse_rows import number_distinct
from hf_textclf.models.encoder import TextClfModel
from hf_textclf.models.layout import Layout, look_up, reverse


class Tokens(NamedTuple):
    table: Tensor  # (rows, features); of words and states, row 0 is all zeros
    rows: Tensor  # (texts, width): each position's row
    lengths: Tensor  # (texts,)

    @classmethod
    def embedded(cls, model: TextClfModel, ids: Tensor, layout: Layout) -> "Tokens":
        lengths = layout.lengths
        width = int(lengths.max())
        distinct, places = map(torch.from_numpy, number_distinct(ids[:, :width].numpy().ravel()))
        kept = layout.is_token[:, :width]
        if model.word_dropout.training:
            kept = kept & (torch.rand(kept.shape) >= model.word_dropout.p)
        vectors = dropout(model.embedding_dropout, to_autocast_dtype(model.embeddings(distinct)))
        return cls(_with_zero_row(vectors), (places.view(kept.shape).long() + 1) * kept, lengths)

    @classmethod
    def of_positions(cls, states: Tensor, lengths: Tensor) -> "Tokens":
        """Wrap hidden states, in which every position has a row of its own."""
        vectors = to_autocast_dtype(states.flatten(0, 1))
        return cls(_with_zero_row(vectors), torch.arange(1, len(vectors) + 1).view(states.shape[:2]), lengths)

    def dense(self) -> Tensor:
        return look_up(self.table, self.rows)

    def projected(self, weight: Tensor, bias: Tensor | None = None) -> "Tokens":
        return self._replace(table=linear(self.table, weight, bias))

    def reversed(self) -> "Tokens":
        return self._replace(rows=reverse(self.rows, self.lengths))

    def select(self, texts: Tensor | slice) -> "Tokens":
        lengths = self.lengths[texts]
        return Tokens(self.table, self.rows[texts, : int(lengths.max())], lengths)


def _with_zero_row(vectors: Tensor) -> Tensor:
    return F.pad(vectors, (0, 0, 1, padding_rows(len(vectors) + 1)))
