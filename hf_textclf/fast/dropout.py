"""nn.Dropout from one random byte a value, which is several times quicker on a CPU."""

import torch
from torch import Tensor, nn


def dropout(layer: nn.Dropout, values: Tensor) -> Tensor:
    """The layer's rate is rounded to 1/256."""
    if not layer.training or not layer.p:
        return values
    cut = min(round(layer.p * 256), 255)
    words = torch.empty(values.numel() // 8 + 1, dtype=torch.int64).random_(-(2**63), None)
    kept = words.view(torch.uint8)[: values.numel()].ge_(cut).view(values.shape)
    return values * kept.to(values.dtype).mul_(256 / (256 - cut))
