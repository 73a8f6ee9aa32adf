from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from transformers import PreTrainedModel
from transformers.modeling_outputs import BaseModelOutputWithPooling
from transformers.utils import can_return_tuple

from .configuration import TextClfConfig
from .embedding import TokenEmbedding, TokenVectors, Vectors
from .tokens import Layout


class Encoding(NamedTuple):
    pooled: Tensor  # [texts, features]
    layers: Sequence[Tensor] = ()  # each [texts, width, features]
    attentions: Sequence[Tensor] = ()  # each [texts, heads, width, width]


class Batch(NamedTuple):
    """A call's inputs, left-aligned and cut to the length limit."""

    layout: Layout
    ids: Tensor | None
    embeds: Tensor | None
    input_width: int
    keep_projections: bool | None = None  # whether to project the whole vocabulary; by default, for a large batch

    @classmethod
    def of(cls, ids: Tensor | None, mask: Tensor | None, embeds: Tensor | None, max_tokens: int) -> "Batch":
        inputs = ids if embeds is None else embeds
        if inputs is None:
            raise ValueError("Pass input_ids or inputs_embeds")
        layout = Layout.of(inputs, mask, max_tokens)
        # A tokenizer returns float ids for a batch of empty texts.
        ids = None if ids is None else layout.arrange(ids.long())
        return cls(layout, ids, None if embeds is None else layout.arrange(embeds), inputs.shape[1])


class TextClfPreTrainedModel(PreTrainedModel):
    config: Any
    config_class: Any
    base_model_prefix = "model"
    accepts_loss_kwargs = False  # the loss is a mean, so Trainer has to divide it by the accumulation steps

    def __init__(self, config: TextClfConfig) -> None:
        config.validate()  # from_pretrained's overrides skip the validators
        super().__init__(config)

    def _init_weights(self, module: nn.Module) -> None:
        # transformers guards torch.nn.init here, so weights that were loaded are left alone.
        reset = getattr(module, "reset_parameters", None)
        if reset:
            reset()


class TextClfModel(TextClfPreTrainedModel):
    """Embed, encode, pool. A family supplies `build` and `encode`."""

    # What suits this family in prediction on a CPU.
    tokens_per_batch = 4096
    spare_texts = 0  # padding, in whole texts, that costs less than one more batch
    reduced_precision = torch.bfloat16

    def __init__(self, config: TextClfConfig) -> None:
        super().__init__(config)
        self.embeddings: nn.Module = TokenEmbedding(config)
        self.features = self.build(config)
        self.post_init()

    def build(self, config: Any) -> int:
        """Create the layers, and return the width of the pooled vector."""
        raise NotImplementedError

    def encode(self, vectors: Vectors, keep_states: bool, keep_attentions: bool) -> Encoding:
        """Layers and attentions may be left out unless they are asked for."""
        raise NotImplementedError

    def get_input_embeddings(self) -> nn.Module:
        return self.embeddings

    def set_input_embeddings(self, value: nn.Module) -> None:
        if isinstance(value, TokenEmbedding):
            value.match_channels()
        self.embeddings = value

    def read(
        self,
        batch: Batch,
        output_hidden_states: bool | None = None,
        output_attentions: bool | None = None,
        last_hidden_state: bool = False,
    ) -> tuple[Tensor, dict[str, Any]]:
        """The pooled vectors, and the optional outputs at the input's own positions."""
        all_states = self.config.output_hidden_states if output_hidden_states is None else output_hidden_states
        attentions = self.config.output_attentions if output_attentions is None else output_attentions
        vectors = self._embed(batch)
        encoding = self.encode(vectors, bool(all_states or last_hidden_state), bool(attentions))

        def restore(states: Tensor) -> Tensor:
            return batch.layout.restore(states, batch.input_width)

        def restore_square(weights: Tensor) -> Tensor:
            for _ in ("queries", "keys"):
                rows = weights.transpose(1, 2)  # [texts, width, heads, other]
                weights = restore(rows.flatten(2)).unflatten(2, rows.shape[2:]).permute(0, 2, 3, 1)
            return weights

        outputs: dict[str, Any] = {}
        if last_hidden_state:
            outputs["last_hidden_state"] = restore(encoding.layers[-1])
        if all_states:
            outputs["hidden_states"] = tuple(map(restore, [vectors.dense(), *encoding.layers]))
        if attentions and encoding.attentions:
            outputs["attentions"] = tuple(map(restore_square, encoding.attentions))
        return encoding.pooled, outputs

    def _embed(self, batch: Batch) -> Vectors:
        if batch.embeds is None:
            assert batch.ids is not None
            vectors: Vectors = TokenVectors(self.embeddings, batch.ids, batch.layout, batch.keep_projections)
        else:
            vectors = Vectors.per_position(batch.embeds, batch.layout)
        return vectors.regularised(self.config) if self.training else vectors

    @can_return_tuple
    def forward(
        self,
        input_ids: Tensor | None = None,
        attention_mask: Tensor | None = None,
        inputs_embeds: Tensor | None = None,
        token_type_ids: Tensor | None = None,  # a borrowed BERT tokenizer sends them
        output_hidden_states: bool | None = None,
        output_attentions: bool | None = None,
    ) -> BaseModelOutputWithPooling:
        batch = Batch.of(input_ids, attention_mask, inputs_embeds, self.config.max_tokens)
        pooled, outputs = self.read(batch, output_hidden_states, output_attentions, last_hidden_state=True)
        return BaseModelOutputWithPooling(pooler_output=pooled, **outputs)  # type: ignore[arg-type]
