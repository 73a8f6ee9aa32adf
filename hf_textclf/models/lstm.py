from typing import Literal

import torch
from huggingface_hub.dataclasses import strict
from torch import nn

from .classification import TextClfForSequenceClassification
from .dropout import dropout
from .embedding import Vectors
from .encoder import Encoding, TextClfModel
from .pooling import Pooler
from .recurrence import Recurrence, RecurrentConfig


@strict
class TextLSTMConfig(RecurrentConfig):
    model_type = "textclf_lstm"

    bidirectional: bool = True
    pooling: Literal["last", "max", "mean", "attention"] = "max"


class TextLSTMModel(TextClfModel):
    """Stacked recurrent layers. Each layer above the first reads both directions of the one below."""

    config_class = TextLSTMConfig
    tokens_per_batch = 65536
    spare_texts = 48

    def build(self, config: TextLSTMConfig) -> int:
        directions = 2 if config.bidirectional else 1
        features = directions * config.hidden_size
        widths = [config.embedding_dim] + [features] * (config.num_hidden_layers - 1)
        self.layers = nn.ModuleList(
            nn.ModuleList(Recurrence(config, width) for _ in range(directions)) for width in widths
        )
        self.pooler = Pooler(config.pooling, features, config.bidirectional)
        return features

    def encode(self, vectors: Vectors, keep_states: bool, keep_attentions: bool) -> Encoding:
        layout = vectors.layout
        layers: list[torch.Tensor] = []
        for layer in self.layers:
            if layers:
                vectors = Vectors.per_position(dropout(layers[-1], self.config.hidden_dropout, self.training), layout)
            directions = [cell(vectors, backwards=bool(index)) for index, cell in enumerate(layer.children())]
            if layer is self.layers[-1] and self.pooler.kind in ("max", "mean") and not keep_states:
                # These pool each feature alone, so the states need not be copied together.
                return Encoding(torch.cat([self.pooler(states, layout) for states in directions], dim=1))
            layers.append(torch.cat(directions, dim=2))
        return Encoding(self.pooler(layers[-1], layout), layers)


class TextLSTMForSequenceClassification(TextClfForSequenceClassification):
    config_class = TextLSTMConfig
    encoder_class = TextLSTMModel
