"""Padding, dealt with once.

A caller may pad on either side. The layers always get each text at the left edge, followed by zeros, with its length.
"""

from typing import NamedTuple, Self

import torch
import torch.nn.functional as F
from torch import Tensor

from .configuration import TextClfConfig

_AFTER_EVERY_TOKEN = 2**40


class Layout(NamedTuple):
    """Where each token of the left-aligned batch stood in the input. Of pairs, all the first texts come first."""

    origins: Tensor  # (texts, width): its number among all the input's positions, from 1; 0 for padding

    @classmethod
    def of(cls, config: TextClfConfig, inputs: Tensor, mask: Tensor | None, types: Tensor | None = None) -> Self:
        """`mask` and `types` are a tokenizer's `attention_mask` and `token_type_ids`."""
        rows, positions = inputs.shape[:2]
        numbers = torch.arange(1, rows * positions + 1, device=inputs.device).view(rows, positions)
        if mask is not None:
            numbers = numbers * mask.bool()
        if config.text_pairs:
            if types is None:
                raise ValueError("This model compares two texts: pass token_type_ids, as tokenizer(a, b) gives them")
            numbers = torch.cat([numbers * (types == 0), numbers * (types != 0)])
        numbers = F.pad(numbers, (0, 1))  # so that even a batch of empty texts has a width
        padding_last = numbers.masked_fill(numbers == 0, _AFTER_EVERY_TOKEN).sort(dim=1).values
        if config.max_tokens:  # not a slice, whose width torch 2.11 exports as if it depended on the data
            kept = torch.arange(min(positions + 1, config.max_tokens), device=inputs.device)
            padding_last = padding_last.index_select(1, kept)
        return cls(padding_last % _AFTER_EVERY_TOKEN)

    @property
    def is_token(self) -> Tensor:
        return self.origins > 0

    @property
    def lengths(self) -> Tensor:
        """An empty text is read as one zero vector, which spares every layer a special case."""
        return self.is_token.sum(1).clamp(min=1)

    def arrange(self, inputs: Tensor) -> Tensor:
        """Ids or vectors, from the input's positions to the left edge."""
        padding = inputs.new_zeros(1, *inputs.shape[2:])
        return look_up(torch.cat([padding, inputs.flatten(0, 1)]), self.origins)

    def restore(self, states: Tensor, shape: torch.Size) -> Tensor:
        """States, back at the positions of an input of that shape. Padding, and tokens that were cut, get zeros."""
        restored = states.new_zeros(1 + shape[0] * shape[1], *states.shape[2:])
        return restored.index_put((self.origins,), states)[1:].unflatten(0, shape[:2])

    def restore_square(self, weights: Tensor, shape: torch.Size) -> Tensor:
        """The same for attention weights, (texts, heads, width, width), whose rows and columns both move."""
        moves = F.one_hot((self.origins - 1) % shape[1], shape[1]) * self.is_token[:, :, None]
        columns_moved = weights @ moves[:, None].to(weights.dtype)  # (texts, heads, width, positions)
        return self.restore(columns_moved.transpose(1, 2), shape).transpose(1, 2)


def real_positions(states: Tensor, lengths: Tensor) -> Tensor:
    """(texts, width, 1): False for padding."""
    return (torch.arange(states.shape[1], device=states.device) < lengths[:, None])[:, :, None]


def reverse(states: Tensor, lengths: Tensor) -> Tensor:
    """Each text backwards within its own length, so that its padding stays at the end."""
    texts, width = states.shape[:2]
    positions = torch.arange(width, device=states.device)
    mirrored = torch.where(positions < lengths[:, None], lengths[:, None] - 1 - positions, positions)
    return look_up(states.flatten(0, 1), mirrored + width * torch.arange(texts, device=states.device)[:, None])


def look_up(table: Tensor, rows: Tensor) -> Tensor:
    """table[rows], with a quicker gradient."""
    return table.index_select(0, rows.flatten()).unflatten(0, rows.shape)
