from collections.abc import Callable, Iterator
from typing import Literal

import torch
from huggingface_hub.dataclasses import strict
from torch import Tensor, nn

from .configuration import TextClfConfig
from .embedding import Vectors
from .projection import TokenProjection
from .tokens import Layout, look_up

GATES = {"rnn": 1, "gru": 3, "lstm": 4, "peephole": 4}
# From this many texts on, stepping through projected tokens beats torch's fused layers at prediction on a CPU.
MIN_TEXTS_TO_STEP = 16


@strict
class RecurrentConfig(TextClfConfig):
    positive_fields = (*TextClfConfig.positive_fields, "hidden_size", "num_hidden_layers")

    cell: Literal["lstm", "peephole", "gru", "rnn"] = "lstm"
    hidden_size: int = 128
    num_hidden_layers: int = 1
    hidden_dropout: float | int = 0.2
    rnn_activation: Literal["tanh", "sigmoid"] = "tanh"
    peephole_weights: Literal["diagonal", "full"] = "diagonal"


def tanh(values: Tensor) -> Tensor:
    """torch's sigmoid is several times quicker than its tanh on some CPUs."""
    if values.dtype != torch.float32 or values.requires_grad:
        return values.tanh()
    return torch.rsub((values + values).sigmoid_(), -1, alpha=-2)  # 2σ(2x) − 1


def in_direction(run: Callable[[Tensor], Tensor], vectors: Vectors, backwards: bool) -> Tensor:
    """The states of a layer that can only `run` from the first position to the last."""
    layout, inputs = vectors.layout, vectors.dense()
    return layout.zero_padding(layout.reverse(run(layout.reverse(inputs)))) if backwards else run(inputs)


class Recurrence(nn.Module):
    """One layer in one direction, with torch's gate order: i, f, g, o for an LSTM, and r, z, n for a GRU.

    The weights are plain parameters rather than an `nn.LSTM`, whose shared cuDNN buffer can break saving.
    """

    def __init__(self, config: RecurrentConfig, features: int) -> None:
        super().__init__()
        self.cell = config.cell
        self.size = size = config.hidden_size
        self.sigmoid_rnn = config.cell == "rnn" and config.rnn_activation == "sigmoid"
        gates = GATES[config.cell] * size
        self.input = TokenProjection(features, gates)
        self.weight = nn.Parameter(torch.empty(gates, size))
        self.bias = nn.Parameter(torch.empty(gates))
        peephole_shape = (3, size, size) if config.peephole_weights == "full" else (3, size)
        self.peephole = nn.Parameter(torch.empty(peephole_shape)) if config.cell == "peephole" else None

    def reset_parameters(self) -> None:
        for parameter in self.parameters(recurse=False):
            nn.init.uniform_(parameter, -(self.size**-0.5), self.size**-0.5)

    def forward(self, vectors: Vectors, backwards: bool = False) -> Tensor:
        """States, [texts, width, size]. Padding reaches no real state, and its backward states are zeros."""
        layout = vectors.layout
        many = not torch.is_grad_enabled() and self.weight.is_cpu and len(layout.lengths) >= MIN_TEXTS_TO_STEP
        if many or self.cell == "peephole" or self.sigmoid_rnn:
            return self._stepped(*self.input.project(vectors, self.bias), layout, backwards)
        return in_direction(self._fused, vectors, backwards)

    def _fused(self, inputs: Tensor) -> Tensor:
        start = inputs.new_zeros(1, inputs.shape[0], self.size)
        weights = [self.input.weight, self.weight, self.bias, torch.zeros_like(self.bias)]
        options = (True, 1, 0.0, torch.is_grad_enabled(), False, True)  # biases, layers, dropout, train, bi, batch
        if self.cell == "lstm":
            return torch.lstm(inputs, (start, start), weights, *options)[0]
        return (torch.gru if self.cell == "gru" else torch.rnn_tanh)(inputs, start, weights, *options)[0]

    def _stepped(self, table: Tensor, indices: Tensor, layout: Layout, backwards: bool) -> Tensor:
        steps = self._steps(table, indices, layout, backwards)
        if torch.is_grad_enabled():
            return torch.stack([state for _, state in sorted(steps)], dim=1)
        states = table.new_empty(*indices.shape, self.size)
        for position, state in steps:
            states[:, position] = state
        return states

    def _steps(self, table: Tensor, indices: Tensor, layout: Layout, backwards: bool) -> Iterator[tuple[int, Tensor]]:
        # Under autocast only the matrix product is in reduced precision: the gates and the memory are not.
        weight = self.weight.to(table.dtype)
        hidden, memory = table.new_zeros(len(indices), self.size), self.weight.new_zeros(len(indices), self.size)
        by_step = indices.T.contiguous()
        # With gradients, one look-up for all steps keeps the backward pass linear in the length.
        looked_up = look_up(table, by_step).unbind() if table.requires_grad else None
        for position in range(layout.width)[:: -1 if backwards else 1]:
            projected = looked_up[position] if looked_up else table.index_select(0, by_step[position])
            hidden, memory = self.step(projected, hidden, memory, weight)
            if backwards and position >= layout.shortest:  # some texts have yet to begin
                begun = layout.mask[:, position, None]
                hidden, memory = hidden * begun.to(hidden.dtype), memory * begun.to(memory.dtype)
            yield position, hidden

    def step(self, projected: Tensor, hidden: Tensor, memory: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
        """The next state and memory, from W_x · x + b, the last ones and W_h. A GRU's memory is its exact state."""
        if self.cell == "gru":
            projected, recurrent = projected.to(memory.dtype), (hidden @ weight.T).to(memory.dtype)
            split = 2 * self.size
            reset, update = (projected[:, :split] + recurrent[:, :split]).sigmoid_().chunk(2, dim=1)
            candidate = tanh(torch.addcmul(projected[:, split:], reset, recurrent[:, split:]))
            memory = torch.lerp(candidate, memory, update)
            return memory.to(hidden.dtype), memory
        gates = torch.addmm(projected, hidden, weight.T).to(memory.dtype)
        if self.cell == "rnn":
            return (gates.sigmoid() if self.sigmoid_rnn else tanh(gates)).to(hidden.dtype), memory
        write, keep, candidate, show = gates.chunk(4, dim=1)
        memory = (self._gate(keep, 1, memory) * memory).addcmul_(self._gate(write, 0, memory), tanh(candidate))
        return (self._gate(show, 2, memory) * tanh(memory)).to(hidden.dtype), memory

    def _gate(self, gate: Tensor, index: int, memory: Tensor) -> Tensor:
        if self.peephole is not None:
            weight = self.peephole[index]
            gate = torch.addcmul(gate, memory, weight) if weight.dim() == 1 else torch.addmm(gate, memory, weight.T)
        return gate.sigmoid()
