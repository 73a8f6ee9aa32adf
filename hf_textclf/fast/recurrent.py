"""The LSTM and RCNN families. W_x x is found once for each distinct token, and no step is spent on padding."""

from typing import Any

import torch
from torch import Tensor, nn

from hf_textclf.fast.dropout import dropout
from hf_textclf.fast.tokens import Tokens
from hf_textclf.fast.winners import pool
from hf_textclf.models.layout import reverse
from hf_textclf.models.lstm import TextLSTMModel
from hf_textclf.models.rcnn import TextRCNNModel, state_before
from hf_textclf.models.recurrence import Recurrence

# With fewer texts, calling a step's operations costs more than torch's kernel loses on tokens that repeat.
MIN_TEXTS_TO_STEP = 16


def lstm_pooled(model: TextLSTMModel, tokens: Tokens) -> Tensor:
    lengths = tokens.lengths
    for layer in model.layers:
        h = [_states(cell, tokens.reversed() if backwards else tokens) for backwards, cell in enumerate(layer)]
        if layer is model.layers[-1] and model.config.pooling in ("max", "mean"):
            # These pool each feature alone and in any order, so the states need not be turned back and joined.
            return torch.cat([pool(model.pooler, direction, lengths) for direction in h], dim=1)
        joined = torch.cat([h[0], *(reverse(backward, lengths) for backward in h[1:])], dim=2)
        tokens = Tokens.of_positions(dropout(model.dropout, joined), lengths)
    return model.pooler(joined, lengths)


def rcnn_pooled(model: TextRCNNModel, words: Tokens) -> Tensor:
    size = model.config.hidden_size
    c_l = _context(model.left, model.dropout, words)
    c_r = reverse(_context(model.right, model.dropout, words.reversed()), words.lengths)
    W_l, W_e, W_r = model.latent.weight.split([size, model.config.embedding_dim, size], dim=1)
    from_words = words.projected(W_e, model.latent.bias).dense().flatten(0, 1)
    sums = from_words.addmm(c_l.flatten(0, 1), W_l.T).addmm(c_r.flatten(0, 1), W_r.T)
    return pool(model.pooler, sums.unflatten(0, words.rows.shape), words.lengths).tanh()  # tanh keeps the order


def _context(layers: Any, between: nn.Dropout, words: Tokens) -> Tensor:
    first, *upper = layers
    h = _states(first, words)
    for layer in upper:
        h = _states(layer, Tokens.of_positions(dropout(between, h), words.lengths))
    return state_before(h)


def _states(layer: Recurrence, tokens: Tokens) -> Tensor:
    if not torch.is_grad_enabled() and len(tokens.lengths) >= MIN_TEXTS_TO_STEP:
        return _states_without_padding(layer, tokens.projected(layer.W_x, layer.b))
    return layer(tokens.dense()) if layer.kernel else layer.unroll(tokens.projected(layer.W_x, layer.b).dense())


def _states_without_padding(layer: Recurrence, from_x: Tokens) -> Tensor:
    """With the longest text first, those that go on to the next step are always the first rows."""
    order = from_x.lengths.argsort(descending=True)
    by_step = from_x.rows[order].T.contiguous()
    going_on = (from_x.lengths > torch.arange(len(by_step))[:, None]).sum(1).tolist()
    states = from_x.table.new_zeros(*from_x.rows.shape, layer.size)
    h = c = layer.b.new_zeros(len(order), layer.size)
    for position, count in enumerate(going_on):
        h, c = layer.step(from_x.table.index_select(0, by_step[position, :count]), h[:count], c[:count])
        states[:, position].index_copy_(0, order[:count], h.to(states.dtype))
    return states
