"""The one place where the fast layers stand in for the definitions. Importing this turns them on.

They read the definitions' own parameters, and keep nothing between calls.
"""

from collections.abc import Callable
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
    if _is_traced() or not model.config.fast_layers or type(model) not in STAND_INS or not len(ids):
        return None
    if not (is_plain(model) and is_plain(head)):
        return None
    pooled = model.join_pairs(STAND_INS[type(model)](model, Tokens.embedded(model, ids, layout)).float())
    return head.scores(dropout(head.dropout, head.features(pooled)), ids, layout.is_token)


def is_plain(module: nn.Module) -> bool:
    """Float32 on the CPU, with no hook, as Captum sets, and no foreign layer, as quantising brings."""
    for layer in module.modules():
        hooks = layer._forward_hooks or layer._forward_pre_hooks or layer._backward_hooks or layer._backward_pre_hooks
        weights = [each for each in layer._parameters.values() if each is not None]
        if hooks or not type(layer).__module__.startswith(_KNOWN_LAYERS):
            return False
        if not all(each.is_cpu and each.dtype == torch.float32 for each in weights):
            return False
    return True


def _is_traced() -> bool:
    return torch.compiler.is_compiling() or torch.jit.is_tracing() or torch._C._are_functorch_transforms_active()


TextClfForSequenceClassification.fast_scores = staticmethod(fast_scores)
