from typing import Literal

import torch
import torch.nn.functional as F
from huggingface_hub.dataclasses import strict
from torch import Tensor, nn

from .classification import TextClfForSequenceClassification
from .configuration import TextClfConfig
from .dropout import dropout
from .embedding import Vectors, compute_dtype
from .encoder import Encoding, TextClfModel
from .pooling import Pooler
from .projection import TokenProjection
from .tokens import Layout

MAX_PLAIN_WEIGHTS = 2**25


@strict
class TextAttentionConfig(TextClfConfig):
    model_type = "textclf_attention"
    positive_fields = (
        *TextClfConfig.positive_fields,
        *("hidden_size", "intermediate_size", "num_hidden_layers", "num_attention_heads", "max_position_embeddings"),
    )

    attention_form: Literal["multi_head", "inner_product"] = "multi_head"
    hidden_size: int = 128
    intermediate_size: int = 256
    num_hidden_layers: int = 2
    num_attention_heads: int = 4
    max_position_embeddings: int = 512
    hidden_dropout: float | int = 0.1
    layer_norm_eps: float = 1e-12
    layers_pretrained: bool = False  # a record of their origin: such layers need a lower learning rate
    pooling: Literal["mean", "max", "attention"] = "mean"

    def validate_heads(self) -> None:
        if self.num_attention_heads and self.hidden_size % self.num_attention_heads:
            raise ValueError(
                f"hidden_size {self.hidden_size} must be a multiple of num_attention_heads {self.num_attention_heads}"
            )


def attend(
    query: Tensor, key: Tensor, value: Tensor, layout: Layout, scale: float, keep_weights: bool
) -> tuple[Tensor, Tensor | None]:
    """Mix values ([texts, heads, width, size]) by softmax(scale · query · key), over real keys only."""
    # An empty text attends to its first position: a row with no key at all would be NaN.
    visible = (layout.mask | (layout.positions == 0))[:, None, None] if layout.padded else None
    # On a CPU in bfloat16, two plain products beat the fused kernel, its backward pass most of all.
    plain = (
        query.is_cpu and query.dtype == torch.bfloat16 and query.shape[:3].numel() * layout.width <= MAX_PLAIN_WEIGHTS
    )
    if not keep_weights and not plain:
        return F.scaled_dot_product_attention(query, key, value, visible, scale=scale), None
    scores = (query * scale) @ key.mT
    weights = (scores if visible is None else scores.masked_fill(~visible, -torch.inf)).softmax(-1)
    return weights @ value, weights if keep_weights else None


class InnerProductLayer(nn.Module):
    def forward(self, states: Tensor, layout: Layout, keep_weights: bool) -> tuple[Tensor, Tensor | None]:
        words = states[:, None]
        mixed, weights = attend(words, words, words, layout, 1.0, keep_weights)
        return mixed.squeeze(1), weights


class MultiHeadLayer(nn.Module):
    """Laid out as in BERT, with normalisation after each residual, so that BERT's layers can be copied in."""

    def __init__(self, config: TextAttentionConfig) -> None:
        super().__init__()
        size = config.hidden_size
        self.heads = config.num_attention_heads
        self.dropout_rate = config.hidden_dropout
        self.query_key_value = nn.Linear(size, 3 * size)
        self.attention_output = nn.Linear(size, size)
        self.attention_norm = nn.LayerNorm(size, eps=config.layer_norm_eps)
        self.expand = nn.Linear(size, config.intermediate_size)
        self.contract = nn.Linear(config.intermediate_size, size)
        self.output_norm = nn.LayerNorm(size, eps=config.layer_norm_eps)

    def forward(self, states: Tensor, layout: Layout, keep_weights: bool) -> tuple[Tensor, Tensor | None]:
        query, key, value = self.query_key_value(states).unflatten(2, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        mixed, weights = attend(query, key, value, layout, query.shape[3] ** -0.5, keep_weights)
        update = self.attention_output(mixed.transpose(1, 2).flatten(2))
        states = self.attention_norm(states + dropout(update, self.dropout_rate, self.training))
        update = self.contract(F.gelu(self.expand(states)))
        return self.output_norm(states + dropout(update, self.dropout_rate, self.training)), weights


class Positions(nn.Embedding):
    def reset_parameters(self) -> None:
        nn.init.normal_(self.weight, std=0.02)


class TextAttentionModel(TextClfModel):
    """Vaswani et al. 2017, or the plain form: word vectors mixed by the softmax of their inner products."""

    config_class = TextAttentionConfig
    tokens_per_batch = 2048

    def build(self, config: TextAttentionConfig) -> int:
        self.plain = config.attention_form == "inner_product"
        size = config.embedding_dim if self.plain else config.hidden_size
        self.input = TokenProjection(config.embedding_dim, size) if config.embedding_dim != size else None
        if not self.plain:
            self.positions = Positions(config.max_position_embeddings, size)
            self.input_norm = nn.LayerNorm(size, eps=config.layer_norm_eps)
        self.layers = nn.ModuleList(
            InnerProductLayer() if self.plain else MultiHeadLayer(config) for _ in range(config.num_hidden_layers)
        )
        self.pooler = Pooler(config.pooling, size)
        return size

    def encode(self, vectors: Vectors, keep_states: bool, keep_attentions: bool) -> Encoding:
        layout = vectors.layout
        states = vectors.dense() if self.input is None else self.input.dense(vectors)
        if not self.plain:
            # Positions repeat, so that a text may be longer than the table.
            states = self.input_norm(states + self.positions(layout.positions % self.positions.num_embeddings))
        states = states.to(compute_dtype(states))
        layers, attentions = [], []
        for layer in self.layers:
            states, weights = layer(states, layout, keep_attentions)
            layers.append(states)
            attentions.append(weights)
        return Encoding(self.pooler(states, layout), layers, attentions if keep_attentions else ())


class TextAttentionForSequenceClassification(TextClfForSequenceClassification):
    config_class = TextAttentionConfig
    encoder_class = TextAttentionModel
