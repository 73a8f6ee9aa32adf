"""A model's tables and the machine code that reads them, behind plain Python calls."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from hf_textclf.errors import UserError
from hf_textclf.prediction.kernels.attention import Attention, Layer
from hf_textclf.prediction.kernels.cells import Cell
from hf_textclf.prediction.kernels.classify import READABLE, TRUNCATED, UNCOVERED, classify_ids, classify_utf8
from hf_textclf.prediction.kernels.cnn import CNN
from hf_textclf.prediction.kernels.head import Head
from hf_textclf.prediction.kernels.lstm import LSTM
from hf_textclf.prediction.kernels.products import Linear
from hf_textclf.prediction.kernels.rcnn import RCNN
from hf_textclf.prediction.kernels.weights import Weights
from hf_textclf.prediction.predictions import Predictions, label_space, problem_type
from hf_textclf.prediction.table_cache import cached
from hf_textclf.storage.loading import SavedModel
from hf_textclf.text.columns import Utf8
from hf_textclf.text.compiling import machine_code
from hf_textclf.text.kernel import TokenTables, token_tables
from hf_textclf.text.token_ids import TokenIds
from hf_textclf.text.tokenizing import TextEncoder
from hf_textclf.text.trie import largest_token

NETWORKS: dict[str, Any] = {
    "textclf_cnn": CNN,
    "textclf_lstm": LSTM,
    "textclf_rcnn": RCNN,
    "textclf_attention": Attention,
}
_KINDS = (*NETWORKS.values(), Cell, Layer, Linear, Head, TokenTables)
_NO_NUMBERS, _NO_LOGITS, _NO_FLAGS = np.zeros(0, np.int64), np.zeros((0, 0), np.float32), np.zeros((0, 0), bool)


def has_kernel(config: Any) -> bool:
    return config.model_type in NETWORKS and NETWORKS[config.model_type].covers(config)


def model_tables(arrays: dict[str, np.ndarray], config: Any) -> tuple[Any, Head]:
    weights = Weights(arrays)
    network, is_feature = NETWORKS[config.model_type].of(weights, config)
    head = Head.of(weights, config, problem_type(config), is_feature)
    weights.check_none_left()
    return network, head


def cached_tables(saved: SavedModel, build: Callable[[], tuple[Any, Head]]) -> tuple[Any, Head]:
    return cached(f"{saved.fingerprint}-model", build, _KINDS)


class SavedEncoder(TextEncoder):
    def __init__(self, saved: SavedModel) -> None:
        self.backend, self._key = saved.backend, f"{saved.fingerprint}-tokens"

    @cached_property
    def tables(self) -> TokenTables | None:
        return cached(self._key, lambda: token_tables(self.backend), _KINDS)


class CompiledModel:
    def __init__(self, encoder: TextEncoder, network: Any, head: Head, config: Any) -> None:
        self.encoder, self.network, self.head, self.config = encoder, network, head, config
        self.classes = np.array(label_space(config).names, object)
        self._labels = config.num_labels
        if encoder.tables and largest_token(encoder.tables.trie) >= config.vocab_size:
            raise UserError("The tokenizer has tokens that the model lacks. Give the model its own tokenizer.")
        self._tokens = encoder.tables if isinstance(network, CNN) else None  # for the one pass from bytes to logits
        arrays = np.zeros(0, np.int32), *[_NO_NUMBERS] * 3, np.zeros((0, 0, 0), np.float32), _NO_LOGITS, _NO_FLAGS
        self._classify_ids = machine_code(classify_ids, network, head, *arrays)
        if self._tokens:
            examples = (b"", _NO_NUMBERS, _NO_LOGITS, _NO_FLAGS)
            self._classify_utf8 = machine_code(classify_utf8, encoder.tables, network, head, *examples)

    def score_one(self, text: str) -> Predictions | None:
        """A short cut, since Python's own work would take longer than the model's. None if it takes `score`."""
        if self._tokens is None or self.head.sides != 1:
            return None
        utf8 = text.encode("utf-8", "replace")
        logits, flags = np.empty((1, self._labels), np.float32), np.empty((3, 1), bool)
        if self._classify_utf8(self._tokens, self.network, self.head, utf8, np.array((0, len(utf8))), logits, flags):
            return None
        return Predictions(logits, flags[READABLE], self.config, flags[TRUNCATED])

    def score(self, utf8: Utf8) -> Predictions:
        sides, tokens = self.head.sides, self._tokens
        if tokens is None:
            return self.score_ids(self.encoder.encode(utf8, sides))[0]
        rows = len(utf8.offsets[1:]) // sides
        logits, flags = np.empty((rows, self._labels), np.float32), np.empty((3, rows), bool)
        predictions = Predictions(logits, flags[READABLE], self.config, flags[TRUNCATED])
        if self._classify_utf8(tokens, self.network, self.head, *utf8, logits, flags):
            redo = np.flatnonzero(flags[UNCOVERED])
            ids = self.encoder.by_library(utf8, (redo[:, None] * sides + np.arange(sides)).ravel())
            again = self.score_ids(ids.paired() if sides == 2 else ids)[0]
            logits[redo], flags[READABLE, redo], flags[TRUNCATED, redo] = again.logits, again.readable, again.truncated
        return predictions

    def score_ids(self, ids: TokenIds) -> tuple[Predictions, np.ndarray]:
        """With each path's logits, [texts, paths, labels]."""
        texts = ids.apart()
        flat, starts, lengths = np.ascontiguousarray(texts.flat, np.int32), texts.starts, texts.lengths
        logits, flags = np.empty((len(ids), self._labels), np.float32), np.empty((3, len(ids)), bool)
        paths = np.empty((len(ids), *self.head.biases.shape), np.float32)
        arrays = flat, starts.astype(np.int64), lengths.astype(np.int64), lengths.argsort(), paths, logits, flags
        self._classify_ids(self.network, self.head, *arrays)
        return Predictions(logits, flags[READABLE], self.config, flags[TRUNCATED]), paths
