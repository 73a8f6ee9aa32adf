"""What transformers needs in order to build, load and train these models."""

from typing import Any

import torch
from torch import nn
from transformers import PreTrainedModel
from transformers.modeling_utils import load_state_dict

from .configuration import TextClfConfig
from .formats import needs_upgrading, upgraded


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
        if reset := getattr(module, "reset_parameters", None):
            reset()

    @staticmethod
    def _load_pretrained_model(model: Any, state_dict: Any, checkpoint_files: Any, *args: Any, **kwargs: Any) -> Any:
        """Upgrades the weights once from_pretrained has found them. Its public hook cannot reshape by the config."""
        if state_dict is None and any(needs_upgrading(load_state_dict(file, "meta")) for file in checkpoint_files):
            saved = {
                name: (tensor.float() if tensor.dtype == torch.bfloat16 else tensor).numpy()
                for file in checkpoint_files
                for name, tensor in load_state_dict(file).items()
            }
            state_dict = {name: torch.tensor(array) for name, array in upgraded(saved, model.config.to_dict()).items()}
        return PreTrainedModel._load_pretrained_model(model, state_dict, checkpoint_files, *args, **kwargs)
