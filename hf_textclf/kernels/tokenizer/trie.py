"""A vocabulary as a double-array trie (Aoe 1989): a node's child for a symbol is in slot `base + symbol`.

A node is its slot's number. The slot names its parent, which tells a child from another node that happens to be there.
"""

import numpy as np

from hf_textclf.kernels.compiling import jit_inline, read_only

ROOT, DEAD_END = 0, 1  # the second stands for any child that does not exist
NONE = -1  # in place of a token
_PARENT, _BASE, _TOKEN = range(3)
_FIELDS = 4  # one more, so that no slot spans two cache lines
_SLOTS_SEARCHED_AGAIN = 64


def build_trie(spellings: dict[tuple[int, ...], int]) -> np.ndarray:
    """From each token's symbols to its id. Tokens that are listed together share cache lines."""
    # Until they have slots, nodes are numbered in the order in which they turn up.
    children: list[dict[int, int]] = [{}]
    tokens = {}
    for symbols, token in spellings.items():
        node = 0
        for symbol in symbols:
            if (node := children[node].setdefault(symbol, len(children))) == len(children):
                children.append({})
        tokens[node] = token if symbols else NONE
    slots, parents, bases = [ROOT] * len(children), [NONE] * len(children), [0] * len(children)
    taken, start = bytearray(b"\1\1"), 0
    for node, below in enumerate(children):
        if below:
            bases[node] = base = _free_base(taken, sorted(below), start)
            start = max(start, base + min(below) - _SLOTS_SEARCHED_AGAIN)
            for symbol, each in below.items():
                slots[each], parents[each], taken[base + symbol] = base + symbol, slots[node], True
    trie = np.full((max(*slots, DEAD_END) + 2, _FIELDS), NONE, np.int32)  # the last slot stays empty
    trie[slots, _PARENT], trie[slots, _BASE] = parents, bases
    trie[[slots[node] for node in tokens], _TOKEN] = list(tokens.values())
    return read_only(trie.ravel(), np.int32)


def _free_base(taken: bytearray, symbols: list[int], start: int) -> int:
    """The first base that puts these ascending symbols in free slots, from `start` on. `taken` grows as needed."""
    slot, span = start, symbols[-1] - symbols[0]
    while True:
        if (slot := taken.find(0, slot)) < 0 or slot + span >= len(taken):
            slot = start
            taken += bytes(len(taken) + span)
            continue
        base = slot - symbols[0]
        for symbol in symbols:
            if taken[base + symbol]:
                break
        else:
            return base
        slot += 1


def largest_token(trie: np.ndarray) -> int:
    return int(trie[_TOKEN::_FIELDS].max())


@jit_inline
def _field(trie: np.ndarray, node: int, field: int) -> int:
    return trie[np.uint64(_FIELDS * node + field)]  # unsigned, or numba would allow for an index from the end


@jit_inline
def child(trie: np.ndarray, node: int, symbol: int) -> int:
    last = np.uint64(len(trie)) // np.uint64(_FIELDS) - np.uint64(1)
    slot = np.int64(min(np.uint64(_field(trie, node, _BASE) + symbol), last))  # a negative one wraps round
    return slot if _field(trie, slot, _PARENT) == node else DEAD_END  # type: ignore[arg-type, return-value]


@jit_inline
def parent(trie: np.ndarray, node: int) -> int:
    return _field(trie, node, _PARENT)


@jit_inline
def token_at(trie: np.ndarray, node: int) -> int:
    """The token that ends at this node, or NONE."""
    return _field(trie, node, _TOKEN)
