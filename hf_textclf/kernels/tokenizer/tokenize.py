"""The compiled tokenizer: UTF-8 bytes to symbols, and symbols to token ids.

A symbol is a normalised character, as twice its code point, plus STARTS if it is the first of a word.
"""

from typing import Any

import numpy as np

from hf_textclf.kernels.compiling import jit_inline, jit_noalloc
from hf_textclf.kernels.tokenizer.characters import (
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
)
from hf_textclf.kernels.tokenizer.markup import match_markup
from hf_textclf.kernels.tokenizer.tables import TokenTables
from hf_textclf.kernels.tokenizer.unigram import unigram
from hf_textclf.kernels.tokenizer.word_piece import word_piece

NOT_COVERED = -1  # in place of a text's length
_END = STARTS | CHARACTER  # a symbol that starts a word and is in no token


def tokenize(
    tables: TokenTables,
    utf8: bytes,
    offsets: np.ndarray,
    growth: int,
    ids: np.ndarray,
    starts: np.ndarray,
    lengths: np.ndarray,
) -> int:
    """Tokenizes texts into the last three arrays, and counts the ids. `ids` needs two places for each symbol.

    A text that normalises to more than `growth` symbols for each byte is not covered.
    """
    size = 2
    for text in range(len(lengths)):
        size = max(size, growth * (offsets[text + 1] - offsets[text]) + 2)
    symbols, places = np.empty(size, np.int32), size if len(tables.scores) else 0
    lattice = np.empty(places), np.empty(places, np.int32), np.empty(places, np.int32)  # for Unigram
    return _tokenize_in_turn(tables, utf8, offsets, growth, (symbols, lattice), (ids, starts, lengths))


@jit_noalloc
def _tokenize_in_turn(tables: TokenTables, utf8: bytes, offsets: np.ndarray, growth: int, room: Any, out: Any) -> int:
    """Apart from the allocations, so that numba counts no references for each text."""
    (symbols, lattice), (ids, starts, lengths), end = room, out, 0
    for text in range(len(lengths)):
        count = _normalise(tables, utf8, offsets[text], offsets[text + 1], growth, symbols)
        if count == NOT_COVERED:
            length = NOT_COVERED
        elif len(tables.scores):
            length = unigram(tables, symbols, count, lattice, ids[end:])
        else:
            length = word_piece(tables, symbols, count, ids[end:])
        starts[text], lengths[text] = end, length
        end += max(length, 0)
    return end


@jit_inline
def _normalise(tables: TokenTables, utf8: bytes, start: int, end: int, growth: int, symbols: np.ndarray) -> int:
    """Writes a text's symbols from place 1 on, and returns the place after them. Place 0 is spare."""
    characters, at, count, pending, entry = tables.characters, start, 1, STARTS, 0
    while at < end:
        byte = np.int64(utf8[np.uint64(at)])
        if tables.is_plain[np.uint64(byte << 8 | utf8[np.uint64(min(at + 1, end - 1))])]:
            at += 1
            entry = characters[byte]
            count, pending = _write(entry, symbols, count, pending)
            continue
        code, at = match_markup(tables.markup, utf8, start, at, end) if byte < 0x80 else _decode(utf8, at, end)
        reach = entry >> REACH_SHIFT & 0xFF
        entry = characters[code] if code < CODE_POINTS else UNCOVERED
        if entry & UNCOVERED or reach > entry >> GUARD_SHIFT:
            return NOT_COVERED
        place = (entry & CHARACTER) >> 1 if entry & SEVERAL else code
        count, pending = _write(characters[place], symbols, count, pending)
        while characters[place] & MORE:
            if count + end - at > growth * (end - start):  # each byte that is left may need a place
                return NOT_COVERED
            place += 1
            count, pending = _write(characters[place], symbols, count, pending)
    symbols[count] = _END
    return count


@jit_inline
def _decode(utf8: bytes, at: int, end: int) -> tuple[int, int]:
    """A code point of several bytes, and the place after it."""
    first: Any = np.int64(utf8[np.uint64(at)])
    if at + 1 < end and first < 0xE0:
        return (first & 0x1F) << 6 | _six_bits(utf8, at + 1), at + 2
    if at + 2 < end and first < 0xF0:
        return (first & 0x0F) << 12 | _six_bits(utf8, at + 1) << 6 | _six_bits(utf8, at + 2), at + 3
    if at + 3 < end:
        upper = (first & 0x07) << 6 | _six_bits(utf8, at + 1)
        return upper << 12 | _six_bits(utf8, at + 2) << 6 | _six_bits(utf8, at + 3), at + 4
    return CODE_POINTS, end


@jit_inline
def _six_bits(utf8: bytes, at: int) -> int:
    return utf8[np.uint64(at)] & 0x3F


@jit_inline
def _write(entry: int, symbols: np.ndarray, count: int, pending: int) -> tuple[int, int]:
    """`pending` is STARTS between words. It has no branch, since a CPU cannot guess where words end."""
    symbols[np.uint64(count)] = entry & (CHARACTER | STARTS) | pending
    ends, silent = (entry & ENDS) // ENDS, (entry & SILENT) // SILENT  # each is now STARTS or 0
    return count + (silent == 0), ends | pending & silent
