"""The two ways into the machine code: from UTF-8 bytes, and from token ids.

Each fills `logits`, [rows, labels], and `flags`, [READABLE and TRUNCATED, rows]. A pair's two texts follow each other.
"""

from typing import Any

import numpy as np
from numba.extending import overload

from hf_textclf.prediction.kernels.head import Head, add_bag_paths, compare_pair, finish, is_readable, prefetch_bigrams
from hf_textclf.text.compiling import allocating
from hf_textclf.text.kernel import NOT_COVERED, TokenTables, room_for, tokenize_text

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
    room, work = room_for(tokens, offsets), _work_space(head)
    ids, paths = np.empty(2 * len(room[0]), np.int32), np.empty(head.biases.shape, np.float32)
    uncovered = 0
    for text in range(len(offsets) - 1):
        length = tokenize_text(tokens, utf8, offsets[text], offsets[text + 1], room, ids, network.rows)
        _classify(network, head, text, ids, length, work, paths, logits, flags)
        uncovered += length == NOT_COVERED
    return uncovered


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
    """It also fills `paths`, [rows, paths, labels]."""
    work = _work_space(head)
    for text in range(len(lengths)):
        _classify(
            network, head, text, ids[starts[text] :], lengths[text], work, paths[text // head.sides], logits, flags
        )


@allocating
def _work_space(head: Head) -> tuple[np.ndarray, np.ndarray]:
    return np.empty(head.linear.shape[1], np.float32), np.empty(head.bags.shape[1])


@allocating
def _classify(
    network: Any,
    head: Head,
    text: int,
    ids: np.ndarray,
    length: int,
    work: Any,
    paths: np.ndarray,
    logits: np.ndarray,
    flags: np.ndarray,
) -> None:
    """Reads one text, and finishes its row unless it is the first of a pair."""
    (row, side), (features, sums) = divmod(text, head.sides), work
    if side == 0:
        paths.fill(0)
        flags[READABLE, row] = flags[TRUNCATED, row] = flags[UNCOVERED, row] = False
    ids = ids[: min(max(length, 0), head.max_tokens)]
    flags[READABLE, row] |= is_readable(head, ids)
    flags[TRUNCATED, row] |= length > head.max_tokens
    flags[UNCOVERED, row] |= length == NOT_COVERED
    prefetch_bigrams(head, ids)
    _pool(
        network, ids if len(ids) else np.full(1, len(network.rows) - 1, np.int32), features[side * len(features) // 4 :]
    )
    add_bag_paths(head, ids, sums, paths)
    if side == 1:
        compare_pair(features)
    if side == head.sides - 1:
        finish(head, features, flags[READABLE, row], paths, logits[row])


def _pool(self: Any, ids: np.ndarray, pooled: np.ndarray) -> None:
    self.pool(ids, pooled)


@overload(_pool, strict=False, jit_options={"error_model": "numpy"})
def _pool_of_the_family(self: Any, ids: Any, pooled: Any) -> Any:
    """numba cannot call a named tuple's method by itself."""
    return self.instance_class.pool
