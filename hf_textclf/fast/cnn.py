"""A convolution as a sum of looked-up rows: slot j of a window adds W_j · x, which depends on the token alone."""

from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from hf_textclf.fast.tokens import Tokens
from hf_textclf.fast.winners import BestWindows, pool
from hf_textclf.models.cnn import TextCNNModel, WindowFilters


def cnn_pooled(model: TextCNNModel, words: Tokens) -> Tensor:
    only_winners_count = model.config.pooling == "max" and not model.config.batch_norm
    if only_winners_count and model.config.num_hidden_layers == 1:
        return _max_pooled([stack[0] for stack in model.stacks], words)
    pooled = []
    for *lower, top in model.stacks:
        tokens = words
        for layer in lower:
            tokens = Tokens.of_positions(*_convolve(layer, tokens))
        pooled.append(_max_pooled([top], tokens) if only_winners_count else pool(model.pooler, *_convolve(top, tokens)))
    return torch.cat(pooled, dim=1)


def _max_pooled(layers: Sequence[WindowFilters], tokens: Tokens) -> Tensor:
    """The bias and the activation keep the order of a filter's windows, so they can follow the max."""
    shapes = np.array([(layer.size, layer.edge) for layer in layers])
    best = BestWindows.apply(tokens.table, _by_slot(layers).to(tokens.table.dtype), tokens.rows, tokens.lengths, shapes)
    return layers[0].activation(best + torch.cat([layer.convolution.bias for layer in layers]))  # type: ignore[misc]


def _convolve(layer: WindowFilters, tokens: Tokens) -> tuple[Tensor, Tensor]:
    products = tokens.projected(_by_slot([layer])).table.view(-1, layer.convolution.out_channels)
    windows = F.pad(tokens.rows, (layer.edge, layer.size - 1)).unfold(1, layer.size, 1)  # (texts, windows, size)
    slots = windows * layer.size + torch.arange(layer.size, device=windows.device)
    sums = F.embedding_bag(slots.flatten(0, 1), products, mode="sum").unflatten(0, windows.shape[:2])
    return layer.activate(sums + layer.convolution.bias, tokens.lengths)  # type: ignore[operator]


def _by_slot(layers: Sequence[WindowFilters]) -> Tensor:
    """The matrices W_j of every slot, one below the other: (slots × filters, features)."""
    return torch.cat([layer.convolution.weight.permute(2, 0, 1) for layer in layers]).flatten(0, 1)
