"""The two ways into the machine code: from UTF-8 bytes, and from token ids.

Each fills `logits`, [rows, labels], and `flags`, [READABLE and TRUNCATED, rows]. A pair's two texts follow each other.
"""

from typing import Any

import numpy as np
from numba.extending import overload, register_jitable

from hf_textclf.prediction.kernels.head import Head, add_bag_paths, compare_pair, finish, is_readable, prefetch_bigrams
from hf_textclf.text.kernel import TokenTables, tokenize

READABLE, TRUNCATED, UNCOVERED = range(3)


def classify_utf8(
    tokens: TokenTables,
    network: Any,
    head: Head,
    utf8: bytes,
    offsets: np.ndarray,
    logits: np.ndarray,
    flags: np.ndarray,
) -> int:
    """Counts the texts that the compiled tokenizer does not cover. Their rows are flagged, to be done again."""
    texts = len(offsets) - 1
    ids = np.empty(2 * (offsets[-1] - offsets[0]), np.int32)
    starts, lengths = np.empty(texts, np.int64), np.empty(texts, np.int64)
    uncovered = tokenize(tokens, utf8, offsets, ids, starts, lengths)
    paths = np.empty((1, *head.biases.shape), np.float32)
    classify_ids(network, head, ids, starts, lengths, paths, logits, flags)
    return uncovered


@register_jitable(error_model="numpy")
def classify_ids(
    network: Any,
    head: Head,
    ids: np.ndarray,
    starts: np.ndarray,
    lengths: np.ndarray,
    paths: np.ndarray,
    logits: np.ndarray,
    flags: np.ndarray,
) -> None:
    """`paths` is [rows, paths, labels], or has one row if the paths' own logits are not wanted."""
    features, sums = np.empty(head.linear.shape[1], np.float32), np.zeros(head.bags.shape[1])
    for row in range(len(logits)):
        scores = paths[min(row, len(paths) - 1)]
        scores.fill(0)
        readable = truncated = uncovered = False
        for side in range(head.sides):
            start, length = starts[row * head.sides + side], lengths[row * head.sides + side]
            text = ids[start : start + min(max(length, 0), head.max_tokens)]
            prefetch_bigrams(head, text)
            _pool(network, text, features[side * len(features) // 4 :])
            add_bag_paths(head, text, sums, scores)
            readable |= is_readable(head, text)
            truncated |= length > head.max_tokens
            uncovered |= length < 0
        if head.sides == 2:
            compare_pair(features)
        finish(head, features, readable, scores, logits[row])
        flags[READABLE, row], flags[TRUNCATED, row], flags[UNCOVERED, row] = readable, truncated, uncovered


def _pool(self: Any, ids: np.ndarray, pooled: np.ndarray) -> None:
    self.pool(ids, pooled)


@overload(_pool, strict=False, jit_options={"error_model": "numpy"})
def _pool_of_the_family(self: Any, ids: Any, pooled: Any) -> Any:
    """numba cannot call a named tuple's method by itself."""
    return self.instance_class.pool
