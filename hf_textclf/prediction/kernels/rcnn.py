"""The one-layer RCNN of models/rcnn.py: max_i tanh(W [c_l(i) ; e_i ; c_r(i)] + b)."""

from typing import Any, NamedTuple

import numpy as np

from hf_textclf.prediction.kernels.cells import Cell, cells_of, covers_cells, joined_rows, room_for_steps, step
from hf_textclf.prediction.kernels.products import WIDTH, Linear, token_lanes, token_rows, transform
from hf_textclf.prediction.kernels.weights import Weights, padded, real_places
from hf_textclf.text.compiling import helper
from hf_textclf.text.lanes import filled, load, maximum, store, tanh

# The tokens whose contexts are kept at once. A longer text is first read backwards, for each passage's last state.
PASSAGE = 2048


class RCNN(NamedTuple):
    rows: np.ndarray  # each cell's W_x e, and then the word's own part of W
    steps: np.ndarray
    left: Cell
    right: Cell
    latent: Linear  # the contexts' part of W, and b

    @staticmethod
    def covers(config: Any) -> bool:
        return covers_cells(config)

    @staticmethod
    def share_size() -> int:
        return 2**13

    @staticmethod
    def of(weights: Weights, config: Any) -> tuple["RCNN", np.ndarray]:
        vectors, size, width = weights.embedding(config), config.hidden_size, config.embedding_dim
        (left, right), tables = cells_of(weights, ["model.left.0", "model.right.0"], vectors, config)
        latent = weights.take("model.latent.weight", config.latent_size, size + width + size)
        of_left, of_word, of_right = np.hsplit(latent, [size, size + width])
        tables.append(token_rows(vectors @ padded(of_word, WIDTH, 0).T))
        of_contexts = np.hstack([padded(of_left, WIDTH), padded(of_right, WIDTH)])
        linear = Linear.of(of_contexts, weights.take("model.latent.bias", config.latent_size))
        return RCNN(*joined_rows(tables), left, right, linear), real_places(config.latent_size, WIDTH)

    def pool(self, ids: np.ndarray, pooled: np.ndarray) -> None:
        size, features, room = self.left.size, len(self.latent.bias), room_for_steps(self.left)
        passages = (len(ids) + PASSAGE - 1) // PASSAGE
        left, rights = np.zeros(2 * size, np.float32), np.zeros((passages, 2 * size), np.float32)
        contexts = np.empty((min(len(ids), PASSAGE), 2 * size), np.float32)
        latent = np.empty((len(contexts), features), np.float32)
        for passage in range(passages - 1, 0, -1):
            _copy(rights[passage], rights[passage - 1], 0, 2 * size)
            _read(self, True, ids[passage * PASSAGE :][:PASSAGE], rights[passage - 1], room, contexts)
        for passage in range(passages):
            words = ids[passage * PASSAGE :][:PASSAGE]
            _read(self, False, words, left, room, contexts)
            _read(self, True, words, rights[passage], room, contexts)
            transform(self.latent, contexts[: len(words)], room[0], latent)
            _keep_the_largest(self, words, latent, passage == 0, pooled)
        for at in range(0, features, WIDTH):
            store(pooled, at, tanh(load(pooled, at, WIDTH)))


@helper
def _read(rcnn: RCNN, backwards: bool, words: np.ndarray, state: np.ndarray, room: Any, contexts: np.ndarray) -> None:
    """A word's context is the state before it."""
    cell = rcnn.right if backwards else rcnn.left
    for count in range(len(words)):
        at = len(words) - 1 - count if backwards else count
        _copy(state, contexts, (2 * at + backwards) * cell.size, cell.size)
        step(cell, rcnn.rows, rcnn.steps, words[at], state, room, count)


@helper
def _keep_the_largest(rcnn: RCNN, words: np.ndarray, latent: np.ndarray, first: bool, pooled: np.ndarray) -> None:
    features = latent.shape[1]
    for column in range(0, features, WIDTH):
        best = filled(np.float32(-np.inf), WIDTH) if first else load(pooled, column, WIDTH)
        for at in range(len(words)):
            from_word = token_lanes(rcnn.rows, rcnn.steps, words[at], len(rcnn.steps) - features + column)
            best = maximum(best, load(latent, at * features + column, WIDTH) + from_word)
        store(pooled, column, best)


@helper
def _copy(source: np.ndarray, target: np.ndarray, start: int, size: int) -> None:
    for at in range(0, size, WIDTH):
        store(target, start + at, load(source, at, WIDTH))
