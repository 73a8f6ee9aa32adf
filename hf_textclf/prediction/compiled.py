"""A model's tables and the machine code that reads them, behind plain Python calls."""

from collections.abc import Callable
from functools import cached_property, partial
from itertools import chain
from typing import Any

import numpy as np

from hf_textclf.errors import UserError
from hf_textclf.kernels.compiling import machine_code
from hf_textclf.kernels.families.attention import Attention, Layer
from hf_textclf.kernels.families.cells import Cell
from hf_textclf.kernels.families.classify import READABLE, TRUNCATED, UNCOVERED, classify_ids, classify_utf8
from hf_textclf.kernels.families.cnn import CNN
from hf_textclf.kernels.families.deep_cnn import DeepCNN
from hf_textclf.kernels.families.head import Head
from hf_textclf.kernels.families.lstm import LSTM
from hf_textclf.kernels.families.products import Linear
from hf_textclf.kernels.families.rcnn import RCNN
from hf_textclf.kernels.families.weights import Weights
from hf_textclf.kernels.softmax import compiled_softmax
from hf_textclf.kernels.table_cache import cached
from hf_textclf.kernels.tokenizer.tables import TokenTables, token_tables
from hf_textclf.kernels.tokenizer.trie import largest_token
from hf_textclf.prediction.predictions import Predictions, label_space, problem_type
from hf_textclf.storage.loading import SavedModel
from hf_textclf.text.columns import Column, parts, taken, to_utf8
from hf_textclf.text.token_ids import TokenIds
from hf_textclf.text.tokenizing import TextEncoder
from hf_textclf.threads import parallel_map

NETWORKS: dict[str, tuple[Any, ...]] = {
    "textclf_cnn": (CNN, DeepCNN),
    "textclf_cascade": (CNN, DeepCNN),  # its first stage
    "textclf_lstm": (LSTM,),
    "textclf_rcnn": (RCNN,),
    "textclf_attention": (Attention,),
}
_KINDS = (*chain(*NETWORKS.values()), Cell, Layer, Linear, Head, TokenTables)
_BYTES_PER_TOKEN = 3


def has_kernel(config: Any) -> bool:
    return _network_for(config) is not None


def _network_for(config: Any) -> Any:
    return next((network for network in NETWORKS.get(config.model_type, ()) if network.covers(config)), None)


def model_tables(arrays: dict[str, np.ndarray], config: Any) -> tuple[Any, Head]:
    weights = Weights(arrays)
    network, is_feature = _network_for(config).of(weights, config)
    head = Head.of(weights, config, problem_type(config), is_feature)
    weights.check_none_left()
    return network, head


def cached_tables(saved: SavedModel, stage: str, build: Callable[[], tuple[Any, Head]]) -> tuple[Any, Head]:
    return cached(f"{saved.fingerprint}-{stage}", build, _KINDS)


class SavedEncoder(TextEncoder):
    def __init__(self, saved: SavedModel) -> None:
        self.backend, self._key = saved.backend, f"{saved.fingerprint}-tokens"

    @cached_property
    def tables(self) -> TokenTables | None:
        return cached(self._key, lambda: token_tables(self.backend), _KINDS)


