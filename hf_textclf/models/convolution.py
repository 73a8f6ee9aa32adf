import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .embedding import Vectors
from .pooling import max_over_positions
from .projection import TokenProjection
from .tokens import Layout, look_up
from .winners import WinnersGradient

ACTIVATIONS = {"relu": torch.relu, "tanh": torch.tanh, "sigmoid": torch.sigmoid}
# This many windows' sums stay in a CPU's cache until their max is taken.
WINDOWS_PER_BLOCK = 8192
_SAME_WIDTH_INTEGERS = {2: torch.int16, 4: torch.int32, 8: torch.int64}


class Convolution(nn.Module):
    """A convolution as a sum of looked-up rows: window slot j adds W_j · x, which is projected once for each row of x.

    `projection.weight.view(size, filters, features)[j]` is `nn.Conv1d`'s `weight[:, :, j]`.
    """

    def __init__(self, features: int, filters: int, size: int, wide: bool, activation: str, batch_norm: bool) -> None:
        super().__init__()
        self.filters = filters
        self.size = size
        self.wide = wide
        self.activation = ACTIVATIONS[activation]
        self.projection = TokenProjection(features, size * filters)
        self.bias = nn.Parameter(torch.empty(filters))
        self.norm = nn.BatchNorm1d(filters) if batch_norm else None

    def reset_parameters(self) -> None:
        nn.init.zeros_(self.bias)

    def forward(self, vectors: Vectors) -> tuple[Tensor, Layout]:
        """Every window's features, [texts, windows, filters]."""
        rows, windows, layout = self._windows(vectors)
        return self.activation(self._normalise(_sum_rows(rows, windows), layout)), layout

    def max_pooled(self, vectors: Vectors) -> Tensor:
        """The max over windows of `forward`, without batch normalisation. Only winning windows are differentiated."""
        rows, windows, layout = self._windows(vectors, differentiable=False)
        exporting = torch.compiler.is_exporting()
        # A repeat of the first window cannot change the max, and masking indices is cheaper than masking features.
        if exporting:
            windows = torch.where(layout.mask[:, :, None], windows, windows[:, :1])
        elif layout.padded:
            tail = slice(layout.shortest, None)
            windows[:, tail] = torch.where(layout.mask[:, tail, None], windows[:, tail], windows[:, :1])
        if torch.is_grad_enabled() and not exporting:
            winners = max_over_positions(_sum_rows(rows, windows))
            best = WinnersGradient.apply(vectors.table, self.projection.weight, self.bias, *winners, windows)
        elif exporting or not rows.is_cpu or len(windows) == 1:
            best = _sum_rows(rows, windows).amax(1)
        else:
            best = self._max_in_blocks(rows, windows)
        pooled = self.activation(best)  # the activations are monotonic, so they commute with max
        return pooled.masked_fill(layout.lengths[:, None] == 0, 0) if layout.padded else pooled

    def _max_in_blocks(self, rows: Tensor, windows: Tensor) -> Tensor:
        # Read as integers, positive floats keep their order and compare faster. ReLU discards the others.
        kind = _SAME_WIDTH_INTEGERS[rows.element_size()] if self.activation is torch.relu else rows.dtype
        blocks = windows.split(max(WINDOWS_PER_BLOCK // windows.shape[1], 1))
        return torch.cat([_sum_rows(rows, block).view(kind).amax(1) for block in blocks]).view(rows.dtype)

    def _windows(self, vectors: Vectors, differentiable: bool = True) -> tuple[Tensor, Tensor, Layout]:
        """Projected rows, the rows that make up each window ([texts, windows, size]), and which windows are real."""
        table, indices = self.projection.project(vectors, self.bias, differentiable)  # slot 0 carries the bias
        text, edge = vectors.layout, self.size - 1
        if self.wide:
            layout = Layout(text.lengths + edge, text.width + edge, text.padded)
        else:
            layout = Layout((text.lengths - edge).clamp(min=1), torch.sym_max(text.width - edge, 1), text.padded)
        indices = F.pad(indices * self.size, (edge if self.wide else 0, edge)) if edge else indices
        slots = [indices.narrow(1, slot, layout.width) + slot for slot in range(1, self.size)]
        windows = torch.stack([indices.narrow(1, 0, layout.width), *slots], dim=2)
        return table.view(-1, self.filters), windows, layout

    def _normalise(self, sums: Tensor, layout: Layout) -> Tensor:
        norm = self.norm
        if norm is None:
            return sums
        if self.training and layout.lengths.sum() > 1:
            return torch.zeros_like(sums).index_put((layout.mask,), norm(sums[layout.mask]).to(sums.dtype))
        # Written out, because torch 2.11 cannot export F.batch_norm for a number of windows that depends on the data.
        assert norm.running_mean is not None and norm.running_var is not None
        scale = norm.weight * (norm.running_var + norm.eps).rsqrt()
        return torch.addcmul(norm.bias - norm.running_mean * scale, sums, scale).to(sums.dtype)


def _sum_rows(rows: Tensor, windows: Tensor) -> Tensor:
    if torch.compiler.is_exporting():  # embedding_bag would become a slow ONNX loop
        return sum((look_up(rows, slot) for slot in windows.unbind(2)[1:]), look_up(rows, windows[:, :, 0]))
    return F.embedding_bag(windows.flatten(0, 1), rows, mode="sum").unflatten(0, windows.shape[:2])
