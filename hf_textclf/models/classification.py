from typing import ClassVar, NamedTuple

import torch
from torch import Tensor
from transformers.modeling_outputs import SequenceClassifierOutput
from transformers.utils import can_return_tuple

from .configuration import TextClfConfig
from .encoder import Batch, TextClfModel, TextClfPreTrainedModel
from .head import Head
from .loss import classification_loss


class Scores(NamedTuple):
    logits: Tensor  # [texts, labels]
    readable: Tensor  # [texts]: whether the text has a token that the model knows
    paths: list[Tensor]  # each path's logits, before they are blended


class TextClfForSequenceClassification(TextClfPreTrainedModel):
    """Any family's encoder under the shared head and loss."""

    encoder_class: ClassVar[type[TextClfModel]]

    def __init__(self, config: TextClfConfig) -> None:
        super().__init__(config)
        self.num_labels = config.num_labels
        self.model = self.encoder_class(config)
        self.head = Head(config, self.model.features)
        self.post_init()

    def score(self, batch: Batch, pooled: Tensor | None = None) -> Scores:
        """The core of `forward`, for callers that have laid out a batch already."""
        if pooled is None:
            pooled = self.model.read(batch, output_hidden_states=False, output_attentions=False)[0]
        unknown = self.config.unk_token_id
        if batch.ids is None or unknown is None:
            readable = batch.layout.lengths > 0
        else:
            # Not `!=`, because ONNX Runtime cannot mask booleans.
            readable = batch.layout.zero_padding(batch.ids - unknown).bool().any(1)
        paths = self.head(pooled, batch.ids, batch.layout)
        return Scores(self.head.blend(paths, readable), readable, paths)

    def scores(self, input_ids: Tensor, attention_mask: Tensor | None = None) -> Scores:
        return self.score(Batch.of(input_ids, attention_mask, None, self.config.max_tokens))

    @can_return_tuple
    def forward(
        self,
        input_ids: Tensor | None = None,
        attention_mask: Tensor | None = None,
        inputs_embeds: Tensor | None = None,
        labels: Tensor | None = None,
        token_type_ids: Tensor | None = None,  # a borrowed BERT tokenizer sends them
        output_hidden_states: bool | None = None,
        output_attentions: bool | None = None,
    ) -> SequenceClassifierOutput:
        batch = Batch.of(input_ids, attention_mask, inputs_embeds, self.config.max_tokens)
        pooled, outputs = self.model.read(batch, output_hidden_states, output_attentions)
        logits, _, paths = self.score(batch, pooled)
        if self.training and paths[0].requires_grad and (self.config.path_weights or self.config.label_thresholds):
            paths[0].register_hook(self._drop_calibration)
        if labels is not None:
            # Each path trains on its own loss, or the quicker learner would starve the other.
            scored = paths if self.training else [logits]
            losses = [classification_loss(each, labels, self.config, self.training) for each in scored]
            outputs["loss"] = torch.stack(losses).sum()
        return SequenceClassifierOutput(logits=logits, **outputs)  # type: ignore[arg-type]

    def _drop_calibration(self, gradient: Tensor) -> None:
        self.config.path_weights = self.config.label_thresholds = None
