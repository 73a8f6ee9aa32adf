"""Finds texts that are copies of each other but for a number, a "Re:" or a few added words.

Texts are compared by their shingles (runs of one to three words). MinHash proposes pairs in linear time, and
each pair is then checked exactly.
"""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from hf_textclf.data.shingles import BATCH_ROWS, BOILERPLATE, Shingles, combine, hash_rows, hashed_words
from hf_textclf.data.storage import release_memory
from hf_textclf.threads import parallel_map

_MIN_JACCARD = 0.5  # of two texts' shingles, boilerplate aside
_MIN_CONTAINMENT = 0.75  # the share of the shorter text's shingles, boilerplate included, that the longer one has
_BANDS = 16  # of two hashes each, so a pair at the Jaccard threshold shares a band 99 times in 100
# Multiplying by an odd number permutes the 32-bit integers. NumPy never changes what RandomState draws.
_PERMUTATIONS = np.random.RandomState(0).randint(2**32, size=2 * _BANDS, dtype=np.uint32) | 1


def near_copy_clusters(texts: pa.ChunkedArray) -> np.ndarray:
    """Return a cluster number for each text, equal for near-copies. A text without words is alone in its cluster."""
    words = hashed_words(texts)
    release_memory()
    first_rows, spelling = _distinct_by_length(words)
    return connected(len(first_rows), *_links(Shingles(words, first_rows)))[spelling]


def connected(count: int, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the connected component of each of `count` items, given links from `first` to `second`."""
    return connected_components(coo_array((np.ones(len(first), bool), (first, second)), (count, count)), False)[1]


def _distinct_by_length(words: pa.ListArray) -> tuple[np.ndarray, np.ndarray]:
    """The first row with each list of words, shortest first, and each row's place among those.

    Texts with the same words count once, so that many copies of one text do not make it boilerplate.
    """
    keys, lengths = hash_rows(words), np.diff(words.offsets.to_numpy())
    keys[lengths == 0] = np.flatnonzero(lengths == 0)
    _, first_rows, spelling = np.unique(keys, return_index=True, return_inverse=True)
    by_length = np.argsort(lengths[first_rows], kind="stable")
    return first_rows[by_length], np.argsort(by_length)[spelling]


def _links(shingles: Shingles) -> tuple[np.ndarray, np.ndarray]:
    """Link each text to the most similar of the near-copies before it. The rows are in order of length.

    With one link from each text, a long text cannot join two short ones that have nothing to do with each other.
    """
    bands, distinctive = _minhash_bands(shingles)
    rows = np.flatnonzero(distinctive).astype(np.uint32)
    best, linked = np.zeros(len(shingles), np.float32), np.zeros(len(shingles), np.uint32)

    def compare(pair: tuple[np.ndarray, np.ndarray]) -> None:
        one, other = pair
        shared = shingles.of(one).minimum(shorter := shingles.of(other))
        is_contained = np.diff(shared.indptr) >= _MIN_CONTAINMENT * np.diff(shorter.indptr)
        common = np.diff((shared > BOILERPLATE).indptr)
        jaccard = (is_contained * common / (distinctive[one] + distinctive[other] - common)).astype(np.float32)
        is_best = (jaccard > best[one]) | ((jaccard == best[one]) & (other < linked[one]))
        best[one[is_best]], linked[one[is_best]] = jaccard[is_best], other[is_best]

    for band in range(_BANDS):
        for later, earlier in _candidates(bands, band, rows):
            parts = [slice(start, start + BATCH_ROWS) for start in range(0, len(later), BATCH_ROWS)]
            parallel_map(compare, [(later[part], earlier[part]) for part in parts], None)
    found = np.flatnonzero(best >= _MIN_JACCARD)
    return found, linked[found]


def _minhash_bands(shingles: Shingles) -> tuple[np.ndarray, np.ndarray]:
    """Return the LSH bands of each text's distinctive shingles, [bands, texts], and the count of those shingles."""
    bands, sizes = np.empty((_BANDS, len(shingles)), np.uint32), np.empty(len(shingles), np.int32)

    def sign(start: int) -> None:
        rows = np.arange(start, min(start + BATCH_ROWS, len(shingles)))
        kept = shingles.of(rows) > BOILERPLATE
        sizes[rows] = np.diff(kept.indptr)
        hashes, filled = kept.indices.astype(np.uint32), sizes[rows] > 0
        starts = kept.indptr[:-1][filled]
        least = np.array([np.minimum.reduceat(hashes * factor, starts) for factor in _PERMUTATIONS])
        bands[:, rows[filled]] = combine(least[:_BANDS], least[_BANDS:]) >> 32

    parallel_map(sign, range(0, len(shingles), BATCH_ROWS), None)
    return bands, sizes


def _candidates(bands: np.ndarray, band: int, rows: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Pair each row with the previous row of its LSH bucket, and then with the first one."""
    ordered = np.sort(bands[band, rows].astype(np.uint64) << 32 | rows)
    buckets, members = (ordered >> 32).astype(np.uint32), ordered.astype(np.uint32)
    later = np.flatnonzero(buckets[1:] == buckets[:-1]) + 1
    first = np.searchsorted(buckets, buckets[later])
    yield members[later], members[later - 1]
    yield members[later[first < later - 1]], members[first[first < later - 1]]
