import torch
import torch.nn.functional as F
from huggingface_hub.dataclasses import strict
from torch import Tensor, nn

from .classification import TextClfForSequenceClassification
from .dropout import dropout
from .embedding import Vectors
from .encoder import Encoding, TextClfModel
from .pooling import Pooler
from .projection import TokenProjection
from .recurrence import Recurrence, RecurrentConfig


@strict
class TextRCNNConfig(RecurrentConfig):
    model_type = "textclf_rcnn"
    positive_fields = (*RecurrentConfig.positive_fields, "latent_size")

    latent_size: int = 256


class TextRCNNModel(TextClfModel):
    """Lai et al. 2015: y_i = tanh(W [left_i ; e_i ; right_i] + b), then the max over i."""

    config_class = TextRCNNConfig
    tokens_per_batch = 16384

    def build(self, config: TextRCNNConfig) -> int:
        widths = [config.embedding_dim] + [config.hidden_size] * (config.num_hidden_layers - 1)
        self.left = nn.ModuleList(Recurrence(config, width) for width in widths)
        self.right = nn.ModuleList(Recurrence(config, width) for width in widths)
        # W in two parts, so that the word's part is projected once for each token.
        self.word = TokenProjection(config.embedding_dim, config.latent_size)
        self.context = nn.Linear(2 * config.hidden_size, config.latent_size)
        self.pooler = Pooler("max", config.latent_size)
        return config.latent_size

    def encode(self, vectors: Vectors, keep_states: bool, keep_attentions: bool) -> Encoding:
        layout = vectors.layout
        # A word's contexts exclude the word itself, and are zero beyond the text.
        left = F.pad(self._run(self.left, vectors, backwards=False)[:, :-1], (0, 0, 1, 0))
        right = F.pad(layout.zero_padding(self._run(self.right, vectors, backwards=True))[:, 1:], (0, 0, 0, 1))
        latent = self.context(torch.cat([left, right], dim=2)) + self.word.dense(vectors)
        return Encoding(self.pooler(latent, layout).tanh(), [latent.tanh()] if keep_states else [])

    def _run(self, stack: nn.ModuleList, vectors: Vectors, backwards: bool) -> Tensor:
        first, *upper = stack
        states = first(vectors, backwards)
        for layer in upper:
            states = dropout(states, self.config.hidden_dropout, self.training)
            states = layer(Vectors.per_position(states, vectors.layout), backwards)
        return states


class TextRCNNForSequenceClassification(TextClfForSequenceClassification):
    config_class = TextRCNNConfig
    encoder_class = TextRCNNModel
