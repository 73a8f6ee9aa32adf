"""Matrix products through oneDNN, which is up to twice as quick as the library that torch gives float32 to."""

import torch
import torch.nn.functional as F
from torch import Tensor

# oneDNN compiles a kernel for each new matrix shape, so tables grow in steps.
ROW_STEP = 64
_FEWEST_ROWS = 192


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """F.linear. torch sends oneDNN its convolutions, and a product is one with a window of a single pixel."""
    if x.dtype != torch.float32 or x.shape[:-1].numel() < _FEWEST_ROWS:
        return F.linear(x, weight, bias)
    pixels = x.reshape(1, 1, -1, x.shape[-1]).permute(0, 3, 1, 2)
    return F.conv2d(pixels, weight[:, :, None, None], bias).permute(0, 2, 3, 1).reshape(*x.shape[:-1], -1)


def for_products(values: Tensor) -> Tensor:
    """In the type that autocast would give them. Casting early halves the work before the product."""
    return values.to(torch.get_autocast_dtype("cpu")) if torch.is_autocast_enabled("cpu") else values


def spare_rows(rows: int) -> int:
    return -rows % ROW_STEP if rows > ROW_STEP else 0
