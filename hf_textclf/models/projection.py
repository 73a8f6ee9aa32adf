from collections.abc import Callable
from contextlib import nullcontext
from typing import Any, NamedTuple, Self

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .embedding import TokenVectors, Vectors, compute_dtype
from .tokens import look_up

MAX_KEPT_BYTES = 256 * 2**20  # for each layer, and half as much again for a copy in reduced precision
# A call with fewer tokens than this is no reason to project the whole vocabulary.
MIN_TOKENS_TO_KEEP = 256
VOCABULARY_BLOCK = 2048


class Kept(NamedTuple):
    """The vocabulary's projections, and enough of the weights to tell that they changed.

    Fused optimisers and writes through `.data` leave `_version` alone, so the first value of each row is compared too.
    """

    tables: dict[torch.dtype, Tensor]
    identities: list[tuple[Any, ...]]
    own_values: Tensor
    embedding_columns: list[Tensor]


class TokenProjection(nn.Linear):
    """A linear map that multiplies each distinct token once, and keeps the vocabulary's results for prediction."""

    def __init__(self, in_features: int, out_features: int) -> None:
        super().__init__(in_features, out_features, bias=False)
        self._kept: Kept | None = None

    def project(
        self, vectors: Vectors, bias: Tensor | None = None, differentiable: bool = True
    ) -> tuple[Tensor, Tensor]:
        """The projected table, and the batch's indices into it. A short `bias` goes to the first outputs."""
        if torch.is_grad_enabled():
            self._kept = None
        elif isinstance(vectors, TokenVectors) and self._worth_keeping(vectors):
            return self._vocabulary(vectors, bias), vectors.vocabulary_indices
        table = vectors.table
        with nullcontext() if differentiable else torch.no_grad():
            return self._linear(table, bias), vectors.indices

    def _linear(self, rows: Tensor, bias: Tensor | None) -> Tensor:
        return F.linear(rows, self.weight, None if bias is None else F.pad(bias, (0, self.out_features - len(bias))))

    def dense(self, vectors: Vectors) -> Tensor:
        return look_up(*self.project(vectors))

    def _worth_keeping(self, vectors: TokenVectors) -> bool:
        if torch.compiler.is_exporting():
            return False
        wanted = vectors.ids.numel() >= MIN_TOKENS_TO_KEEP if vectors.keep is None else vectors.keep
        return wanted and len(vectors.weights[0]) * self.out_features * 4 <= MAX_KEPT_BYTES

    def _vocabulary(self, vectors: TokenVectors, bias: Tensor | None) -> Tensor:
        weight = self.weight
        identities = [_identity(each) for each in (weight, *vectors.weights)]
        own_values = weight[:, 0] if bias is None else torch.cat([weight[:, 0], bias])
        kept = self._kept  # read once: another thread may replace it
        if not (kept and kept.identities == identities and _same_values(kept, own_values, vectors)):
            columns = [each[:, 0].clone() for each in vectors.weights]
            tables = {weight.dtype: self._project_vocabulary(vectors, bias)}
            kept = self._kept = Kept(tables, identities, own_values.clone(), columns)
        if (dtype := compute_dtype(weight)) not in kept.tables:
            kept.tables[dtype] = kept.tables[weight.dtype].to(dtype)
        return kept.tables[dtype]

    def _project_vocabulary(self, vectors: TokenVectors, bias: Tensor | None) -> Tensor:
        device, size = self.weight.device, len(vectors.weights[0])
        table = self.weight.new_empty(size + 1, self.out_features)
        with torch.autocast(device.type, enabled=False):
            table[0] = self._linear(self.weight.new_zeros(self.in_features), bias)
            for start in range(0, size, VOCABULARY_BLOCK):
                ids = torch.arange(start, min(start + VOCABULARY_BLOCK, size), device=device)
                table[start + 1 : start + 1 + len(ids)] = self._linear(vectors.embedding(ids), bias)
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


def _same_values(kept: Kept, own_values: Tensor, vectors: TokenVectors) -> bool:
    """Only the rows that this batch reads have to be current."""
    columns = map(vectors.read_rows, kept.embedding_columns)
    return torch.equal(kept.own_values, own_values) and all(map(torch.equal, columns, vectors.first_values))


def _identity(weight: Tensor) -> tuple[Any, ...]:
    return weight.data_ptr(), weight.shape, 0 if weight.is_inference() else weight._version
