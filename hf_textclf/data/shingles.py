"""Texts as hashes of their words, and of their shingles: runs of one to three words."""

import re
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash
from scipy.sparse import csr_array

from hf_textclf.data.hashes import distinct
from hf_textclf.text.values import name_key
from hf_textclf.threads import parallel_map

BATCH_ROWS = 5000
BOILERPLATE, DISTINCTIVE = 1, 2

_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"  # Thai, Japanese and Chinese, where a character counts as a word
_WORD = re.compile(rf"[^\W_{_UNSPACED}]+|[{_UNSPACED}]")
_LETTERS_ONLY = np.array([code if code > 127 or chr(code).isalnum() else ord(" ") for code in range(256)], np.uint8)
_MAX_CHARACTERS = 2000  # of each text, which bounds the time and memory per row
_SHINGLE_WORDS = 3
_BOILERPLATE_TEXTS = 50  # a shingle in more texts than this is part of a signature, a template or a stock phrase
_FEWEST_CELLS, _WORDS_A_CELL = 2**22, 2


class Shingles:
    """The shingles of some texts, made when they are asked for, since they take several times the words' memory."""

    def __init__(self, words: pa.ListArray, texts: np.ndarray) -> None:
        """`texts` are the positions in `words` of its rows."""
        self.words, self.texts = words, texts
        # Shingles that share a cell are counted together, which seldom makes a rare one look common.
        texts_with = np.zeros(max(_FEWEST_CELLS, 1 << (len(words.values) // _WORDS_A_CELL).bit_length()), np.int32)
        for rows in np.split(np.sort(texts), range(BATCH_ROWS, len(texts), BATCH_ROWS)):
            np.add.at(texts_with, _shingles(words.take(rows))[0] & len(texts_with) - 1, np.int32(1))
        self.is_boilerplate = texts_with > np.clip(len(texts) // 4, 8, _BOILERPLATE_TEXTS)

    def __len__(self) -> int:
        return len(self.texts)

    def of(self, rows: np.ndarray) -> csr_array:
        """A sparse matrix of these texts by shingle hashes, with BOILERPLATE or DISTINCTIVE for each that they have."""
        hashes, offsets = _shingles(self.words.take(self.texts[rows]))
        kinds = DISTINCTIVE - self.is_boilerplate[hashes & len(self.is_boilerplate) - 1].view(np.int8)
        return csr_array((kinds, hashes, offsets), shape=(len(rows), 2**31 - 1))


def _shingles(words: pa.ListArray) -> tuple[np.ndarray, np.ndarray]:
    """Each text's distinct hashes of 31 bits, in order, and where each text's start."""
    hashes, rows = words.flatten().to_numpy(), pc.list_parent_indices(words).to_numpy().astype(np.uint64)
    runs, cells = np.zeros(len(hashes) + 1, np.uint64), []
    for gap in range(_SHINGLE_WORDS):
        runs = combine(runs[:-1], hashes[gap:])  # each run grows by one word
        cells.append((rows[gap:] << 31 | runs >> 33)[rows[gap:] == rows[: len(runs)]])
    ordered = distinct(np.concatenate(cells))
    offsets = np.searchsorted(ordered, np.arange(len(words) + 1, dtype=np.uint64) << 31)
    return (ordered & 2**31 - 1).astype(np.int32), offsets.astype(np.int32)


def hashed_words(texts: pa.ChunkedArray) -> pa.ListArray:
    """Each text's words as hashes. Numbers are left out, and so is a word such as "AB1234" that occurs only once."""
    parts = [chunk[start : start + BATCH_ROWS] for chunk in texts.chunks for start in range(0, len(chunk), BATCH_ROWS)]
    words = parallel_map(_word_hashes, parts, None)
    hashes = (part.values.to_numpy() for part in words)
    with_digit, counts = np.unique(np.concatenate([each[each & 1 == 1] for each in hashes]), return_counts=True)
    for index, part in enumerate(words):
        places = np.flatnonzero(part.values.to_numpy() & 1)
        is_alone = counts[np.searchsorted(with_digit, part.values.to_numpy()[places])] == 1
        words[index] = _without(part, places[is_alone])
    return pa.concat_arrays(words)


def _word_hashes(texts: pa.Array) -> pa.ListArray:
    """The hash is odd if the word has a digit."""
    words = pc.ascii_split_whitespace(_words_and_spaces(pc.utf8_slice_codeunits(texts, 0, _MAX_CHARACTERS)))
    encoded = words.values.dictionary_encode()
    spellings, places = encoded.dictionary, encoded.indices.to_numpy()
    hashes = np.fromiter(map(xxhash.xxh32_intdigest, spellings.cast(pa.binary()).to_pylist()), np.uint32)
    hashes = hashes << 1 | pc.match_substring_regex(spellings, r"\d").to_numpy(zero_copy_only=False)
    is_no_word = pc.or_(pc.utf8_is_digit(spellings), pc.equal(spellings, "")).to_numpy(zero_copy_only=False)
    return _without(pa.ListArray.from_arrays(words.offsets, hashes[places]), np.flatnonzero(is_no_word[places]))


def _words_and_spaces(texts: pa.Array) -> pa.Array:
    """The texts in lower case, with spaces between words. Only those that go beyond ASCII need the slow expression."""
    is_other = pc.invert(pc.string_is_ascii(texts))
    others = [" ".join(_WORD.findall(name_key(text))) for text in texts.filter(is_other).to_pylist()]
    texts = pc.replace_with_mask(pc.ascii_lower(texts), is_other, pa.array(others, texts.type))
    *layout, content = texts.buffers()
    return pa.Array.from_buffers(
        texts.type, len(texts), [*layout, pa.py_buffer(_LETTERS_ONLY.take(np.frombuffer(content, np.uint8)))]
    )


def _without(lists: pa.ListArray, places: np.ndarray) -> pa.ListArray:
    """The lists without the values at some places, which are in ascending order."""
    offsets, is_kept = lists.offsets.to_numpy(), np.ones(len(lists.values), bool)
    is_kept[places] = False
    return pa.ListArray.from_arrays(offsets - np.searchsorted(places, offsets), lists.values.filter(is_kept))


def hash_rows(words: pa.ListArray) -> np.ndarray:
    hashes = words.values.to_numpy()
    rows = (hashes[start:end] for start, end in pairwise(memoryview(words.offsets.to_numpy())))
    return np.fromiter(map(xxhash.xxh3_64_intdigest, rows), np.uint64, len(words))


def combine(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Hash pairs of numbers to 64 bits, of which the high ones are well mixed."""
    return (first.astype(np.uint64) * 0x9E3779B97F4A7C15 ^ second) * 0xBF58476D1CE4E5B9
