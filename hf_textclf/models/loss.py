"""The loss of each kind of problem."""

import torch
import torch.nn.functional as F
from torch import Tensor

from .configuration import TextClfConfig

SINGLE, MULTI, REGRESSION = "single_label_classification", "multi_label_classification", "regression"


def problem_type(config: TextClfConfig, labels: Tensor | None = None) -> str:
    """The config's problem type, or else the one that transformers would infer."""
    if config.num_labels == 1 and config.problem_type != MULTI:  # a new head may inherit a classifier's type
        return REGRESSION
    if config.problem_type:
        return config.problem_type
    return MULTI if labels is not None and labels.dim() == 2 and labels.shape[1] == config.num_labels else SINGLE


def classification_loss(
    logits: Tensor, labels: Tensor, config: TextClfConfig, training: bool, sample_weight: Tensor | None = None
) -> Tensor:
    """The mean over rows, each times its weight. A single-label target is a class, or a probability for each class."""
    logits, kind, offsets = logits.float(), problem_type(config, labels), config.label_offsets
    reduction = "mean" if sample_weight is None else "none"
    if training and kind != REGRESSION and offsets is not None and len(offsets) == logits.shape[1]:
        # Common labels get a head start in training only, so the model learns a wider margin for rare ones.
        logits = logits + torch.as_tensor(offsets, device=logits.device)
    if kind == REGRESSION:
        loss = F.mse_loss(logits, labels.view_as(logits).float(), reduction=reduction)
        loss = loss / config.target_std**2 if training else loss
    elif kind == MULTI:
        loss = F.binary_cross_entropy_with_logits(logits, labels.float(), reduction=reduction)
    else:
        targets = labels.float() if labels.shape == logits.shape else labels.flatten().long()
        smoothing = config.label_smoothing if training else 0.0
        loss = F.cross_entropy(logits, targets, reduction=reduction, label_smoothing=smoothing)
    return loss if sample_weight is None else (loss.view(len(logits), -1) * sample_weight.view(-1, 1).float()).mean()
