"""A recurrent layer as one ONNX operator. Tracing its loop would fix the length of the text."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from hf_textclf.models.embedding import Vectors
from hf_textclf.models.recurrence import Recurrence, RecurrentConfig, in_direction

OPSET = 18
# The operator, and where each of its gates stands in torch's order. ONNX has i, o, f, g and z, r, n.
_OPERATORS = {
    "rnn": ("RNN", [0]),
    "gru": ("GRU", [1, 0, 2]),
    "lstm": ("LSTM", [0, 3, 1, 2]),
    "peephole": ("LSTM", [0, 3, 1, 2]),
}
_PEEPHOLE_ORDER = [0, 2, 1]  # i, o, f

# ONNX's LSTM has diagonal peepholes only, so full ones are spelt out as a loop over positions.
FULL_PEEPHOLE_FUNCTION = f"""
<domain: "textclf", opset_import: ["": {OPSET}]>
FullPeephole (projected, start, recurrent, peep_write, peep_show, peep_keep) => (states) {{
    last_hidden, last_memory, states = Scan (start, start, projected) <
        num_scan_inputs = 1,
        body = step (hidden, memory, inputs) => (next_hidden, next_memory, state) {{
            gates = Gemm <transB = 1> (hidden, recurrent, inputs)
            write, show, keep, candidate = Split <axis = 1, num_outputs = 4> (gates)
            write_sum = Gemm <transB = 1> (memory, peep_write, write)
            write_gate = Sigmoid (write_sum)
            keep_sum = Gemm <transB = 1> (memory, peep_keep, keep)
            keep_gate = Sigmoid (keep_sum)
            news = Tanh (candidate)
            written = Mul (write_gate, news)
            kept = Mul (keep_gate, memory)
            next_memory = Add (kept, written)
            show_sum = Gemm <transB = 1> (next_memory, peep_show, show)
            show_gate = Sigmoid (show_sum)
            squashed = Tanh (next_memory)
            next_hidden = Mul (show_gate, squashed)
            state = Identity (next_hidden)
        }}
    >
}}
"""


class OnnxRecurrence(nn.Module):
    """Stands in for a `Recurrence` while a model is traced. It computes nothing when called outside an export."""

    input_weight: Tensor
    weight: Tensor
    bias: Tensor
    peephole: Tensor | None

    def __init__(self, layer: Recurrence, config: RecurrentConfig) -> None:
        super().__init__()
        self.size = config.hidden_size
        self.operator, gate_order = _OPERATORS[config.cell]
        self.full_peephole = config.cell == "peephole" and config.peephole_weights == "full"
        self.attributes: dict = {"hidden_size": self.size}
        if config.cell == "gru":
            self.attributes["linear_before_reset"] = 1
        elif config.cell == "rnn":
            self.attributes["activations"] = [config.rnn_activation.title()]
        for name, gates in {"input_weight": layer.input.weight, "weight": layer.weight, "bias": layer.bias}.items():
            self.register_buffer(name, gates.detach().unflatten(0, (-1, self.size))[gate_order].flatten(0, 1))
        self.register_buffer("peephole", None if layer.peephole is None else layer.peephole.detach()[_PEEPHOLE_ORDER])

    def forward(self, vectors: Vectors, backwards: bool = False) -> Tensor:
        return in_direction(self._run, vectors, backwards)

    def _run(self, inputs: Tensor) -> Tensor:
        by_step = inputs.transpose(0, 1)  # [width, texts, features]
        return (self._scanned(by_step) if self.full_peephole else self._built_in(by_step)).transpose(0, 1)

    def _built_in(self, by_step: Tensor) -> Tensor:
        biases = F.pad(self.bias, (0, len(self.bias)))  # ONNX has a second, recurrent bias
        inputs: list[Tensor | None] = [by_step, self.input_weight[None], self.weight[None], biases[None]]
        if self.peephole is not None:
            inputs += [None, None, None, self.peephole.view(1, -1)]  # after the lengths and the two initial states
        shape = (by_step.shape[0], 1, by_step.shape[1], self.size)
        states = torch.onnx.ops.symbolic(
            self.operator, inputs, self.attributes, dtype=by_step.dtype, shape=shape, version=OPSET
        )
        return states.squeeze(1)

    def _scanned(self, by_step: Tensor) -> Tensor:
        assert self.peephole is not None
        start = by_step.new_zeros(by_step.shape[1], self.size)
        inputs = [F.linear(by_step, self.input_weight, self.bias), start, self.weight, *self.peephole]
        shape = (*by_step.shape[:2], self.size)
        return torch.onnx.ops.symbolic("textclf::FullPeephole", inputs, dtype=by_step.dtype, shape=shape, version=1)
