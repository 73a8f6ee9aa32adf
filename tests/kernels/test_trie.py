import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hf_textclf.kernels.compiling import jit_kernel
from hf_textclf.kernels.tokenizer.trie import NONE, ROOT, build_trie, child, token_at

spellings = st.lists(st.integers(0, 6) | st.integers(0, 2**18), min_size=1, max_size=4).map(tuple)


@jit_kernel
def look_up(trie, symbols):
    node = ROOT
    for symbol in symbols:
        node = child(trie, node, symbol)
    return token_at(trie, node)


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.lists(spellings, max_size=40, unique=True), st.lists(spellings, max_size=20))
def test_a_trie_finds_its_tokens_and_nothing_else(known, others):
    tokens = {symbols: token for token, symbols in enumerate(known)}
    trie = build_trie(tokens)
    beside = [each for symbols in known for each in (symbols[:-1], symbols[1:], (*symbols, 0), (2**22, *symbols))]
    for symbols in known + others + beside:
        assert look_up(trie, np.array(symbols, np.int64)) == tokens.get(symbols, NONE)


@pytest.mark.parametrize("letters", [26, 6000])
def test_a_trie_takes_a_few_slots_for_each_token(letters):
    draw = np.random.default_rng(0)
    words = {tuple(2 * (draw.zipf(1.2, draw.integers(1, 4)) * 7919 % letters)) for _ in range(20_000)}
    assert len(build_trie(dict.fromkeys(words, 0))) / 4 < 10 * len(words)
