"""The n-gram path with one row of gradient for each distinct bucket. torch's sparse gradient has one for each use."""

from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from hf_textclf.fast.products import sparse_product
from hf_textclf.kernels.training.sparse_rows import number_distinct, transposed
from hf_textclf.models.ngrams import NgramScores


def ngram_scores(ngrams: NgramScores, ids: Tensor, is_token: Tensor) -> Tensor:
    if not ngrams.sparse:
        return ngrams(ids, is_token)
    return WeightedRows.apply(ngrams.weight, *ngrams.weighted_buckets(ids, is_token))


class WeightedRows(torch.autograd.Function):
    """Σ weight × table[bucket] for each text."""

    @staticmethod
    def forward(ctx: Any, table: Tensor, buckets: Tensor, weights: Tensor) -> Tensor:
        ctx.shape, ctx.buckets, ctx.weights = table.shape, buckets.numpy(), weights.numpy()
        return F.embedding_bag(buckets, table.detach(), mode="sum", per_sample_weights=weights)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:  # type: ignore[override]
        counted = ctx.weights != 0
        distinct, places = number_distinct(ctx.buckets[counted])
        counts = counted.sum(1, np.int32)
        by_bucket = transposed(places, counts.cumsum(0, np.int32) - counts, ctx.weights[counted], len(distinct))
        rows = sparse_product(by_bucket, gradient.contiguous())
        indices = torch.from_numpy(distinct)[None]
        return torch.sparse_coo_tensor(indices, rows, ctx.shape, check_invariants=False), None, None
