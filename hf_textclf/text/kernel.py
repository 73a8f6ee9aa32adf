"""The compiled tokenizer: UTF-8 bytes to symbols, and symbols to token ids.

A symbol is a normalised character, with the flag STARTS if it is the first of a word.
"""

import json
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from tokenizers import Tokenizer

from hf_textclf.text.characters import (
    CHARACTER,
    CODE_POINTS,
    ENDS,
    GUARD_SHIFT,
    MORE,
    REACH_SHIFT,
    SEVERAL,
    SILENT,
    STARTS,
    UNCOVERED,
    character_table,
    steps_of,
)
from hf_textclf.text.compiling import allocating, helper, read_only
from hf_textclf.text.lanes import prefetch_all
from hf_textclf.text.trie import NONE, ROOT, build_trie, child, parent, token_at

NOT_COVERED = -1  # in place of a text's length
_END = STARTS | CHARACTER  # a symbol that starts a word and is in no token
_UNKNOWN_PENALTY = 10.0  # Unigram scores an unknown character this far below its rarest token


class TokenTables(NamedTuple):
    characters: np.ndarray
    trie: np.ndarray
    unknown: int
    longest_word: int  # WordPiece reads a longer word as unknown
    scores: np.ndarray  # Unigram's, by token and then for NONE; empty for other models
    unknown_score: float
    word_prefix: int  # the character that Metaspace puts before each word, or 0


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
    characters = character_table(steps_of(description["normalizer"]), splitters, prefix)
    if characters is None or unknown is None:
        return None
    return TokenTables(
        characters,
        build_trie(spellings),
        unknown,
        min(model.get("max_input_chars_per_word", 2**62), 2**62),
        read_only([*scores, -np.inf] if unigram else [], np.float64),
        min(scores, default=0.0) - _UNKNOWN_PENALTY,
        ord(prefix or "\0"),
    )


def _marks_every_word(step: dict[str, Any]) -> bool:
    return step["type"] == "Metaspace" and step["prepend_scheme"] == "always"


def _piece_spellings(model: dict[str, Any]) -> dict[tuple[int, ...], int]:
    """Any token can start a word, and those with WordPiece's prefix can go on with one. WordLevel has none such."""
    spellings = {}
    prefix = model.get("continuing_subword_prefix")
    for token, index in model["vocab"].items():
        if prefix is not None and token.startswith(prefix):
            spellings[tuple(map(ord, token.removeprefix(prefix)))] = index
        if token:
            spellings[_as_word(token)] = index
    return spellings


def _unigram_spellings(backend: Tokenizer, tokens: list[str], prefix: str) -> dict[tuple[int, ...], int]:
    """A token that is itself a word's best path is also spelled as that word, which then needs no search."""
    spellings = {}
    for index, token in enumerate(tokens):
        spellings[tuple(map(ord, token))] = index
        word = token.removeprefix(prefix)
        if word and [each.id for each in backend.model.tokenize(prefix + word)] == [index]:
            spellings[_as_word(word)] = index
    return spellings


def _as_word(token: str) -> tuple[int, ...]:
    return ord(token[0]) | STARTS, *map(ord, token[1:])


def tokenize(
    tables: TokenTables, utf8: bytes, offsets: np.ndarray, ids: np.ndarray, starts: np.ndarray, lengths: np.ndarray
) -> None:
    """Fills the last three arrays. `ids` needs two places for each byte."""
    room, no_rows, end = room_for(tables, offsets), np.empty((0, 0), np.int16), 0
    for text in range(len(lengths)):
        length = tokenize_text(tables, utf8, offsets[text], offsets[text + 1], room, ids[end:], no_rows)
        starts[text], lengths[text] = end, length
        end += max(length, 0)


@allocating
def room_for(tables: TokenTables, offsets: np.ndarray) -> Any:
    """Arrays for the symbols of the longest text, and for Unigram's lattice."""
    size = 2
    for text in range(len(offsets) - 1):
        size = max(size, offsets[text + 1] - offsets[text] + 2)
    places = size if len(tables.scores) else 0
    return np.empty(size, np.int32), (np.empty(places), np.empty(places, np.int32), np.empty(places, np.int32))


@helper
def tokenize_text(
    tables: TokenTables, utf8: bytes, start: int, end: int, room: Any, ids: np.ndarray, rows: np.ndarray
) -> int:
    """The number of ids, or NOT_COVERED. Meanwhile each token's row of `rows` is on its way into the CPU's cache."""
    symbols, lattice = room
    count = _normalise(tables.characters, utf8, start, end, symbols)
    if count == NOT_COVERED:
        return NOT_COVERED
    if len(tables.scores):
        return _unigram(tables, symbols, count, lattice, ids, rows)
    return _word_piece(tables, symbols, count, ids, rows)


