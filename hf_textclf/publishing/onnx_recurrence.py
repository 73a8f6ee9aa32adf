"""A recurrent layer as one ONNX operator. Tracing its loop would fix the length of the text."""

import torch.nn.functional as F
from torch import Tensor, nn
from torch.onnx.ops import symbolic

from hf_textclf.models.recurrence import Recurrence, RecurrentConfig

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
FullPeephole (from_x, start, W_h, w_ci, w_co, w_cf) => (states) {{
    last_h, last_c, states = Scan (start, start, from_x) <
        num_scan_inputs = 1,
        body = step (h, c, from_x_t) => (next_h, next_c, state) {{
            gates = Gemm <transB = 1> (h, W_h, from_x_t)
            i, o, f, g = Split <axis = 1, num_outputs = 4> (gates)
            i_sum = Gemm <transB = 1> (c, w_ci, i)
            i_gate = Sigmoid (i_sum)
            f_sum = Gemm <transB = 1> (c, w_cf, f)
            f_gate = Sigmoid (f_sum)
            candidate = Tanh (g)
            written = Mul (i_gate, candidate)
            kept = Mul (f_gate, c)
            next_c = Add (kept, written)
            o_sum = Gemm <transB = 1> (next_c, w_co, o)
            o_gate = Sigmoid (o_sum)
            squashed = Tanh (next_c)
            next_h = Mul (o_gate, squashed)
            state = Identity (next_h)
        }}
    >
}}
"""


class OnnxRecurrence(nn.Module):
    """Stands in for a `Recurrence` while a model is traced. It computes nothing when called outside an export."""

    W_x: Tensor
    W_h: Tensor
    b: Tensor
    W_c: Tensor | None

    def __init__(self, layer: Recurrence, config: RecurrentConfig) -> None:
        super().__init__()
        self.size = config.hidden_size
        self.operator, gate_order = _OPERATORS[config.cell]
        self.attributes: dict = {"hidden_size": self.size}
        if config.cell == "gru":
            self.attributes["linear_before_reset"] = 1
        elif config.cell == "rnn":
            self.attributes["activations"] = [config.rnn_activation.title()]
        weights = layer.state_dict()
        self.register_buffer("W_c", weights.pop("W_c")[_PEEPHOLE_ORDER] if "W_c" in weights else None)
        for name, gates in weights.items():
            self.register_buffer(name, gates.unflatten(0, (-1, self.size))[gate_order].flatten(0, 1))

    def forward(self, x: Tensor) -> Tensor:
        x = x.transpose(0, 1)  # (width, texts, features)
        if self.W_c is not None and self.W_c.dim() == 3:
            looped = [F.linear(x, self.W_x, self.b), x.new_zeros(x.shape[1], self.size), self.W_h, *self.W_c]
            shape = (*x.shape[:2], self.size)
            return symbolic("textclf::FullPeephole", looped, dtype=x.dtype, shape=shape, version=1).transpose(0, 1)
        biases = F.pad(self.b, (0, len(self.b)))  # ONNX has a second, recurrent bias
        inputs: list[Tensor | None] = [x, self.W_x[None], self.W_h[None], biases[None]]
        if self.W_c is not None:
            inputs += [None, None, None, self.W_c.view(1, -1)]  # after the lengths and the two initial states
        shape = (x.shape[0], 1, x.shape[1], self.size)
        states = symbolic(self.operator, inputs, self.attributes, dtype=x.dtype, shape=shape, version=OPSET)
        return states.squeeze(1).transpose(0, 1)
