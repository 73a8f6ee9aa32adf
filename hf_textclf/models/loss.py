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


def classification_loss(logits: Tensor, labels: Tensor, config: TextClfConfig, training: bool) -> Tensor:
    """The mean loss. Single-label targets are class indices or, as from a teacher, one probability for each class."""
    logits = logits.float()
    kind = problem_type(config, labels)
    if kind == REGRESSION:
        loss = F.mse_loss(logits, labels.view_as(logits).float())
        return loss / config.target_std**2 if training else loss
    if training and config.label_offsets and len(config.label_offsets) == logits.shape[1]:
        # Common labels get a head start in training only, so the model learns a wider margin for rare ones.
        logits = logits + logits.new_tensor(config.label_offsets)
    if kind == MULTI:
        return F.binary_cross_entropy_with_logits(logits, labels.float())
    targets = labels.float() if labels.shape == logits.shape else labels.flatten().to(torch.long)
    return F.cross_entropy(logits, targets, label_smoothing=config.label_smoothing if training else 0.0)
