"""A one-layer TextCNN as a sum of looked-up rows.

A filter is linear, so its response to a token in slot j of its window, w_j · E[token], depends on the token alone.
With those products in a table of 16-bit integers, a window is the sum of a row for each slot.
"""

from typing import Any, NamedTuple

import numpy as np

from hf_textclf.kernels.compiling import CACHE_LINE, jit_inline, jit_noalloc, read_only
from hf_textclf.kernels.families.weights import Weights, feature_mask, padded
from hf_textclf.kernels.lanes import converted, filled, load, maximum, prefetch, prefetch_all, sigmoid, store, tanh

BLOCK = 128  # filters that are worked on at once
_AHEAD = 32  # tokens. Their rows are on the way from memory while the present one is worked on
_MAX_SUM = 32_000  # with room for rounding
_ACTIVATIONS = ("relu", "tanh", "sigmoid")
_NORM_EPSILON = 1e-5  # torch's


class CNN(NamedTuple):
    rows: np.ndarray  # int16 [vocabulary + 1, slots of all blocks × BLOCK]; the last row is zeros
    sizes: np.ndarray  # [blocks]: the window size
    scales: np.ndarray  # float32 [blocks, 2, BLOCK]: each filter's quantization scale, and its bias
    activation: int
    wide: bool
    max_pooling: bool

    @staticmethod
    def covers(config: Any) -> bool:
        return config.num_hidden_layers == 1

    @staticmethod
    def bytes_per_task() -> int:
        """The bytes of text that a thread takes at a time: about a millisecond of work."""
        return 2**16

    @staticmethod
    def of(weights: Weights, config: Any) -> tuple["CNN", np.ndarray]:
        """The tables, and which places of the pooled vector hold a real feature."""
        vectors, blocks = weights.embedding(config), []
        for index, size in enumerate(config.kernel_sizes):
            filters, bias = folded_filters(weights, f"model.stacks.{index}.0", config.embedding_dim, size, config)
            for start in range(0, len(bias), BLOCK):
                blocks.append((size, *_block(vectors, filters[start : start + BLOCK], bias[start : start + BLOCK])))
        sizes, rows, scales = zip(*blocks, strict=True)
        network = CNN(
            read_only(np.hstack(rows), np.int16),
            read_only(sizes, np.int64),
            read_only(scales, np.float32),
            _ACTIVATIONS.index(config.hidden_act),
            config.convolution == "wide",
            config.pooling == "max",
        )
        return network, feature_mask(config.num_filters, BLOCK, len(config.kernel_sizes))

    def pool(self, ids: np.ndarray, starts: np.ndarray, lengths: np.ndarray, pooled: np.ndarray) -> None:
        prefetch_first(self, ids)
        for text, start in enumerate(starts):
            pool_text(self, ids[start : start + lengths[text]], ids[start:], pooled[text])


def folded_filters(weights: Weights, layer: str, inputs: int, size: int, config: Any) -> tuple[np.ndarray, np.ndarray]:
    """A layer's filters and bias, with any batch normalization folded in."""
    count = config.num_filters
    filters = weights.take(f"{layer}.convolution.weight", count, inputs, size)
    bias = weights.take(f"{layer}.convolution.bias", count)
    if not config.batch_norm:
        return filters, bias
    names = ("weight", "bias", "running_mean", "running_var")
    gain, shift, mean, variance = (weights.take(f"{layer}.norm.{name}", count) for name in names)
    gain = gain / np.sqrt(variance + _NORM_EPSILON)
    return filters * gain[:, None, None], (bias - mean) * gain + shift


