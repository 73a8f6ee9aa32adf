import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .tokens import Layout, take_positions


class Pooler(nn.Module):
    """[texts, width, features] to [texts, features], over real positions only. An empty text gives zeros."""

    def __init__(self, kind: str, features: int, bidirectional: bool = False) -> None:
        super().__init__()
        self.kind = kind
        self.bidirectional = bidirectional
        if kind == "attention":
            self.score = nn.Sequential(nn.Linear(features, features), nn.Tanh(), nn.Linear(features, 1, bias=False))

    def forward(self, states: Tensor, layout: Layout) -> Tensor:
        pooled = getattr(self, f"_{self.kind}")(states, layout)
        return pooled.masked_fill(layout.lengths[:, None] == 0, 0) if layout.padded else pooled

    def _max(self, states: Tensor, layout: Layout) -> Tensor:
        if torch.compiler.is_exporting():
            return _hide_padding(states, layout).amax(1)
        if states.requires_grad:
            states = _hide_padding(states, layout)
            return states.gather(1, max_over_positions(states)[1][:, None]).squeeze(1)
        if not 0 < (full := layout.shortest) < layout.width:
            return _hide_padding(states, layout).amax(1)
        tail = _hide_padding(states[:, full:], Layout(layout.lengths - full, layout.width - full, padded=True))
        return torch.maximum(states[:, :full].amax(1), tail.amax(1))

    def _mean(self, states: Tensor, layout: Layout) -> Tensor:
        return layout.zero_padding(states).sum(1) / layout.lengths.clamp(min=1)[:, None]

    def _attention(self, states: Tensor, layout: Layout) -> Tensor:
        return (_hide_padding(self.score(states), layout).softmax(1) * states).sum(1)

    def _last(self, states: Tensor, layout: Layout) -> Tensor:
        last = take_positions(states, (layout.lengths[:, None] - 1).clamp(min=0)).squeeze(1)
        if not self.bidirectional:
            return last
        half = states.shape[2] // 2  # the backward direction ends at the first token
        return torch.cat([last[:, :half], states[:, 0, half:]], dim=1)


def _hide_padding(states: Tensor, layout: Layout) -> Tensor:
    return states.masked_fill(~layout.mask[:, :, None], torch.finfo(states.dtype).min) if layout.padded else states


def max_over_positions(states: Tensor) -> tuple[Tensor, Tensor]:
    """Values and positions, with no gradient. Channels-last pooling is vectorised on a CPU, which `max` is not."""
    image = states.detach().contiguous()[:, None].permute(0, 3, 1, 2)
    values, positions = F.max_pool2d(image, (1, states.shape[1]), return_indices=True)
    return values.flatten(1), positions.flatten(1)
