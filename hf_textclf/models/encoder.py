"""Embed, encode, pool: what every family does before the head. A family supplies `encode`."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from transformers.modeling_outputs import BaseModelOutputWithPooling
from transformers.utils import can_return_tuple

from .configuration import TextClfConfig
from .embedding import FeatureDropout, TokenEmbedding, WordDropout
from .layout import Layout
from .pretrained import TextClfPreTrainedModel


class Encoding(NamedTuple):
    pooled: Tensor  # (texts, features)
    states: Sequence[Tensor]  # what enters the first layer, then what each layer gives: (texts, width, any)


class TextClfModel(TextClfPreTrainedModel):
    features: int  # the width of the pooled vector

    def __init__(self, config: TextClfConfig) -> None:
        super().__init__(config)
        self.embeddings: nn.Module = TokenEmbedding(config)
        self.embedding_dropout = FeatureDropout(config)
        self.word_dropout = WordDropout(config.word_dropout)

    def encode(self, words: Tensor, lengths: Tensor) -> Encoding:
        """`words` is (texts, width, embedding_dim), with zeros after each text's length, which is at least 1."""
        raise NotImplementedError

    def attention_weights(self, states: Sequence[Tensor], lengths: Tensor) -> list[Tensor]:
        """(texts, heads, width, width) for each layer that attends."""
        return []

    @can_return_tuple
    def forward(
        self,
        input_ids: Tensor | None = None,
        attention_mask: Tensor | None = None,
        inputs_embeds: Tensor | None = None,
        token_type_ids: Tensor | None = None,
        output_hidden_states: bool | None = None,
        output_attentions: bool | None = None,
    ) -> BaseModelOutputWithPooling:
        """States stand at the input's own positions. A pair's `pooler_output` is its two vectors, end to end."""
        ids = None if input_ids is None else input_ids.long()  # a tokenizer gives floats if every text is empty
        if inputs_embeds is None:
            if ids is None:
                raise ValueError("Pass input_ids or inputs_embeds")
            inputs_embeds = self.embeddings(ids)
        layout, shape = Layout.of(self.config, inputs_embeds, attention_mask, token_type_ids), inputs_embeds.shape
        words = layout.arrange(self.word_dropout(self.embedding_dropout(inputs_embeds, ids)))
        pooled, states = self.encode(words, layout.lengths)

        outputs: dict[str, Any] = {"last_hidden_state": layout.restore(states[-1], shape)}
        outputs["pooler_output"] = self.join_pairs(pooled.to(inputs_embeds.dtype))
        if self.config.output_hidden_states if output_hidden_states is None else output_hidden_states:
            outputs["hidden_states"] = tuple(layout.restore(each, shape) for each in states)
        if self.config.output_attentions if output_attentions is None else output_attentions:
            weights = self.attention_weights(states, layout.lengths)
            outputs["attentions"] = tuple(layout.restore_square(each, shape) for each in weights) or None
        return BaseModelOutputWithPooling(**outputs)

    def join_pairs(self, pooled: Tensor) -> Tensor:
        """The two texts of a pair are encoded apart. This puts their vectors u and v back in one row."""
        return torch.cat(pooled.unflatten(0, (2, -1)).unbind(), dim=1) if self.config.text_pairs else pooled

    def get_input_embeddings(self) -> nn.Module:
        return self.embeddings

    def set_input_embeddings(self, value: nn.Module) -> None:
        if isinstance(value, TokenEmbedding):
            value.match_channels()
        self.embeddings = value
