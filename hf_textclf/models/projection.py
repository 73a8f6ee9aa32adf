from collections.abc import Callable
from typing import Any, NamedTuple, Self

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .embedding import TokenVectors, Vectors, compute_dtype
from .tokens import look_up

MAX_KEPT_BYTES = 256 * 2**20
# A call with fewer tokens than this is no reason to project the whole vocabulary.
MIN_TOKENS_TO_KEEP = 256
VOCABULARY_BLOCK = 2048


class Kept(NamedTuple):
    """The vocabulary's projections, and enough of the weights to tell that they changed.

    Fused optimisers and writes through `.data` leave `_version` alone, so the first value of each row is compared too.
    """

    table: Tensor
    identities: list[tuple[Any, ...]]
    weight_column: Tensor
    embedding_columns: list[Tensor]


class TokenProjection(nn.Linear):
    """A linear map that multiplies each distinct token once, and keeps the vocabulary's results for prediction."""

    def __init__(self, in_features: int, out_features: int) -> None:
        super().__init__(in_features, out_features, bias=False)
        self._kept: Kept | None = None

    def project(self, vectors: Vectors, differentiable: bool = True) -> tuple[Tensor, Tensor]:
        """The projected table, and the batch's indices into it."""
        if torch.is_grad_enabled():
            self._kept = None
        elif isinstance(vectors, TokenVectors) and self._worth_keeping(vectors):
            return self._vocabulary(vectors), vectors.vocabulary_indices
        if differentiable:
            return self(vectors.table), vectors.indices
        return F.linear(vectors.table.detach(), self.weight.detach()), vectors.indices

    def dense(self, vectors: Vectors) -> Tensor:
        return look_up(*self.project(vectors))

    def _worth_keeping(self, vectors: TokenVectors) -> bool:
        if torch.compiler.is_exporting():
            return False
        wanted = vectors.ids.numel() >= MIN_TOKENS_TO_KEEP if vectors.keep is None else vectors.keep
        return wanted and len(vectors.weights[0]) * self.out_features * 4 <= MAX_KEPT_BYTES

    def _vocabulary(self, vectors: TokenVectors) -> Tensor:
        weight = self.weight
        dtype = compute_dtype(weight)
        identities = [(dtype,), *map(_identity, (weight, *vectors.weights))]
        kept = self._kept  # read once: another thread may replace it
        if kept and kept.identities == identities and torch.equal(kept.weight_column, weight[:, 0]):
            ids = vectors.ids.flatten()
            columns = (column.index_select(0, ids) for column in kept.embedding_columns)
            if all(map(torch.equal, columns, vectors.first_values)):
                return kept.table
        size = len(vectors.weights[0])
        table = torch.zeros(size + 1, self.out_features, dtype=dtype, device=weight.device)
        with torch.autocast(weight.device.type, enabled=False):
            for start in range(0, size, VOCABULARY_BLOCK):
                ids = torch.arange(start, min(start + VOCABULARY_BLOCK, size), device=weight.device)
                table[start + 1 : start + 1 + len(ids)] = F.linear(vectors.embedding(ids), weight)
        self._kept = Kept(table, identities, weight[:, 0].clone(), [each[:, 0].clone() for each in vectors.weights])
        return table

    def train(self, mode: bool = True) -> Self:
        if mode:
            self._kept = None
        return super().train(mode)

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        self._kept = None  # frees the old device's memory
        return super()._apply(fn, recurse)

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_kept": None}


def _identity(weight: Tensor) -> tuple[Any, ...]:
    return weight.data_ptr(), weight.shape, 0 if weight.is_inference() else weight._version
