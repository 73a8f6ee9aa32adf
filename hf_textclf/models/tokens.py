from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import torch
import torch.nn.functional as F
from torch import Tensor


@dataclass
class Layout:
    """Where the real tokens of a batch stand once each text is moved to the left edge and cut to the limit."""

    lengths: Tensor  # [texts]
    width: int
    padded: bool  # False promises that every position is real, so masking can be skipped
    order: Tensor | None = None  # [texts, width]: the input position that each one came from, if any moved

    @classmethod
    def of(cls, inputs: Tensor, attention_mask: Tensor | None, max_tokens: int) -> "Layout":
        texts, width = inputs.shape[:2]
        exporting = torch.compiler.is_exporting()
        if not exporting and width and (attention_mask is None or bool(attention_mask.all())):
            width = min(width, max_tokens)
            return cls(torch.full((texts,), width, device=inputs.device), width, padded=False)
        real = inputs.new_ones((texts, width), dtype=torch.bool) if attention_mask is None else attention_mask.bool()
        lengths = real.sum(1).clamp(max=max_tokens)
        if not exporting and width and not bool((real[:, 1:] > real[:, :-1]).any()):
            return cls(lengths, min(width, max_tokens), padded=True)
        # The spare position gives a batch of empty texts a width.
        real = torch.cat([real, real.new_zeros(texts, 1)], dim=1)
        positions = torch.arange(width + 1, device=inputs.device)
        order = torch.where(real, positions, positions + width + 1).argsort(dim=1)
        # Not a slice, whose width torch 2.11's exporter takes to depend on the data.
        order = order.index_select(1, torch.arange(torch.sym_min(width + 1, max_tokens), device=inputs.device))
        return cls(lengths, order.shape[1], padded=True, order=order)

    @cached_property
    def positions(self) -> Tensor:
        return torch.arange(self.width, device=self.lengths.device)

    @cached_property
    def mask(self) -> Tensor:
        return self.positions < self.lengths[:, None]

    @cached_property
    def shortest(self) -> int:
        """Positions before this one are real in every text. An export cannot depend on it."""
        return int(self.lengths.min()) if self.padded else self.width

    def blocks(self, tokens: int) -> Iterator[tuple[slice, "Layout"]]:
        """Consecutive texts with about this many positions, and their own layout."""
        count = max(tokens // self.width, 1)
        for start in range(0, len(self.lengths), count):
            yield slice(start, start + count), Layout(self.lengths[start : start + count], self.width, self.padded)

    def zero_padding(self, values: Tensor) -> Tensor:
        if not self.padded:
            return values
        if values.dim() == 2:
            return values * self.mask  # vectorised on a CPU, which masked_fill is not
        return values.masked_fill(~self.mask[:, :, None], 0)

    def arrange(self, inputs: Tensor) -> Tensor:
        """Ids or vectors in this layout, with zeros for padding."""
        if self.order is None:
            return self.zero_padding(inputs[:, : self.width])
        spare = inputs.new_zeros(inputs.shape[0], 1, *inputs.shape[2:])
        return self.zero_padding(take_positions(torch.cat([inputs, spare], dim=1), self.order))

    def restore(self, states: Tensor, input_width: int) -> Tensor:
        """[texts, width, features] back at the input's own positions; padding and cut tokens get zeros."""
        states = self.zero_padding(states)
        if self.order is None:
            return F.pad(states, (0, 0, 0, input_width - self.width))
        restored = states.new_zeros(states.shape[0], input_width + 1, states.shape[2])
        return restored.scatter(1, self.order[:, :, None].expand_as(states), states)[:, :input_width]

    def reverse(self, values: Tensor) -> Tensor:
        """Each text backwards within its own length, so that padding stays at the end."""
        if not self.padded:
            return values.flip(1)
        backwards = self.lengths[:, None] - 1 - self.positions
        return take_positions(values, torch.where(self.mask, backwards, self.positions))


def take_positions(values: Tensor, positions: Tensor) -> Tensor:
    """values[text, positions[text, i]] for [texts, width] or [texts, width, features]."""
    if values.dim() == 2:
        return values.gather(1, positions)
    starts = torch.arange(values.shape[0], device=values.device)[:, None] * values.shape[1]
    return look_up(values.flatten(0, 1), positions + starts)


def look_up(table: Tensor, indices: Tensor) -> Tensor:
    """Rows of a table. On a CPU its gradient is quicker than F.embedding's."""
    return table.index_select(0, indices.flatten()).view(*indices.shape, table.shape[1])
