"""The attention family, in groups of texts of similar length that stay in the CPU's cache."""

from collections.abc import Iterator

import torch
import torch.nn.functional as F
from torch import Tensor

from hf_textclf.fast.dropout import dropout
from hf_textclf.fast.tokens import Tokens, for_products
from hf_textclf.fast.winners import pool
from hf_textclf.models.attention import EncoderLayer, SelfAttention, TextAttentionModel

POSITIONS_PER_GROUP = 2048


def attention_pooled(model: TextAttentionModel, words: Tokens) -> Tensor:
    words = words._replace(table=model.input(words.table))
    order = words.lengths.argsort(descending=True)
    pooled = [_encode(model, words.select(order[texts])) for texts in _groups(words.lengths[order].tolist())]
    return torch.cat(pooled)[order.argsort()]


def _groups(falling_lengths: list[int]) -> Iterator[slice]:
    start = 0
    while start < len(falling_lengths):
        end = start + max(POSITIONS_PER_GROUP // falling_lengths[start], 1)
        yield slice(start, end)
        start = end


def _encode(model: TextAttentionModel, words: Tokens) -> Tensor:
    x = for_products(model.input_norm(model.positions(words.dense())))
    for layer in model.layers:
        mixed = _attend(layer, x, words.lengths)
        if isinstance(layer, EncoderLayer):
            x = layer.attention_norm(x + dropout(layer.dropout, layer.attention_output(mixed)))
            mixed = layer.output_norm(x + dropout(layer.dropout, layer.contract(F.gelu(layer.expand(x)))))
        x = mixed
    return pool(model.pooler, x, words.lengths)


def _attend(layer: SelfAttention, x: Tensor, lengths: Tensor) -> Tensor:
    """In bfloat16, two plain products beat torch's kernel, its backward pass most of all."""
    if x.dtype != torch.bfloat16 or x.shape[1] > POSITIONS_PER_GROUP:
        return SelfAttention.forward(layer, x, lengths)
    q, k, v = layer.heads(x)
    return (layer.weights(q, k, lengths) @ v).transpose(1, 2).flatten(2)
