"""Work on the few rows of a table that a batch uses."""

import numpy as np

from hf_textclf.kernels.compiling import jit_kernel


@jit_kernel
def add_rows(table: np.ndarray, rows: np.ndarray, values: np.ndarray, factor: np.float32) -> None:
    """table[rows] += factor × values, where a row may occur more than once."""
    for entry, row in enumerate(rows):
        for column in range(table.shape[1]):
            table[row, column] += factor * values[entry, column]


@jit_kernel
def number_distinct(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct values in the order of their first use, and each value's place among them."""
    size = 2
    while size < 2 * len(values):
        size *= 2
    slots, distinct, places = np.full(size, -1, np.int32), np.empty_like(values), np.empty(len(values), np.int32)
    count = 0
    for entry, value in enumerate(values):
        slot = value * 2_654_435_761 >> 8 & size - 1
        while slots[slot] >= 0 and distinct[slots[slot]] != value:
            slot = slot + 1 & size - 1
        if slots[slot] < 0:
            slots[slot], distinct[count], count = count, value, count + 1
        places[entry] = slots[slot]
    return distinct[:count], places


@jit_kernel
def transposed(
    columns: np.ndarray, starts: np.ndarray, amounts: np.ndarray, width: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The transpose of a sparse matrix: each entry's column, where each row starts, and each entry's amount."""
    counts = np.zeros(width + 1, np.int32)
    for column in columns:
        counts[np.uint32(column + 1)] += 1  # unsigned, or numba would allow for an index from the end
    places = counts.cumsum().astype(np.uint32)
    new_starts = places[:-1].astype(np.int32)
    entries, bits = np.empty((len(columns), 2), np.int32), amounts.view(np.int32)  # side by side, for one cache miss
    for row, start in enumerate(starts):
        for entry in range(np.uint32(start), np.uint32(starts[row + 1] if row + 1 < len(starts) else len(columns))):
            column = np.uint32(columns[entry])
            place = places[column]
            entries[place, 0], entries[place, 1], places[column] = row, bits[entry], place + 1
    return entries[:, 0].copy(), new_starts, entries[:, 1].copy().view(np.float32)
