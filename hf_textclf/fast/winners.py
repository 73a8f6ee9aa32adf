"""Max pooling has a sparse gradient: find each filter's winning window, then differentiate that one alone."""

from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from hf_textclf.fast.compiling import compiled
from hf_textclf.fast.products import linear
from hf_textclf.fast.tokens import Tokens
from hf_textclf.models.pooling import MaxPooling


class BestWindows(torch.autograd.Function):
    """max_i w · x[i : i+h] for the filters of several window sizes: (texts, sizes × filters).

    `weight` has a row for each size, slot of the window and filter, in that order. `shapes` has each size and its edge.
    """

    @staticmethod
    def forward(ctx: Any, table: Tensor, weight: Tensor, rows: Tensor, lengths: Tensor, shapes: np.ndarray) -> Tensor:
        products = _bits(linear(table, weight)).reshape(len(table), shapes[:, 0].sum(), -1)
        ctx.texts = rows.contiguous().numpy(), lengths.numpy(), shapes
        best, ctx.starts = _find_winners(products, *ctx.texts)
        ctx.save_for_backward(table, weight)
        return torch.from_numpy(best).flatten(1)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:  # type: ignore[override]
        table, weight = ctx.saved_tensors
        of_table, of_weight, amounts = _winning_products(gradient.contiguous().numpy(), ctx.starts, *ctx.texts)
        to_table = _sum_rows(weight, *_grouped(of_table, len(table), of_weight, amounts))
        return to_table, _sum_rows(table, *_grouped(of_weight, len(weight), of_table, amounts)), None, None, None


def pool(pooler: nn.Module, states: Tokens) -> Tensor:
    """What `pooler` gives. Max pooling of states is the case of windows of one word."""
    table, rows, lengths = states
    if not isinstance(pooler, MaxPooling):
        return pooler(states.dense(), lengths)
    _, starts = _find_winners(_bits(table[:, None]), rows.contiguous().numpy(), lengths.numpy(), np.array([[1, 0]]))
    return table.gather(0, rows.gather(1, torch.from_numpy(starts[:, 0]).long()))


def _bits(values: Tensor) -> np.ndarray:
    """NumPy has no bfloat16. That is the upper half of a float32, so a kernel can read the bits of either."""
    values = values.detach().contiguous()
    return (values.view(torch.uint16) if values.dtype == torch.bfloat16 else values.float().view(torch.uint32)).numpy()


@compiled
def _find_winners(
    products: np.ndarray, rows: np.ndarray, lengths: np.ndarray, shapes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each filter's largest sum of products, and the position where that window starts: (texts, sizes, filters)."""
    filters, shift = products.shape[2], np.uint32(32 - 8 * products.itemsize)
    best = np.full((len(rows), len(shapes), filters), -np.inf, np.float32)
    starts = np.zeros(best.shape, np.int32)
    sums = np.zeros(filters, np.float32)
    for text, length in enumerate(lengths):
        first_slot = 0
        for index, (size, edge) in enumerate(shapes):
            for start in range(-edge, max(length + edge - size, 0) + 1):
                for position in range(max(start, 0), min(start + size, length)):
                    row, slot = rows[text, position], first_slot + position - start
                    for f in range(filters):
                        sums[f] += np.uint32(products[row, slot, f] << shift).view(np.float32)
                for f in range(filters):
                    leader, leader_start, challenger = best[text, index, f], starts[text, index, f], sums[f]
                    holds = challenger <= leader  # false for NaN, which has to show
                    best[text, index, f] = leader if holds else challenger
                    starts[text, index, f] = leader_start if holds else np.int32(start)
                    sums[f] = 0
            first_slot += size
    return best, starts


@compiled
def _winning_products(
    gradient: np.ndarray, starts: np.ndarray, rows: np.ndarray, lengths: np.ndarray, shapes: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each product in a winning window that has a gradient: its row of the table, of the weights, and that gradient."""
    texts, _, filters = starts.shape
    most = texts * shapes[:, 0].sum() * filters
    of_table, of_weight, amounts = np.empty(most, np.int32), np.empty(most, np.int32), np.empty(most, np.float32)
    count = 0
    for text, length in enumerate(lengths):
        weight_row = 0
        for index, size in enumerate(shapes[:, 0]):
            for slot in range(size):
                for f in range(filters):
                    position, amount = starts[text, index, f] + slot, gradient[text, index * filters + f]
                    inside = min(max(position, 0), length - 1)
                    of_table[count], of_weight[count], amounts[count] = rows[text, inside], weight_row, amount
                    count += (amount != 0) & (position == inside)  # an `if` would be guessed wrong half the time
                    weight_row += 1
    return of_table[:count], of_weight[:count], amounts[:count]


@compiled
def _grouped(groups: np.ndarray, count: int, rows: np.ndarray, amounts: np.ndarray) -> tuple[np.ndarray, ...]:
    """A counting sort: the rows in the order of their groups, where each group starts, and the amounts."""
    starts = np.zeros(count, np.int32)
    for group in groups:
        starts[group] += 1
    starts[:] = starts.cumsum()
    sorted_rows, sorted_amounts = np.empty_like(rows), np.empty_like(amounts)
    for entry, group in enumerate(groups):
        starts[group] -= 1
        sorted_rows[starts[group]], sorted_amounts[starts[group]] = rows[entry], amounts[entry]
    return sorted_rows, starts, sorted_amounts


def _sum_rows(source: Tensor, *grouped: np.ndarray) -> Tensor:
    """For each group, Σ amount × source[row]."""
    rows, starts, amounts = map(torch.from_numpy, grouped)
    return F.embedding_bag(rows, source.detach(), starts, mode="sum", per_sample_weights=amounts.to(source.dtype))
