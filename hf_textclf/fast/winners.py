"""Max pooling has a sparse gradient: find each filter's winning window, then differentiate that one alone."""

from typing import Any

import numpy as np
import torch
from numba import njit
from torch import Tensor, nn

from hf_textclf.fast.tokens import Tokens
from hf_textclf.models.pooling import MaxPooling

compiled = njit(cache=True, nogil=True, fastmath={"contract"})


class BestWindows(torch.autograd.Function):
    """max_i w · x[i : i+h] for the filters of several window sizes, (texts, sizes × filters).

    `weight` has a row for each size, slot of the window and filter, in that order. `shapes` has each size and its edge.
    """

    @staticmethod
    def forward(ctx: Any, table: Tensor, weight: Tensor, rows: Tensor, lengths: Tensor, shapes: np.ndarray) -> Tensor:
        products = (table @ weight.T).float().numpy()
        best, ctx.starts = _find_winners(products, rows.numpy(), lengths.numpy(), shapes)
        ctx.shapes = shapes
        ctx.save_for_backward(table, weight, rows, lengths)
        return torch.from_numpy(best).flatten(1)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:  # type: ignore[override]
        table, weight, rows, lengths = (each.numpy() for each in map(Tensor.detach, ctx.saved_tensors))
        by_filter = gradient.contiguous().view(ctx.starts.shape).numpy()
        to_table, to_weight = _winners_gradient(by_filter, ctx.starts, table, weight, rows, lengths, ctx.shapes)
        return torch.from_numpy(to_table), torch.from_numpy(to_weight), None, None, None


def pool(pooler: nn.Module, states: Tensor, lengths: Tensor) -> Tensor:
    """What `pooler` gives. Max pooling of states is the case of windows of one word."""
    if not isinstance(pooler, MaxPooling):
        return pooler(states, lengths)
    texts, width = states.shape[:2]
    values = states.detach().float().reshape(texts * width, -1).contiguous().numpy()
    rows = np.arange(texts * width).reshape(texts, width)
    _, starts = _find_winners(values, rows, lengths.numpy(), np.array([[1, 0]]))
    return states.gather(1, torch.from_numpy(starts).long()).squeeze(1)


def best_windows(tokens: Tokens, weight: Tensor, shapes: list[tuple[int, int]]) -> Tensor:
    return BestWindows.apply(tokens.table.float(), weight, tokens.rows.contiguous(), tokens.lengths, np.array(shapes))


@compiled
def _find_winners(
    products: np.ndarray, rows: np.ndarray, lengths: np.ndarray, shapes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each filter's largest sum of products, and the position where that window starts: (texts, sizes, filters)."""
    filters = products.shape[1] // shapes[:, 0].sum()
    best = np.full((len(rows), len(shapes), filters), -np.inf, np.float32)
    starts = np.zeros(best.shape, np.int32)
    sums = np.empty(filters, np.float32)
    for text, length in enumerate(lengths):
        first_slot = 0
        for index, (size, edge) in enumerate(shapes):
            for start in range(-edge, max(length + edge - size, 0) + 1):
                sums[:] = 0
                for position in range(max(start, 0), min(start + size, length)):
                    column = (first_slot + position - start) * filters
                    _add(sums, products[rows[text, position], column : column + filters], np.float32(1))
                _keep_larger(best[text, index], starts[text, index], sums, np.int32(start))
            first_slot += size
    return best, starts


@compiled
def _winners_gradient(
    gradient: np.ndarray,
    starts: np.ndarray,
    table: np.ndarray,
    weight: np.ndarray,
    rows: np.ndarray,
    lengths: np.ndarray,
    shapes: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    to_table, to_weight = np.zeros_like(table), np.zeros_like(weight)
    at = 0  # the row of `weight`, which stays in the cache while all the texts go by
    for index, size in enumerate(shapes[:, 0]):
        for slot in range(size):
            for filter_ in range(gradient.shape[2]):
                for text, length in enumerate(lengths):
                    amount, position = gradient[text, index, filter_], starts[text, index, filter_] + slot
                    if amount != 0 and 0 <= position < length:
                        row = rows[text, position]
                        _add(to_weight[at], table[row], amount)
                        _add(to_table[row], weight[at], amount)
                at += 1
    return to_table, to_weight


@compiled
def _add(total: np.ndarray, values: np.ndarray, times: np.float32) -> None:
    for i in range(len(total)):
        total[i] += times * values[i]


@compiled
def _keep_larger(best: np.ndarray, starts: np.ndarray, sums: np.ndarray, start: np.int32) -> None:
    for i in range(len(best)):
        holds = sums[i] <= best[i]  # false for NaN, which has to show
        starts[i] = starts[i] if holds else start
        best[i] = best[i] if holds else sums[i]
