"""Matrix products. Dense ones go through oneDNN, which is up to twice as quick as torch's usual library."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

# oneDNN compiles a kernel for each new matrix shape, so tables grow in steps.
ROW_STEP = 64
_MIN_ROWS = 192


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """F.linear, computed as a 1×1 convolution, because torch sends convolutions to oneDNN."""
    if x.dtype != torch.float32 or x.shape[:-1].numel() < _MIN_ROWS:
        return F.linear(x, weight, bias)
    pixels = x.reshape(1, 1, -1, x.shape[-1]).permute(0, 3, 1, 2)
    # Dilation changes nothing in a 1×1 kernel, but on one thread torch uses oneDNN only for a dilated one.
    products = F.conv2d(pixels, weight[:, :, None, None], bias, dilation=2)
    return products.permute(0, 2, 3, 1).reshape(*x.shape[:-1], -1)


def sparse_product(sparse: tuple[np.ndarray, ...], dense: Tensor) -> Tensor:
    """A sparse matrix times a dense one. `sparse` is each entry's column, where each row starts, and each amount."""
    columns, starts, amounts = map(torch.from_numpy, sparse)
    return F.embedding_bag(columns, dense.detach(), starts, mode="sum", per_sample_weights=amounts.to(dense.dtype))


def to_autocast_dtype(values: Tensor) -> Tensor:
    """Cast to autocast's dtype, if it is on. Casting early halves the work before the matrix product."""
    return values.to(torch.get_autocast_dtype("cpu")) if torch.is_autocast_enabled("cpu") else values


def padding_rows(rows: int) -> int:
    return -rows % ROW_STEP if rows > ROW_STEP else 0
