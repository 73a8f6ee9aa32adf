"""Small, fast text classifiers as Hugging Face models. Importing this registers them with the Auto classes."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from .errors import UserError
from .registration import register_when_possible

if TYPE_CHECKING:
    from .classifier import TextClassifier
    from .evaluation.evaluating import evaluate
    from .models.attention import TextAttentionConfig, TextAttentionForSequenceClassification, TextAttentionModel
    from .models.cascade import TextCascadeConfig, TextCascadeForSequenceClassification, TextCascadeModel
    from .models.cnn import TextCNNConfig, TextCNNForSequenceClassification, TextCNNModel
    from .models.lstm import TextLSTMConfig, TextLSTMForSequenceClassification, TextLSTMModel
    from .models.rcnn import TextRCNNConfig, TextRCNNForSequenceClassification, TextRCNNModel
    from .prediction.predictor import Predictor
    from .publishing.compressing import compress
    from .training.own_trainer import build_model
    from .workflows.audit import audit
    from .workflows.compare import compare
    from .workflows.diff import diff

__all__ = [
    "Predictor",
    "TextAttentionConfig",
    "TextAttentionForSequenceClassification",
    "TextAttentionModel",
    "TextCNNConfig",
    "TextCNNForSequenceClassification",
    "TextCNNModel",
    "TextCascadeConfig",
    "TextCascadeForSequenceClassification",
    "TextCascadeModel",
    "TextClassifier",
    "TextLSTMConfig",
    "TextLSTMForSequenceClassification",
    "TextLSTMModel",
    "TextRCNNConfig",
    "TextRCNNForSequenceClassification",
    "TextRCNNModel",
    "UserError",
    "audit",
    "build_model",
    "compare",
    "compress",
    "diff",
    "evaluate",
]

# Imported on first use, so that predicting starts without torch, transformers or scikit-learn.
_LAZY = {
    "Predictor": ".prediction.predictor",
    "TextClassifier": ".classifier",
    "build_model": ".training.own_trainer",
    "audit": ".workflows.audit",
    "compare": ".workflows.compare",
    "diff": ".workflows.diff",
    "evaluate": ".evaluation.evaluating",
    "compress": ".publishing.compressing",
} | {
    f"Text{family}{part}": f".models.{family.lower()}"
    for family in ("CNN", "LSTM", "RCNN", "Attention", "Cascade")
    for part in ("Config", "Model", "ForSequenceClassification")
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_LAZY[name], __name__), name)


def __dir__() -> list[str]:
    return __all__


# OpenMP's idle threads spin for milliseconds. On a busy machine they take the CPU from the threads that have work, and
# training is several times slower. OpenMP reads this when torch is imported.
if "OMP_WAIT_POLICY" not in os.environ:
    os.environ.setdefault("GOMP_SPINCOUNT", "3000")
register_when_possible()