class CompiledModel:
    is_compiled = True

    def __init__(self, encoder: TextEncoder, network: Any, head: Head, config: Any) -> None:
        self.encoder, self.network, self.head, self.config = encoder, network, head, config
        self.classes = np.array(label_space(config).names, object)
        numbers, outputs = np.zeros(0, np.int64), self._outputs(0)
        ids, paths = np.zeros(0, np.int32), np.zeros((0, 0, 0), np.float32)
        self._classify_ids = machine_code(classify_ids, network, head, ids, *[numbers] * 3, paths, *outputs)
        compiled_softmax(np.float32)  # now, so that the first text does not wait for it
        self._tokens = encoder.tables if isinstance(network, CNN) else None  # for the one pass from bytes to logits
        if self._tokens:
            self._check(np.array([largest_token(self._tokens.trie)]))
            self._classify_utf8 = machine_code(classify_utf8, self._tokens, network, head, b"", numbers, *outputs)

    def score(self, sides: list[Column], threads: int | None) -> Predictions:
        if self._tokens is None:
            return self._score_by_ids(sides, threads)
        found = parallel_map(partial(self._score_utf8, sides), parts(sides, self.network.bytes_per_task()), threads)
        logits, flags = np.vstack([each for each, _ in found]), np.hstack([each for _, each in found])
        if len(redo := np.flatnonzero(flags[UNCOVERED])):  # all together, since each call has a fixed cost
            again = self._score_by_ids([taken(side, redo) for side in sides], threads)
            logits[redo], flags[READABLE, redo], flags[TRUNCATED, redo] = again.logits, again.readable, again.truncated
        return Predictions(logits, flags[READABLE], self.config, flags[TRUNCATED])

    def score_one(self, text: str) -> Predictions | None:
        """Score one text with the least Python overhead. None if the text or the model needs `score`."""
        if self._tokens is None or self.head.sides != 1:
            return None
        utf8, (logits, flags) = text.encode("utf-8", "replace"), self._outputs(1)
        if self._classify_utf8(self._tokens, self.network, self.head, utf8, np.array((0, len(utf8))), logits, flags):
            return None
        return Predictions(logits, flags[READABLE], self.config, flags[TRUNCATED])

    def score_ids(self, ids: TokenIds, threads: int | None = 1) -> Predictions:
        return self.score_paths(ids, threads)[0]

    def score_paths(self, ids: TokenIds, threads: int | None = 1) -> tuple[Predictions, np.ndarray]:
        """The predictions for token ids, and each path's logits as [texts, paths, labels]."""
        if (ids.first_lengths is not None) != self.config.text_pairs:
            raise ValueError("A model of pairs takes the ids of pairs, and any other those of single texts")
        flat, paths = (
            np.ascontiguousarray(ids.flat, np.int32),
            np.empty((len(ids), *self.head.biases.shape), np.float32),
        )
        self._check(flat)

        def score_chunk(rows: slice) -> Predictions:
            texts, (logits, flags) = ids.take(rows).apart(), self._outputs(len(paths[rows]))
            spans = texts.starts.astype(np.int64), texts.lengths.astype(np.int64), texts.lengths.argsort()
            self._classify_ids(self.network, self.head, flat, *spans, paths[rows], logits, flags)
            return Predictions(logits, flags[READABLE], self.config, flags[TRUNCATED])

        step = self.network.bytes_per_task() * len(ids) // int(_BYTES_PER_TOKEN * ids.lengths.sum() + len(ids)) + 1
        chunks = [slice(start, start + step) for start in range(0, len(ids), step)]
        return Predictions.joined(parallel_map(score_chunk, chunks, threads), self.config), paths

    def _score_utf8(self, sides: list[Column], rows: slice) -> tuple[np.ndarray, np.ndarray]:
        utf8 = to_utf8(sides, rows)
        outputs = self._outputs((len(utf8.offsets) - 1) // len(sides))
        self._classify_utf8(self._tokens, self.network, self.head, *utf8, *outputs)
        return outputs

    def _score_by_ids(self, sides: list[Column], threads: int | None) -> Predictions:
        def score_chunk(rows: slice) -> Predictions:
            return self.score_ids(self.encoder.encode(to_utf8(sides, rows), len(sides)))

        chunks = parts(sides, self.network.bytes_per_task())
        return Predictions.joined(parallel_map(score_chunk, chunks, threads), self.config)

    def _outputs(self, rows: int) -> tuple[np.ndarray, np.ndarray]:
        return np.empty((rows, len(self.classes)), np.float32), np.empty((3, rows), bool)

    def _check(self, ids: np.ndarray) -> None:
        """Refuse ids outside the vocabulary, since the kernels check no bounds."""
        if len(ids) and not 0 <= ids.min() <= ids.max() < self.config.vocab_size:
            raise UserError("A token is not in the model's vocabulary. Give the model its own tokenizer.")
