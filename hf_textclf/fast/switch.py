"""The one place where the fast layers stand in for the definitions. Importing this turns them on.

They read the definitions' own parameters, and keep nothing between calls.
"""

from collections.abc import Callable
from itertools import chain
from typing import Any

import torch
from torch import Tensor, nn

from hf_textclf.fast.attention import attention_pooled
from hf_textclf.fast.cnn import cnn_pooled
from hf_textclf.fast.dropout import dropout
from hf_textclf.fast.recurrent import lstm_pooled, rcnn_pooled
from hf_textclf.fast.tokens import Tokens
from hf_textclf.models.attention import TextAttentionModel
from hf_textclf.models.classification import TextClfForSequenceClassification
from hf_textclf.models.cnn import TextCNNModel
from hf_textclf.models.encoder import TextClfModel
from hf_textclf.models.head import Scores
from hf_textclf.models.layout import Layout
from hf_textclf.models.lstm import TextLSTMModel
from hf_textclf.models.rcnn import TextRCNNModel

STAND_INS: dict[type[TextClfModel], Callable[[Any, Tokens], Tensor]] = {
    TextCNNModel: cnn_pooled,
    TextLSTMModel: lstm_pooled,
    TextRCNNModel: rcnn_pooled,
    TextAttentionModel: attention_pooled,
}
_KNOWN_LAYERS = ("torch.nn.modules.", "hf_textclf.models.")


def fast_scores(classifier: TextClfForSequenceClassification, ids: Tensor, layout: Layout) -> Scores | None:
    """None where the definition has to run: when it is asked for, traced, hooked into or altered."""
    model, head = classifier.model, classifier.head
    if torch.compiler.is_compiling() or torch.jit.is_tracing() or not model.config.fast_layers:
        return None
    if type(model) not in STAND_INS or not all(map(_is_untouched, chain(model.modules(), head.modules()))):
        return None
    if not ids.is_cpu or not len(ids) or head.linear.weight.dtype != torch.float32:
        return None
    pooled = model.join_pairs(STAND_INS[type(model)](model, Tokens.embedded(model, ids, layout)).float())
    return head.scores(dropout(head.dropout, head.features(pooled)), ids, layout.is_token)


def _is_untouched(layer: nn.Module) -> bool:
    """Hooks, as Captum sets them, must see each layer run. Quantising and adapters bring layers of their own."""
    hooks = layer._forward_hooks or layer._forward_pre_hooks or layer._backward_hooks or layer._backward_pre_hooks
    return not hooks and type(layer).__module__.startswith(_KNOWN_LAYERS)


TextClfForSequenceClassification.fast_scores = staticmethod(fast_scores)
