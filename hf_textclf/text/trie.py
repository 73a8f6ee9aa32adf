"""A vocabulary as a trie in a hash table. A node is the slot that holds the edge to it, from its parent by a symbol."""

from typing import NamedTuple

import numpy as np

from hf_textclf.text.compiling import helper, read_only

ROOT, NONE = 0, -1
_SYMBOL_BITS = 22
_ROOTS_EDGE = -2  # keeps the root's slot taken


class Trie(NamedTuple):
    edges: np.ndarray  # int64 [slots]: parent and symbol, or NONE
    tokens: np.ndarray  # int32 [slots]: the token that ends at this node, or NONE


def build_trie(spellings: dict[tuple[int, ...], int]) -> Trie:
    """From each token's symbols to its id. Those listed first are the quickest to find."""
    prefixes = dict.fromkeys(symbols[:end] for symbols in spellings for end in range(1, len(symbols) + 1))
    slots = 1 << (3 * len(prefixes) + 1).bit_length()
    edges, tokens = [_ROOTS_EDGE] + [NONE] * (slots - 1), [NONE] * slots
    nodes: dict[tuple[int, ...], int] = {(): ROOT}
    for prefix in prefixes:
        above, symbol = nodes[prefix[:-1]], prefix[-1]
        slot = _first_slot.py_func(above, symbol) % slots  # type: ignore[attr-defined]
        while edges[slot] != NONE:
            slot = (slot + 1) % slots
        nodes[prefix], edges[slot], tokens[slot] = slot, above << _SYMBOL_BITS | symbol, spellings.get(prefix, NONE)
    return Trie(read_only(edges, np.int64), read_only(tokens, np.int32))


@helper
def _first_slot(node: int, symbol: int) -> int:
    return node * 9 + (symbol * 2_654_435_761 >> 13)


@helper
def child(trie: Trie, node: int, symbol: int) -> int:
    edge, last = node << _SYMBOL_BITS | symbol, len(trie.edges) - 1
    slot = _first_slot(node, symbol) & last
    while trie.edges[np.uint64(slot)] != edge:
        if trie.edges[np.uint64(slot)] == NONE:
            return NONE
        slot = (slot + 1) & last
    return slot


@helper
def parent(trie: Trie, node: int) -> int:
    return trie.edges[node] >> _SYMBOL_BITS
