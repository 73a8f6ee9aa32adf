import torch
import torch.nn.functional as F
from torch import Tensor


def dropout(values: Tensor, rate: float, training: bool) -> Tensor:
    """Dropout from one random byte a value, several times quicker on a CPU. The rate is rounded to 1/256."""
    if not training or not rate:
        return values
    if not values.is_cpu:
        return F.dropout(values, rate)
    cut = min(round(rate * 256), 255)
    words = torch.empty(values.numel() // 8 + 1, dtype=torch.int64).random_(-(2**63), None)
    kept = words.view(torch.uint8)[: values.numel()].ge_(cut).view(values.shape)
    return values * kept.to(values.dtype).mul_(256 / (256 - cut))