def _block(vectors: np.ndarray, filters: np.ndarray, bias: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The quantized rows of a block of filters, and scales at which no window's sum can overflow."""
    by_slot = padded(filters.transpose(1, 2, 0), BLOCK)  # [features, slots, BLOCK]
    products = (vectors @ by_slot.reshape(len(by_slot), -1)).reshape(len(vectors), -1, BLOCK)
    step = np.maximum(products.max(0), -products.min(0)).sum(0) / _MAX_SUM + np.float32(1e-30)
    products /= step
    return products.round(out=products).astype(np.int16).reshape(len(vectors), -1), np.stack(
        [step, padded(bias, BLOCK)]
    )


def best_windows(cnn: CNN, ids: np.ndarray) -> list[np.ndarray]:
    """Max pooling in NumPy, for explanations: each filter's feature, and the start and end of its best window."""
    found, column = [], 0
    for size, (step, bias) in zip(cnn.sizes, cnn.scales, strict=True):
        edge = size - 1 if cnn.wide else 0
        windows = max(max(len(ids), 1) + 2 * edge - size + 1, 1)
        tokens = np.pad(ids, (edge, size), constant_values=len(cnn.rows) - 1)
        sums = sum(cnn.rows[:, column + slot * BLOCK :][tokens[slot:][:windows], :BLOCK] for slot in range(size))
        value, starts = np.max(sums, 0) * step + bias, np.argmax(sums, 0) - edge
        feature = (value.clip(0), np.tanh(value), (1 + np.tanh(value / 2)) / 2)[cnn.activation]
        found.append((feature, starts, starts + size))
        column += size * BLOCK
    return [np.concatenate(parts) for parts in zip(*found, strict=True)]


@jit_noalloc
def prefetch_first(cnn: CNN, ids: np.ndarray) -> None:
    """Requests the rows that `pool_text` will not."""
    for token in ids[:_AHEAD]:
        prefetch_all(cnn.rows[token])


@jit_noalloc
def pool_text(cnn: CNN, ids: np.ndarray, onwards: np.ndarray, pooled: np.ndarray) -> None:
    """`onwards` holds the text's ids, and then those of the texts that come next."""
    column, coming = 0, onwards[_AHEAD:][: len(ids)]
    for block, size in enumerate(cnn.sizes):
        edge = size - 1 if cnn.wide else 0
        windows = range(-edge, max(max(len(ids), 1) + edge - size + 1, 1 - edge))
        if cnn.max_pooling:
            store(pooled, block * BLOCK, _max_pooled(cnn, ids, coming, windows, block, column))
        else:
            store(pooled, block * BLOCK, _mean_pooled(cnn, ids, coming, windows, block, column))
        column += size * BLOCK


@jit_noalloc
def first_layer(cnn: CNN, ids: np.ndarray, start: int, blocks: range, out: np.ndarray) -> None:
    """Write the outputs of some blocks of filters, [windows, filters], for the windows from token `start` on."""
    column = cnn.sizes[: blocks.start].sum() * BLOCK
    for place, block in enumerate(blocks):
        for window in range(len(out)):
            sums = _window(cnn, ids, start + window, cnn.sizes[block], column)
            store(out, window * out.shape[1] + place * BLOCK, _activated(cnn, block, sums))
        column += cnn.sizes[block] * BLOCK


@jit_inline
def _max_pooled(cnn: CNN, ids: np.ndarray, coming: np.ndarray, windows: range, block: int, column: int) -> Any:
    size = cnn.sizes[block]
    if size == 1:  # with a constant size, the compiler unrolls the loop over a window's slots
        best = _best_sums(cnn, ids, coming, windows, 1, column)
    elif size == 2:
        best = _best_sums(cnn, ids, coming, windows, 2, column)
    elif size == 3:
        best = _best_sums(cnn, ids, coming, windows, 3, column)
    else:
        best = _best_sums(cnn, ids, coming, windows, size, column)
    return _activated(cnn, block, best)  # each activation is monotonic, so it may come after the max


@jit_inline
def _best_sums(cnn: CNN, ids: np.ndarray, coming: np.ndarray, windows: range, size: int, column: int) -> Any:
    best = filled(np.int16(-32768), BLOCK)
    for start in windows:
        _prefetch_slots(cnn, coming, start - windows.start, size, column)
        best = maximum(best, _window(cnn, ids, start, size, column))
    return best


@jit_inline
def _mean_pooled(cnn: CNN, ids: np.ndarray, coming: np.ndarray, windows: range, block: int, column: int) -> Any:
    sums = filled(np.float64(0), BLOCK)  # in float32, the sum over a very long text would stop growing
    for start in windows:
        _prefetch_slots(cnn, coming, start - windows.start, cnn.sizes[block], column)
        sums = sums + converted(_activated(cnn, block, _window(cnn, ids, start, cnn.sizes[block], column)), np.float64)
    return converted(sums / len(windows), np.float32)


@jit_inline
def _prefetch_slots(cnn: CNN, ids: np.ndarray, at: int, size: int, column: int) -> None:
    if at < len(ids):
        for offset in range(0, size * BLOCK, CACHE_LINE // 2):
            prefetch(cnn.rows, ids[np.uint64(at)] * cnn.rows.shape[1] + column + offset)


@jit_inline
def _window(cnn: CNN, ids: np.ndarray, start: int, size: int, column: int) -> Any:
    sums = filled(np.int16(0), BLOCK)
    for slot in range(size):
        at = np.uint64(start + slot)  # unsigned, so that one comparison checks both ends
        if at < np.uint64(len(ids)):  # zero vectors stand beyond the text
            sums = sums + load(cnn.rows, ids[at] * cnn.rows.shape[1] + column + slot * BLOCK, BLOCK)
    return sums


@jit_inline
def _activated(cnn: CNN, block: int, sums: Any) -> Any:
    step, bias = load(cnn.scales, 2 * block * BLOCK, BLOCK), load(cnn.scales, (2 * block + 1) * BLOCK, BLOCK)
    return activate(cnn.activation, converted(sums, np.float32) * step + bias)


@jit_inline
def activate(activation: int, value: Any) -> Any:
    return maximum(value, 0) if activation == 0 else tanh(value) if activation == 1 else sigmoid(value)
