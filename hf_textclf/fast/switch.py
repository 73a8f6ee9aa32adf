"""Switches the models from their reference code to the fast layers. Importing this turns them on.

They read the definitions' own parameters, and keep nothing between calls.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from hf_textclf.fast.attention import attention_pooled
from hf_textclf.fast.cnn import cnn_pooled
from hf_textclf.fast.dropout import dropout
from hf_textclf.fast.ngrams import ngram_scores
from hf_textclf.fast.recurrent import lstm_pooled, rcnn_pooled
from hf_textclf.fast.tokens import Tokens
from hf_textclf.models.attention import TextAttentionModel
from hf_textclf.models.cascade import TextCascadeModel
from hf_textclf.models.classification import TextClfForSequenceClassification
from hf_textclf.models.cnn import TextCNNModel
from hf_textclf.models.encoder import TextClfModel
from hf_textclf.models.head import Scores
from hf_textclf.models.layout import Layout
from hf_textclf.models.lstm import TextLSTMModel
from hf_textclf.models.rcnn import TextRCNNModel

FAST_ENCODERS: dict[type[TextClfModel], Callable[[Any, Tokens], Tensor]] = {
    TextCNNModel: cnn_pooled,
    TextCascadeModel: cnn_pooled,
    TextLSTMModel: lstm_pooled,
    TextRCNNModel: rcnn_pooled,
    TextAttentionModel: attention_pooled,
}
_KNOWN_LAYERS = ("torch.nn.modules.", "hf_textclf.models.")


def fast_scores(classifier: TextClfForSequenceClassification, ids: Tensor, layout: Layout) -> Scores | None:
    """The scores from the fast layers. None if those are turned off, or the model is traced, hooked or altered."""
    model, head = classifier.model, classifier.head
    if _is_traced() or not model.config.fast_layers or type(model) not in FAST_ENCODERS or not len(ids):
        return None
    if not (is_plain(model) and is_plain(head)):
        return None
    pooled = model.join_pairs(FAST_ENCODERS[type(model)](model, Tokens.embedded(model, ids, layout)).float())
    is_token = layout.is_token
    from_ids = [ngram_scores(head.ngrams, ids, is_token)] if head.ngrams else []
    from_ids += [head.token_scores(ids, is_token)] if head.token_scores else []
    return head.scores(dropout(head.dropout, head.features(pooled)), from_ids, ids, is_token)


def is_plain(module: nn.Module) -> bool:
    """Whether a module is float32 on the CPU, with no hooks (Captum adds them) or foreign layers (quantization)."""
    for layer in module.modules():
        hooks = layer._forward_hooks or layer._forward_pre_hooks or layer._backward_hooks or layer._backward_pre_hooks
        if hooks or not type(layer).__module__.startswith(_KNOWN_LAYERS):
            return False
    return all(each.is_cpu and each.dtype == torch.float32 for each in module.parameters())


def _is_traced() -> bool:
    return torch.compiler.is_compiling() or torch.jit.is_tracing() or torch._C._are_functorch_transforms_active()


TextClfForSequenceClassification.fast_scores = staticmethod(fast_scores)
