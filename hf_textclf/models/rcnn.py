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
from .tokens import look_up

# This many tokens' latent vectors stay in a CPU's cache until their max is taken.
TOKENS_PER_BLOCK = 2048


@strict
class TextRCNNConfig(RecurrentConfig):
    model_type = "textclf_rcnn"
    positive_fields = (*RecurrentConfig.positive_fields, "latent_size")

    latent_size: int = 256


class TextRCNNModel(TextClfModel):
    """Lai et al. 2015: y_i = tanh(W [left_i ; e_i ; right_i] + b), then the max over i."""

    config_class = TextRCNNConfig
    tokens_per_batch = 65536
    spare_texts = 48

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
        left, right = self._run(self.left, vectors, backwards=False), self._run(self.right, vectors, backwards=True)
        table, indices = self.word.project(vectors)

        def latent(texts: slice) -> Tensor:
            # A word's contexts exclude the word itself, and are zero beyond the text.
            contexts = F.pad(left[texts, :-1], (0, 0, 1, 0)), F.pad(right[texts, 1:], (0, 0, 0, 1))
            return self.context(torch.cat(contexts, dim=2)).add_(look_up(table, indices[texts]))

        if keep_states or torch.is_grad_enabled() or torch.compiler.is_exporting() or not left.is_cpu:
            whole = latent(slice(None))
            return Encoding(self.pooler(whole, layout).tanh(), [whole.tanh()] if keep_states else [])
        blocks = layout.blocks(TOKENS_PER_BLOCK)
        return Encoding(torch.cat([self.pooler(latent(texts), part) for texts, part in blocks]).tanh())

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
