"""What the compiled tokenizer reads, derived from tokenizer.json."""

import json
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from tokenizers import Tokenizer

from hf_textclf.kernels.compiling import read_only
from hf_textclf.kernels.tokenizer.characters import CHARACTER, STARTS, character_table, steps_of, symbol_of
from hf_textclf.kernels.tokenizer.markup import split_off_markup
from hf_textclf.kernels.tokenizer.trie import build_trie

_UNKNOWN_PENALTY = 10.0  # Unigram scores an unknown character this far below its rarest token


class TokenTables(NamedTuple):
    characters: np.ndarray
    is_plain: np.ndarray  # by two bytes: whether the first is ASCII, and the two open no markup
    markup: np.ndarray  # a trie of the bytes that tags, addresses and entities open with
    trie: np.ndarray
    unknown: int
    longest_word: int  # WordPiece reads a longer word as unknown
    scores: np.ndarray  # Unigram's, by token and then for NONE; empty for other models
    unknown_score: float
    word_prefix: int  # the symbol that Metaspace puts before each word, or 0


def token_tables(backend: Tokenizer) -> TokenTables | None:
    """None for a tokenizer that the kernel does not cover."""
    added = backend.get_added_tokens_decoder().values()
    if backend.num_special_tokens_to_add(False) or not all(t.special and backend.encode_special_tokens for t in added):
        return None
    return _tables(backend.to_str())


@lru_cache(2)  # cross-validation asks for the same ones again and again
def _tables(tokenizer_json: str) -> TokenTables | None:
    description = json.loads(tokenizer_json)
    model, splitters = description["model"], steps_of(description["pre_tokenizer"])
    unigram = model["type"] == "Unigram" and not model.get("byte_fallback")
    prefix = splitters.pop()["replacement"] if unigram and splitters and _marks_every_word(splitters[-1]) else ""
    if unigram and model["unk_id"] is not None:
        unknown, scores = model["unk_id"], [score for _, score in model["vocab"]]
        spellings = _unigram_spellings(
            Tokenizer.from_str(tokenizer_json), [token for token, _ in model["vocab"]], prefix
        )
    elif model["type"] in ("WordPiece", "WordLevel"):
        unknown, scores, spellings = model["vocab"].get(model["unk_token"]), [], _piece_spellings(model)
    else:
        return None
    openings, normalizers = split_off_markup(steps_of(description["normalizer"]))
    characters = character_table(normalizers, splitters, prefix)
    if characters is None or unknown is None:
        return None
    highest = int((characters & CHARACTER).max()) | STARTS  # a token with a higher symbol would only enlarge the trie
    is_plain = np.zeros((256, 256), bool)
    is_plain[:128] = True
    for first, second, *_ in openings:
        is_plain[first, second] = False
    return TokenTables(
        characters,
        read_only(is_plain.ravel(), np.bool_),
        build_trie(openings),
        build_trie({symbols: token for symbols, token in spellings.items() if max(symbols, default=0) <= highest}),
        unknown,
        min(model.get("max_input_chars_per_word", 2**62), 2**62),
        read_only([*scores, -np.inf] if unigram else [], np.float64),
        min(scores, default=0.0) - _UNKNOWN_PENALTY,
        symbol_of(prefix or "\0"),
    )


def _marks_every_word(step: dict[str, Any]) -> bool:
    return step["type"] == "Metaspace" and step["prepend_scheme"] == "always"


def _piece_spellings(model: dict[str, Any]) -> dict[tuple[int, ...], int]:
    """Any token can start a word, and those with WordPiece's prefix can go on with one. WordLevel has none such."""
    spellings = {}
    prefix = model.get("continuing_subword_prefix")
    for token, index in model["vocab"].items():
        if prefix is not None and token.startswith(prefix):
            spellings[tuple(map(symbol_of, token.removeprefix(prefix)))] = index
        if token:
            spellings[_as_word(token)] = index
    return spellings


def _unigram_spellings(backend: Tokenizer, tokens: list[str], prefix: str) -> dict[tuple[int, ...], int]:
    """A token that is itself a word's best path is also spelled as that word, which then needs no search."""
    spellings = {}
    for index, token in enumerate(tokens):
        spellings[tuple(map(symbol_of, token))] = index
        word = token.removeprefix(prefix)
        if word and [each.id for each in backend.model.tokenize(prefix + word)] == [index]:
            spellings[_as_word(word)] = index
    return spellings


def _as_word(token: str) -> tuple[int, ...]:
    return symbol_of(token[0]) | STARTS, *map(symbol_of, token[1:])
