from typing import Literal

import torch
import torch.nn.functional as F
from huggingface_hub.dataclasses import strict
from torch import Tensor, nn

from .classification import TextClfForSequenceClassification
from .configuration import TextClfConfig
from .convolution import Convolution
from .embedding import Vectors
from .encoder import Encoding, TextClfModel
from .pooling import Pooler


@strict
class TextCNNConfig(TextClfConfig):
    model_type = "textclf_cnn"
    positive_fields = (*TextClfConfig.positive_fields, "num_filters", "num_hidden_layers")

    kernel_sizes: list[int] | tuple[int, ...] = (1, 2, 3)
    num_filters: int = 128
    num_hidden_layers: int = 1
    convolution: Literal["wide", "narrow"] = "wide"
    hidden_act: Literal["relu", "tanh", "sigmoid"] = "relu"
    batch_norm: bool = False
    pooling: Literal["max", "mean"] = "max"

    def validate_kernel_sizes(self) -> None:
        if min(self.kernel_sizes, default=0) < 1:
            raise ValueError(f"kernel_sizes is {self.kernel_sizes}, but must list sizes of 1 or more")


class TextCNNModel(TextClfModel):
    """Kim 2014: one stack of convolutions for each window size, pooled and joined."""

    config_class = TextCNNConfig

    def build(self, config: TextCNNConfig) -> int:
        widths = [config.embedding_dim] + [config.num_filters] * (config.num_hidden_layers - 1)
        wide = config.convolution == "wide"
        self.stacks = nn.ModuleList(
            nn.ModuleList(
                Convolution(width, config.num_filters, size, wide, config.hidden_act, config.batch_norm)
                for width in widths
            )
            for size in config.kernel_sizes
        )
        self.pooler = Pooler(config.pooling, config.num_filters)
        self.only_winners_count = config.pooling == "max" and not config.batch_norm
        if self.only_winners_count and config.num_hidden_layers == 1:
            self.tokens_per_batch, self.spare_texts = 131072, 64
            self.reduced_precision = torch.float16  # it only adds rows, so it can have the more exact 16-bit type
        return config.num_filters * len(config.kernel_sizes)

    def encode(self, vectors: Vectors, keep_states: bool, keep_attentions: bool) -> Encoding:
        results = [self._run_stack(stack, vectors, keep_states) for stack in self.stacks]
        layers = [torch.cat(parts, dim=2) for parts in zip(*(result.layers for result in results), strict=True)]
        return Encoding(torch.cat([result.pooled for result in results], dim=1), layers)

    def _run_stack(self, stack: nn.Module, vectors: Vectors, keep_states: bool) -> Encoding:
        width = vectors.layout.width
        layers: list[Tensor] = []
        *lower, top = stack.children()
        for convolution in lower:
            states, layout = convolution(vectors)
            layers.append(states)
            vectors = Vectors.per_position(states, layout)
        if self.only_winners_count and not keep_states:
            assert isinstance(top, Convolution)
            return Encoding(top.max_pooled(vectors))
        states, layout = top(vectors)
        # Token i is given window i: the one that ends at it if wide, or starts at it if narrow.
        per_token = [F.pad(each, (0, 0, 0, width - each.shape[1])) for each in [*layers, states] if keep_states]
        return Encoding(self.pooler(states, layout), per_token)


class TextCNNForSequenceClassification(TextClfForSequenceClassification):
    config_class = TextCNNConfig
    encoder_class = TextCNNModel
