"""WordPiece (Wu et al. 2016), from symbols to ids. WordLevel is the same with no pieces that go on with a word."""

import numpy as np

from hf_textclf.kernels.compiling import jit_inline
from hf_textclf.kernels.tokenizer.characters import STARTS
from hf_textclf.kernels.tokenizer.tables import TokenTables
from hf_textclf.kernels.tokenizer.trie import DEAD_END, NONE, ROOT, child, parent, token_at


@jit_inline
def word_piece(tables: TokenTables, symbols: np.ndarray, count: int, ids: np.ndarray) -> int:
    """Takes the longest token, again and again. A word that cannot be spelled so is one unknown token."""
    at = word = 1
    end = words_first_id = 0
    while at < count:
        if symbols[np.uint64(at)] & STARTS:
            word, words_first_id = at, end
        token, at = longest_token(tables.trie, symbols, at)
        if token == NONE or at - word > tables.longest_word:
            token, end, at = tables.unknown, words_first_id, end_of_word(symbols, word)
        ids[np.uint64(end)] = token
        end += 1
    return end


@jit_inline
def longest_token(trie: np.ndarray, symbols: np.ndarray, at: int) -> tuple[int, int]:
    node = ROOT
    while True:
        below = child(trie, node, symbols[np.uint64(at)])
        if below == DEAD_END:
            break
        node, at = below, at + 1
        if symbols[np.uint64(at)] & STARTS:
            break
    while token_at(trie, node) == NONE and node != ROOT:
        node = parent(trie, node)
        at -= 1
    return token_at(trie, node), at


@jit_inline
def end_of_word(symbols: np.ndarray, word: int) -> int:
    at = word + 1
    while not symbols[np.uint64(at)] & STARTS:
        at += 1
    return at