@helper
def _normalise(characters: np.ndarray, utf8: bytes, at: int, end: int, symbols: np.ndarray) -> int:
    """Writes a text's symbols from place 1 on, and returns the place after them. Place 0 is spare."""
    count, pending, entry = 1, STARTS, 0
    while at < end:
        byte = np.int64(utf8[np.uint64(at)])
        if byte < 0x80:
            at += 1
            entry = characters[byte]
            count, pending = _write(entry, symbols, count, pending)
            continue
        code, at = _decode(utf8, at, end)
        reach = entry >> REACH_SHIFT & 0xFF
        entry = characters[code] if code < CODE_POINTS else UNCOVERED
        if entry & UNCOVERED or reach > entry >> GUARD_SHIFT:
            return NOT_COVERED
        place = entry & CHARACTER if entry & SEVERAL else code
        count, pending = _write(characters[place], symbols, count, pending)
        while characters[place] & MORE:
            place += 1
            count, pending = _write(characters[place], symbols, count, pending)
    symbols[count] = _END
    return count


@helper
def _decode(utf8: bytes, at: int, end: int) -> tuple[int, int]:
    """A code point of several bytes, and the place after it."""
    first: Any = np.int64(utf8[np.uint64(at)])
    size = 2 if first < 0xE0 else 3 if first < 0xF0 else 4
    if at + size > end:
        return CODE_POINTS, end
    code = first & 0x7F >> size
    for place in range(at + 1, at + size):
        code = code << 6 | utf8[np.uint64(place)] & 0x3F
    return code, at + size


@helper
def _write(entry: int, symbols: np.ndarray, count: int, pending: int) -> tuple[int, int]:
    """`pending` is STARTS between words. It has no branch, since a CPU cannot guess where words end."""
    symbols[np.uint64(count)] = entry & (CHARACTER | STARTS) | pending
    ends, silent = (entry & ENDS) >> 1, (entry & SILENT) >> 2  # each is now STARTS or 0
    return count + (silent == 0), ends | pending & silent


@helper
def _word_piece(tables: TokenTables, symbols: np.ndarray, count: int, ids: np.ndarray, rows: np.ndarray) -> int:
    """Takes the longest token, again and again. A word that cannot be spelled so is one unknown token."""
    at = word = 1
    end = words_first_id = 0
    while at < count:
        if symbols[np.uint64(at)] & STARTS:
            word, words_first_id = at, end
        token, at = _longest_token(tables.trie, symbols, at)
        if token == NONE or at - word > tables.longest_word:
            token, end, at = tables.unknown, words_first_id, _word_end(symbols, word)
        ids[np.uint64(end)] = token
        prefetch_all(rows[token])
        end += 1
    return end


@helper
def _longest_token(trie: np.ndarray, symbols: np.ndarray, at: int) -> tuple[int, int]:
    node = ROOT
    while True:
        below = child(trie, node, symbols[np.uint64(at)])
        if below == NONE:
            break
        node, at = below, at + 1
        if symbols[np.uint64(at)] & STARTS:
            break
    while token_at(trie, node) == NONE and node != ROOT:
        node = parent(trie, node)
        at -= 1
    return token_at(trie, node), at


@helper
def _word_end(symbols: np.ndarray, word: int) -> int:
    at = word + 1
    while not symbols[np.uint64(at)] & STARTS:
        at += 1
    return at


@helper
def _unigram(
    tables: TokenTables, symbols: np.ndarray, count: int, lattice: Any, ids: np.ndarray, rows: np.ndarray
) -> int:
    word, end = 1, 0
    while word < count:
        first = end
        ids[end], word_end = _longest_token(tables.trie, symbols, word)
        if word_end > word and symbols[word_end] & STARTS:
            end += 1
        else:
            word_end = _word_end(symbols, word)
            symbols[word] &= CHARACTER
            if tables.word_prefix:  # it takes the place of a symbol that has been read
                word -= 1
                symbols[word] = tables.word_prefix
            _find_best_path(tables, symbols, word, word_end, lattice)
            end = _follow_path(tables.unknown, word, word_end, lattice, ids, end)
        for place in range(first, end):
            prefetch_all(rows[ids[place]])
        word = word_end
    return end


@helper
def _find_best_path(tables: TokenTables, symbols: np.ndarray, word: int, word_end: int, lattice: Any) -> None:
    """Viterbi. For each place in the word: the best score up to there, that path's last token, and where it starts."""
    best = lattice[0]
    best[word] = 0
    for at in range(word + 1, word_end + 1):
        best[np.uint64(at)] = -np.inf
    for start in range(word, word_end):
        node, at = child(tables.trie, ROOT, symbols[np.uint64(start)]), start + 1
        if node == NONE or token_at(tables.trie, node) == NONE:
            _offer(lattice, start, at, tables.unknown, tables.unknown_score)
        while node != NONE:
            token = token_at(tables.trie, node)
            _offer(lattice, start, at, token, tables.scores[token])
            node, at = child(tables.trie, node, symbols[np.uint64(at)]), at + 1


@helper
def _offer(lattice: Any, start: int, at: int, token: int, score: float) -> None:
    best, tokens, starts = lattice
    place, total = np.uint64(at), best[np.uint64(start)] + score
    better = total > best[place]
    best[place] = max(total, best[place])
    place = np.uint64(at * better)  # a loser goes to the spare place, which saves a branch
    tokens[place], starts[place] = token, start


@helper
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
