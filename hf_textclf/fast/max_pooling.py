"""Max pooling with a sparse gradient: only each filter's best window is differentiated."""

from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from hf_textclf.fast.products import linear, sparse_product
from hf_textclf.fast.tokens import Tokens
from hf_textclf.kernels.training.max_pooling import LANES, best_windows, window_gradients
from hf_textclf.kernels.training.sparse_rows import transposed
from hf_textclf.models.pooling import MaxPooling


class BestWindows(torch.autograd.Function):
    """max_i w · x[i : i+h] for the filters of several window sizes: (texts, sizes × filters).

    `weight` has a row for each size, slot of the window and filter, in that order. `shapes` has each size and its edge.
    """

    @staticmethod
    def forward(ctx: Any, table: Tensor, weight: Tensor, rows: Tensor, lengths: Tensor, shapes: np.ndarray) -> Tensor:
        products = linear(table, weight).reshape(len(table), int(shapes[:, 0].sum()), -1)
        ctx.texts = rows.contiguous().numpy(), lengths.numpy(), shapes
        best, ctx.starts = _best_windows(products, *ctx.texts)
        ctx.save_for_backward(table, weight)
        return torch.from_numpy(best).flatten(1)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:  # type: ignore[override]
        table, weight = ctx.saved_tensors
        by_filter = (
            each.transpose(1, 2, 0).copy() for each in (gradient.numpy().reshape(ctx.starts.shape), ctx.starts)
        )
        to_products = window_gradients(*by_filter, *ctx.texts)  # sparse: (rows of the weights, rows of the table)
        to_table = sparse_product(transposed(*to_products, len(table)), weight)
        return to_table, sparse_product(to_products, table), None, None, None


def pool(pooler: nn.Module, states: Tokens) -> Tensor:
    """Apply `pooler` to the states. Max pooling is the case of windows of one word."""
    table, rows, lengths = states
    if not isinstance(pooler, MaxPooling):
        return pooler(states.dense(), lengths)
    _, starts = _best_windows(table[:, None], rows.contiguous().numpy(), lengths.numpy(), np.array([[1, 0]]))
    return table.gather(0, rows.gather(1, torch.from_numpy(starts[:, 0]).long()))


def _best_windows(products: Tensor, *texts: np.ndarray) -> list[np.ndarray]:
    filters, products = products.shape[2], products.detach()
    if filters % LANES:
        products = F.pad(products, (0, -filters % LANES))
    values = products.view(torch.uint16) if products.dtype == torch.bfloat16 else products.float()
    return [np.ascontiguousarray(each[:, :, :filters]) for each in best_windows(values.contiguous().numpy(), *texts)]
