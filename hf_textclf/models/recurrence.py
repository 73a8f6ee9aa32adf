"""The recurrent cells that the LSTM and RCNN families share. Each `step` is its paper's equations.

Where torch has a kernel for a whole text, `forward` calls that instead. It is the kernel behind nn.LSTM, nn.GRU and
nn.RNN, which torch.compile refuses as modules.
"""

from collections.abc import Callable
from typing import Any, ClassVar, Literal

import torch
import torch.nn.functional as F
from huggingface_hub.dataclasses import strict
from torch import Tensor, nn, sigmoid, tanh

from .configuration import TextClfConfig


@strict
class RecurrentConfig(TextClfConfig):
    positive_fields = (*TextClfConfig.positive_fields, "hidden_size", "num_hidden_layers")

    cell: Literal["lstm", "peephole", "gru", "rnn"] = "lstm"
    hidden_size: int = 128
    num_hidden_layers: int = 1
    hidden_dropout: float | int = 0.2
    rnn_activation: Literal["tanh", "sigmoid"] = "tanh"
    peephole_weights: Literal["diagonal", "full"] = "diagonal"


class Recurrence(nn.Module):
    """One layer that reads from left to right. W_x, W_h and b hold the weights of all gates, one below the other."""

    gates: ClassVar[int]
    kernel: Callable[..., Any] | None = None

    def __init__(self, config: RecurrentConfig, features: int) -> None:
        super().__init__()
        self.size = config.hidden_size
        self.W_x = nn.Parameter(torch.empty(self.gates * self.size, features))
        self.W_h = nn.Parameter(torch.empty(self.gates * self.size, self.size))
        self.b = nn.Parameter(torch.empty(self.gates * self.size))

    def step(self, from_x: Tensor, h: Tensor, c: Tensor) -> tuple[Tensor, Tensor]:
        """The state h_t and the memory c_t, from W_x x_t + b and the last ones. Only an LSTM uses its memory."""
        raise NotImplementedError

    def forward(self, x: Tensor) -> Tensor:
        """(texts, width, features) to the states h, (texts, width, size)."""
        return self._call_kernel(x) if self.kernel else self.unroll(F.linear(x, self.W_x, self.b))

    def unroll(self, from_x: Tensor) -> Tensor:
        h = c = self.b.new_zeros(from_x.shape[0], self.size)
        states = []
        for from_x_t in from_x.unbind(1):
            h, c = self.step(from_x_t, h, c)
            states.append(h)
        return torch.stack(states, dim=1)

    def _call_kernel(self, x: Tensor) -> Tensor:
        assert self.kernel
        weights = [self.W_x, self.W_h, self.b, torch.zeros_like(self.b)]  # torch has a second bias
        if x.is_cuda:  # cuDNN wants them in one block of memory
            parts = torch.cat([each.flatten() for each in weights]).split([each.numel() for each in weights])
            weights = [part.view_as(each) for part, each in zip(parts, weights, strict=True)]
        zeros = x.new_zeros(1, x.shape[0], self.size)
        start = (zeros, zeros) if self.kernel is torch.lstm else zeros
        shape = {"has_biases": True, "num_layers": 1, "bidirectional": False, "batch_first": True}
        for_backward = not x.is_cpu and torch.is_grad_enabled()
        return self.kernel(x, start, weights, dropout=0.0, train=for_backward, **shape)[0].to(x.dtype)

    def reset_parameters(self) -> None:
        for parameter in self.parameters():
            nn.init.uniform_(parameter, -(self.size**-0.5), self.size**-0.5)


class RNN(Recurrence):
    """Elman 1990: h_t = f(W_x x_t + W_h h_{t-1} + b)."""

    gates = 1

    def __init__(self, config: RecurrentConfig, features: int) -> None:
        super().__init__(config, features)
        self.f, self.kernel = (tanh, torch.rnn_tanh) if config.rnn_activation == "tanh" else (sigmoid, None)

    def step(self, from_x: Tensor, h: Tensor, c: Tensor) -> tuple[Tensor, Tensor]:
        return self.f(from_x + F.linear(h, self.W_h)), c


class GRU(Recurrence):
    """Cho et al. 2014. The reset gate r hides the past from the candidate n, and the update gate z keeps the past."""

    gates, kernel = 3, torch.gru

    def step(self, from_x: Tensor, h: Tensor, c: Tensor) -> tuple[Tensor, Tensor]:
        x_r, x_z, x_n = from_x.chunk(3, dim=1)
        h_r, h_z, h_n = F.linear(h, self.W_h).chunk(3, dim=1)
        r = sigmoid(x_r + h_r)
        z = sigmoid(x_z + h_z)
        n = tanh(x_n + r * h_n)
        return (1 - z) * n + z * h, c


class LSTM(Recurrence):
    """Hochreiter and Schmidhuber 1997, with the input, forget and output gates i, f and o around a memory c."""

    gates, kernel = 4, torch.lstm

    def step(self, from_x: Tensor, h: Tensor, c: Tensor) -> tuple[Tensor, Tensor]:
        i, f, g, o = (from_x + F.linear(h, self.W_h)).chunk(4, dim=1)
        c = sigmoid(f) * c + sigmoid(i) * tanh(g)
        return sigmoid(o) * tanh(c), c


class PeepholeLSTM(Recurrence):
    """Gers and Schmidhuber 2000: the gates also see the memory. i and f see the last one, and o the new one."""

    gates = 4

    def __init__(self, config: RecurrentConfig, features: int) -> None:
        super().__init__(config, features)
        self.diagonal = config.peephole_weights == "diagonal"
        self.W_c = nn.Parameter(torch.empty((3, self.size) if self.diagonal else (3, self.size, self.size)))

    def step(self, from_x: Tensor, h: Tensor, c: Tensor) -> tuple[Tensor, Tensor]:
        i, f, g, o = (from_x + F.linear(h, self.W_h)).chunk(4, dim=1)
        w_ci, w_cf, w_co = self.W_c
        peep = torch.mul if self.diagonal else F.linear
        c = sigmoid(f + peep(c, w_cf)) * c + sigmoid(i + peep(c, w_ci)) * tanh(g)
        return sigmoid(o + peep(c, w_co)) * tanh(c), c


CELLS: dict[str, type[Recurrence]] = {"rnn": RNN, "gru": GRU, "lstm": LSTM, "peephole": PeepholeLSTM}
