"""The two ways into the machine code: from UTF-8 bytes for a TextCNN, and from token ids for every family.

Each fills `logits`, [rows, labels], and `flags`, [3, rows]. A pair's two texts follow each other.
"""

from typing import Any

import numpy as np
from numba.extending import overload

from hf_textclf.kernels.compiling import jit_alloc, jit_inline, jit_noalloc
from hf_textclf.kernels.families.cnn import CNN, pool_text, prefetch_first
from hf_textclf.kernels.families.head import (
    Head,
    add_bag_paths,
    add_evidence,
    compare_pair,
    finish,
    list_ngrams,
    room_for_evidence,
    room_for_ngrams,
)
from hf_textclf.kernels.tokenizer.tables import TokenTables
from hf_textclf.kernels.tokenizer.tokenize import NOT_COVERED, tokenize

READABLE, TRUNCATED, UNCOVERED = range(3)
_TEXTS_AT_ONCE = 4
_tokenize = jit_alloc(tokenize)


def classify_utf8(
    tokens: TokenTables, cnn: CNN, head: Head, utf8: bytes, offsets: np.ndarray, logits: np.ndarray, flags: np.ndarray
) -> int:
    """Scores UTF-8 texts. Returns how many the compiled tokenizer does not cover, and flags their rows."""
    starts, lengths = np.empty(len(offsets) - 1, np.int64), np.empty(len(offsets) - 1, np.int64)
    ids = np.empty(2 * (offsets[-1] - offsets[0] + 2), np.int32)
    count, longest = _tokenize(tokens, utf8, offsets, 1, ids, starts, lengths), 0
    for text in range(len(lengths)):
        longest = max(longest, lengths[text])
    features, sums = np.empty(head.linear.shape[1], np.float32), np.empty(head.bags.shape[1])
    evidence_room, ngram_room = room_for_evidence(head), room_for_ngrams(head, longest, len(lengths))
    rooms = features, sums, evidence_room, ngram_room, np.empty(head.biases.shape, np.float32)
    return _classify_in_turn(cnn, head, ids[:count], starts, lengths, rooms, logits, flags)


@jit_noalloc
def _classify_in_turn(
    cnn: CNN,
    head: Head,
    ids: np.ndarray,
    starts: np.ndarray,
    lengths: np.ndarray,
    rooms: Any,
    logits: np.ndarray,
    flags: np.ndarray,
) -> int:
    """Apart from the allocations, so that numba counts no references for each text."""
    (features, sums, evidence_room, ngram_room, paths), uncovered = rooms, 0
    prefetch_first(cnn, ids)
    for text, length in enumerate(lengths):
        onwards = ids[starts[text] :]
        words = onwards[: min(max(length, 0), head.max_tokens)]
        ngrams = ngram_room[0][: list_ngrams(head, words, ngram_room)]
        pool_text(cnn, words, onwards, features[_side(head, features, text) :])
        _score(head, text, words, ngrams, length, features, sums, evidence_room, paths, logits, flags)
        uncovered += length == NOT_COVERED
    return uncovered


def classify_ids(
    network: Any,
    head: Head,
    ids: np.ndarray,
    starts: np.ndarray,
    lengths: np.ndarray,
    by_length: np.ndarray,
    paths: np.ndarray,
    logits: np.ndarray,
    flags: np.ndarray,
) -> None:
    """Scores token ids, and also fills `paths`, [rows, paths, labels]. `by_length` lists the texts, shortest first."""
    features, sums = np.empty(head.linear.shape[1], np.float32), np.empty(head.bags.shape[1])
    pooled = np.empty((len(lengths), len(features) // head.sides**2), np.float32)
    places, evidence_room = np.empty(len(lengths), np.int64), room_for_evidence(head)
    ngram_room = room_for_ngrams(head, lengths[by_length[-1]] if len(lengths) else 0, len(lengths))
    for first in range(0, len(lengths), _TEXTS_AT_ONCE):
        texts = by_length[first : first + _TEXTS_AT_ONCE]
        words, firsts, counts = _gather(ids, starts, lengths, texts, head.max_tokens, len(network.rows) - 1)
        _pool(network, words, firsts, counts, pooled[first : first + len(texts)])
        for offset, text in enumerate(texts):
            places[text] = first + offset
    for text, length in enumerate(lengths):
        side = features[_side(head, features, text) :]
        for at, feature in enumerate(pooled[places[text]]):
            side[at] = feature
        words = ids[starts[text] :][: min(length, head.max_tokens)]
        ngrams = ngram_room[0][: list_ngrams(head, words, ngram_room)]
        _score(
            head, text, words, ngrams, length, features, sums, evidence_room, paths[text // head.sides], logits, flags
        )


@jit_alloc
def _gather(ids: np.ndarray, starts: np.ndarray, lengths: np.ndarray, texts: np.ndarray, limit: int, blank: int) -> Any:
    """Some texts as a network reads them: cut to the limit, and an empty one as the zero vector."""
    firsts, counts, size = np.empty(len(texts), np.int64), np.empty(len(texts), np.int64), 0
    for place, text in enumerate(texts):
        firsts[place], counts[place] = size, min(max(lengths[text], 1), limit)
        size += counts[place]
    words = np.empty(size, np.int32)
    for place, text in enumerate(texts):
        for at in range(counts[place]):
            words[firsts[place] + at] = ids[starts[text] + at] if lengths[text] else blank
    return words, firsts, counts


def _pool(self: Any, ids: np.ndarray, starts: np.ndarray, lengths: np.ndarray, pooled: np.ndarray) -> None:
    """Every family's `pool` takes a few texts, none empty, with the longest last."""
    self.pool(ids, starts, lengths, pooled)


@overload(_pool, strict=False, jit_options={"error_model": "numpy"})
def _pool_of_the_family(self: Any, ids: Any, starts: Any, lengths: Any, pooled: Any) -> Any:
    """numba cannot call a named tuple's method by itself."""
    return self.instance_class.pool


@jit_inline
def _side(head: Head, features: np.ndarray, text: int) -> int:
    """Where a text's pooled vector goes: the second of a pair to the second quarter."""
    return (text & head.sides - 1) * len(features) // 4


@jit_inline
def _score(
    head: Head,
    text: int,
    words: np.ndarray,
    ngrams: np.ndarray,
    length: int,
    features: np.ndarray,
    sums: np.ndarray,
    evidence_room: Any,
    paths: np.ndarray,
    logits: np.ndarray,
    flags: np.ndarray,
) -> None:
    """Takes in a text that has been pooled, and finishes its row unless it is the first of a pair."""
    (row, side), (totals, seen) = divmod(text, head.sides), evidence_room
    if side == 0:
        paths.fill(0)
        totals.fill(0)
        flags[TRUNCATED, row] = flags[UNCOVERED, row] = False
    add_evidence(head, words, totals, seen)
    flags[READABLE, row] = totals[0] > 0
    flags[TRUNCATED, row] |= length > head.max_tokens
    flags[UNCOVERED, row] |= length == NOT_COVERED
    add_bag_paths(head, words, ngrams, sums, paths)
    if side == 1:
        compare_pair(features)
    if side == head.sides - 1:
        finish(head, features, totals, paths, logits[row])
