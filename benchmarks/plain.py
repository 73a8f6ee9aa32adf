"""Textbook torch.nn modules of the same size as ours. They have no n-gram path, which is in their favour."""

import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import torch
import torch.nn.functional as F
from tokenizers import Tokenizer
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

TOKENS_PER_BATCH = 2048


class Plain(nn.Module):
    def __init__(self, config: Any) -> None:
        super().__init__()
        self.family = config.model_type.removeprefix("textclf_")
        width = config.embedding_dim
        self.embedding = nn.Embedding(config.vocab_size, width)
        if self.family == "cnn":
            sizes = config.kernel_sizes
            self.convolutions = nn.ModuleList(nn.Conv1d(width, config.num_filters, k, padding=k - 1) for k in sizes)
            features = config.num_filters * len(sizes)
        elif self.family == "attention":
            features = config.hidden_size
            self.input = nn.Identity() if features == width else nn.Linear(width, features)
            self.positions = nn.Embedding(config.max_tokens, features)
            shape = features, config.num_attention_heads, config.intermediate_size
            self.layers = nn.ModuleList(
                nn.TransformerEncoderLayer(*shape, activation="gelu", batch_first=True)
                for _ in range(config.num_hidden_layers)
            )
        else:
            self.lstm = nn.LSTM(width, config.hidden_size, bidirectional=True, batch_first=True)
            features = 2 * config.hidden_size
            if self.family == "rcnn":
                self.latent = nn.Linear(features + width, config.latent_size)
                features = config.latent_size
        self.classifier = nn.Sequential(nn.Dropout(0.5), nn.Linear(features, config.num_labels))

    def forward(self, input_ids: Tensor, attention_mask: Tensor, labels: Tensor | None = None) -> Any:
        logits = self.classifier(self._encode(self.embedding(input_ids), attention_mask))
        return logits if labels is None else {"loss": F.cross_entropy(logits, labels), "logits": logits}

    def _encode(self, words: Tensor, mask: Tensor) -> Tensor:
        if self.family == "cnn":
            channels = words.transpose(1, 2)
            return torch.cat([convolution(channels).amax(2).relu() for convolution in self.convolutions], dim=1)
        if self.family == "attention":
            states = self.input(words) + self.positions(torch.arange(words.shape[1]))
            for layer in self.layers:
                states = layer(states, src_key_padding_mask=mask == 0)
            return (states * mask[:, :, None]).sum(1) / mask.sum(1, keepdim=True)
        if self.training:
            packed = pack_padded_sequence(words, mask.sum(1), batch_first=True, enforce_sorted=False)
            states = pad_packed_sequence(self.lstm(packed)[0], batch_first=True)[0]
        else:  # sorted batches have little padding, and unpacked ones reach the fused kernel
            states = self.lstm(words)[0]
        if self.family == "rcnn":
            return self.latent(torch.cat([states, words], dim=2)).amax(1).tanh()
        return states.amax(1)


Runner = Callable[[np.ndarray, np.ndarray], np.ndarray]


def torch_runner(module: Plain) -> Runner:
    module.eval()

    @torch.inference_mode()
    def run(ids: np.ndarray, mask: np.ndarray) -> np.ndarray:
        return module(torch.from_numpy(ids), torch.from_numpy(mask)).numpy()

    return run


def onnx_runner(module: Plain, path: Path) -> Runner:
    names = ["input_ids", "attention_mask"]
    example = (torch.ones(3, 7, dtype=torch.long), torch.ones(3, 7, dtype=torch.long))
    axes = {name: {0: "texts", 1: "tokens"} for name in names}
    # Only the older exporter keeps nn.LSTM's length open, and only the newer one the attention layer's.
    options: Any = (
        {"dynamic_shapes": axes, "verbose": False}
        if module.family == "attention"
        else {"dynamic_axes": axes, "dynamo": False}
    )
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(module.eval(), example, path, input_names=names, **options)
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = torch.get_num_threads()
    session = onnxruntime.InferenceSession(path, settings)
    used = [each.name for each in session.get_inputs()]
    return lambda *inputs: session.run(None, dict(zip(used, inputs, strict=False)))[0]


def predict(run: Runner, tokenizer: Tokenizer, texts: list[str]) -> np.ndarray:
    """Raw texts to label indices, in length-sorted batches."""
    if len(texts) == 1:
        ids = np.array([tokenizer.encode(texts[0]).ids or [0]])
        return run(ids, np.ones_like(ids)).argmax(1)
    rows = [encoding.ids or [0] for encoding in tokenizer.encode_batch_fast(texts)]
    lengths = np.array([len(row) for row in rows])
    order, labels, start = np.argsort(-lengths), np.zeros(len(texts), int), 0
    while start < len(texts):
        width = lengths[order[start]]
        batch = order[start : start + max(TOKENS_PER_BATCH // width, 16)]
        ids = np.zeros((len(batch), width), np.int64)
        for place, row in enumerate(batch):
            ids[place, : lengths[row]] = rows[row]
        labels[batch] = run(ids, (np.arange(width) < lengths[batch, None]).astype(np.int64)).argmax(1)
        start += len(batch)
    return labels
