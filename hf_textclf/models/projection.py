from collections.abc import Callable
from typing import Any, NamedTuple, Self

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .embedding import TokenVectors, Vectors, compute_dtype
from .tokens import look_up

MAX_KEPT_BYTES = 256 * 2**20
# Fewer tokens than this are projected about as quickly as kept projections are checked.
MIN_TOKENS_TO_KEEP = 256
VOCABULARY_BLOCK = 2048


class Stamp(NamedTuple):
    """Enough of a weight to tell that it changed.

    Fused optimisers and writes through `.data` leave `_version` alone, so the first value of each row is compared too.
    """

    identity: tuple[Any, ...]
    column: Tensor

    @classmethod
    def of(cls, weight: Tensor) -> "Stamp":
        version = 0 if weight.is_inference() else weight._version
        return cls((weight.data_ptr(), version, weight.shape, weight.dtype, weight.device), weight[:, 0])

    def matches(self, other: "Stamp") -> bool:
        return self.identity == other.identity and torch.equal(self.column, other.column)


class TokenProjection(nn.Linear):
    """A linear map that multiplies each distinct token once, and keeps the vocabulary's results for prediction."""

    def __init__(self, in_features: int, out_features: int) -> None:
        super().__init__(in_features, out_features, bias=False)
        self._kept: tuple[list[Stamp], Tensor] | None = None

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
        if not vectors.keep or torch.compiler.is_exporting() or vectors.ids.numel() < MIN_TOKENS_TO_KEEP:
            return False
        return vectors.embedding.weight.shape[0] * self.out_features * 4 <= MAX_KEPT_BYTES  # type: ignore[index]

    def _vocabulary(self, vectors: TokenVectors) -> Tensor:
        embedding = vectors.embedding
        device = self.weight.device
        dtype = compute_dtype(self.weight)
        weights = [self.weight, *embedding.parameters(), *embedding.buffers()]
        stamps = [Stamp.of(weight) for weight in weights]
        kept = self._kept  # read once: another thread may replace it
        if kept and kept[1].dtype == dtype and all(map(Stamp.matches, stamps, kept[0])):
            return kept[1]
        size = len(weights[1])
        table = torch.zeros(size + 1, self.out_features, dtype=dtype, device=device)
        with torch.autocast(device.type, enabled=False):
            for ids in torch.arange(size, device=device).split(VOCABULARY_BLOCK):
                table[int(ids[0]) + 1 : int(ids[-1]) + 2] = F.linear(embedding(ids), self.weight)
        self._kept = [stamp._replace(column=stamp.column.clone()) for stamp in stamps], table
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
