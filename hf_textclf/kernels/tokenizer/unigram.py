"""Unigram (Kudo 2018), from symbols to ids: each word is cut into the tokens whose scores have the highest sum."""

from typing import Any

import numpy as np

from hf_textclf.kernels.compiling import jit_inline
from hf_textclf.kernels.tokenizer.characters import CHARACTER, STARTS
from hf_textclf.kernels.tokenizer.tables import TokenTables
from hf_textclf.kernels.tokenizer.trie import DEAD_END, NONE, ROOT, child, token_at
from hf_textclf.kernels.tokenizer.word_piece import end_of_word, longest_token


@jit_inline
def unigram(tables: TokenTables, symbols: np.ndarray, count: int, lattice: Any, ids: np.ndarray) -> int:
    word, end = 1, 0
    while word < count:
        ids[end], word_end = longest_token(tables.trie, symbols, word)
        if word_end > word and symbols[word_end] & STARTS:
            end += 1
        else:
            word_end = end_of_word(symbols, word)
            symbols[word] &= CHARACTER
            if tables.word_prefix:  # it takes the place of a symbol that has been read
                word -= 1
                symbols[word] = tables.word_prefix
            _find_best_path(tables, symbols, word, word_end, lattice)
            end = _follow_path(tables.unknown, word, word_end, lattice, ids, end)
        word = word_end
    return end


@jit_inline
def _find_best_path(tables: TokenTables, symbols: np.ndarray, word: int, word_end: int, lattice: Any) -> None:
    """Viterbi. For each place in the word: the best score up to there, that path's last token, and where it starts."""
    best = lattice[0]
    best[word] = 0
    for at in range(word + 1, word_end + 1):
        best[np.uint64(at)] = -np.inf
    for start in range(word, word_end):
        node, at = child(tables.trie, ROOT, symbols[np.uint64(start)]), start + 1
        if token_at(tables.trie, node) == NONE:
            _offer(lattice, start, at, tables.unknown, tables.unknown_score)
        while node != DEAD_END:
            token = token_at(tables.trie, node)
            _offer(lattice, start, at, token, tables.scores[token])
            node, at = child(tables.trie, node, symbols[np.uint64(at)]), at + 1


@jit_inline
def _offer(lattice: Any, start: int, at: int, token: int, score: float) -> None:
    best, tokens, starts = lattice
    place, total = np.uint64(at), best[np.uint64(start)] + score
    better = total > best[place]
    best[place] = max(total, best[place])
    place = np.uint64(at * better)  # a loser goes to the spare place, which saves a branch
    tokens[place], starts[place] = token, start


@jit_inline
def _follow_path(unknown: int, word: int, at: int, lattice: Any, ids: np.ndarray, end: int) -> int:
    """Backwards from the word's end. Unknown characters in a row are one token."""
    _, tokens, starts = lattice
    first = end
    while at > word:
        if tokens[at] != unknown or end == first or ids[end - 1] != unknown:
            ids[end] = tokens[at]
            end += 1
        at = starts[at]
    for step in range((end - first) // 2):
        ids[first + step], ids[end - 1 - step] = ids[end - 1 - step], ids[first + step]
    return end
