from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor


class WinnersGradient(torch.autograd.Function):
    """Gives max-pooled window sums, computed without autograd, their gradient.

    Only each filter's winning window has one, so two sums of looked-up rows replace two dense matrix products.
    """

    @staticmethod
    def forward(
        ctx: Any, table: Tensor, weight: Tensor, bias: Tensor, best: Tensor, winners: Tensor, windows: Tensor
    ) -> Tensor:
        """`best` and `winners` are [texts, filters]. `windows` is [texts, windows, size], holding row × size + slot."""
        ctx.save_for_backward(table, weight, winners, windows)
        return best.clone()

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:  # type: ignore[override]
        table, weight, winners, windows = ctx.saved_tensors
        (_, width, size), filters = windows.shape, gradient.shape[1]
        # One entry for each slot of each winning window that dropout and the activation let through.
        filter_, text = gradient.T.nonzero().unbind(1)
        cells = text * filters + filter_
        won = windows.flatten(0, 1).index_select(0, text * width + winners.take(cells))
        slots = torch.arange(size, device=won.device)[:, None]
        table_rows = (won.T.int() // size).flatten()
        weight_rows = (filter_ + slots * filters).int().flatten()
        amounts = gradient.take(cells).to(table.dtype).repeat(size)

        table_gradient = weight_gradient = None
        if ctx.needs_input_grad[0]:
            order = _argsort(table_rows, len(table))
            entries = (each.index_select(0, order) for each in (table_rows, weight_rows, amounts))
            table_gradient = _grouped_sums(len(table), *entries, source=weight.to(table.dtype))
        if ctx.needs_input_grad[1]:
            weight_gradient = _grouped_sums(len(weight), weight_rows, table_rows, amounts, source=table)
        return table_gradient, weight_gradient, gradient.sum(0), None, None, None


def _grouped_sums(count: int, groups: Tensor, rows: Tensor, amounts: Tensor, *, source: Tensor) -> Tensor:
    """For each of `count` groups, the sum of amount × source[row] over its entries. `groups` is sorted."""
    starts = torch.searchsorted(groups, torch.arange(count, dtype=groups.dtype, device=groups.device), out_int32=True)
    return F.embedding_bag(rows, source.detach(), starts, mode="sum", per_sample_weights=amounts)


def _argsort(keys: Tensor, bound: int) -> Tensor:
    if keys.is_cpu and bound < 2**15:  # NumPy sorts 16-bit keys in linear time, ten times as fast
        return torch.from_numpy(keys.short().numpy().argsort(kind="stable"))
    return keys.argsort(stable=True)
