"""The argmax of max pooling, and the sparse gradient that follows from it."""

import numpy as np

from hf_textclf.kernels.compiling import HAS_AVX512, jit_kernel
from hf_textclf.kernels.lanes import as_float32, filled, load, store, where_at_most

LANES = 128 if HAS_AVX512 else 32  # filters that are worked on at once: a quarter of the CPU's registers


@jit_kernel
def best_windows(
    products: np.ndarray, rows: np.ndarray, lengths: np.ndarray, shapes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each filter's largest sum of products, and the position where that window starts: (texts, sizes, filters).

    `products` is (tokens, slots, filters), in float32 or as the bits of bfloat16. The filters are a multiple of LANES.
    """
    slots, filters = products.shape[1:]
    best = np.empty((len(rows), len(shapes), filters), np.float32)
    starts = np.empty(best.shape, np.int32)
    for text, length in enumerate(lengths):
        first_slot = 0
        for index, (size, edge) in enumerate(shapes):
            for column in range(0, filters, LANES):
                top, top_start = filled(np.float32(-np.inf), LANES), filled(np.int32(0), LANES)
                for start in range(-edge, max(length + edge - size, 0) + 1):
                    sums = filled(np.float32(0), LANES)
                    for position in range(max(start, 0), min(start + size, length)):
                        product = rows[text, position] * slots + first_slot + position - start
                        sums = sums + as_float32(load(products, product * filters + column, LANES))
                    top_start = where_at_most(sums, top, top_start, filled(np.int32(start), LANES))
                    top = where_at_most(sums, top, top, sums)  # NaN is never at most, so it shows
                store(best, (text * len(shapes) + index) * filters + column, top)
                store(starts, (text * len(shapes) + index) * filters + column, top_start)
            first_slot += size
    return best, starts


@jit_kernel
def window_gradients(
    gradient: np.ndarray, starts: np.ndarray, rows: np.ndarray, lengths: np.ndarray, shapes: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The products in best windows that have a gradient, grouped by their row of the weights.

    `gradient` and `starts` are (sizes, filters, texts). It returns each product's row of the table, where each group
    starts, and each product's gradient.
    """
    _, filters, texts = starts.shape
    groups = np.empty(shapes[:, 0].sum() * filters, np.int32)
    of_table, amounts = np.empty(len(groups) * texts, np.int32), np.empty(len(groups) * texts, np.float32)
    count, group = np.uint64(0), 0
    for index, size in enumerate(shapes[:, 0]):
        for slot in range(size):
            for f in range(filters):
                groups[group], group = count, group + 1
                for text in range(texts):
                    position = np.uint64(starts[index, f, text] + slot)  # unsigned, so one comparison checks both ends
                    inside, amount = position < np.uint64(lengths[text]), gradient[index, f, text]
                    of_table[count], amounts[count] = rows[text, position * np.uint64(inside)], amount
                    count += np.uint64(inside & (amount != 0))  # a branch would be mispredicted half the time
    return of_table[:count], groups, amounts[:count]
