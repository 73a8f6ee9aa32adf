"""The one-layer recurrent classifier of models/lstm.py."""

from typing import Any, NamedTuple

import numpy as np

from hf_textclf.prediction.kernels.cells import Cell, cells_of, covers_cells, joined_rows, room_for_steps, step
from hf_textclf.prediction.kernels.pooling import POOLINGS, add_state, finish_pooling, start_pooling
from hf_textclf.prediction.kernels.products import WIDTH
from hf_textclf.prediction.kernels.weights import Weights, real_places


class LSTM(NamedTuple):
    rows: np.ndarray
    steps: np.ndarray
    cells: tuple[Cell, Cell]  # forward and backward. A tuple of one would be another type, to compile again
    directions: int
    pooling: int

    @staticmethod
    def covers(config: Any) -> bool:
        return covers_cells(config) and config.pooling in POOLINGS

    @staticmethod
    def share_size() -> int:
        return 2**13

    @staticmethod
    def of(weights: Weights, config: Any) -> tuple["LSTM", np.ndarray]:
        names = [f"model.layers.0.{direction}" for direction in range(1 + config.bidirectional)]
        cells, tables = cells_of(weights, names, weights.embedding(config), config)
        network = LSTM(*joined_rows(tables), (cells[0], cells[-1]), len(cells), POOLINGS.index(config.pooling))
        return network, real_places(config.hidden_size, WIDTH, len(cells))

    def pool(self, ids: np.ndarray, pooled: np.ndarray) -> None:
        room = room_for_steps(self.cells[0])
        for backwards in range(self.directions):
            cell = self.cells[backwards]
            state, so_far = np.zeros(2 * cell.size, np.float32), start_pooling(self.pooling, cell.size)
            for at in range(len(ids)):
                step(cell, self.rows, self.steps, ids[-1 - at if backwards else at], state, room, at)
                add_state(self.pooling, state, so_far)
            finish_pooling(self.pooling, so_far, len(ids), pooled[backwards * cell.size :])
