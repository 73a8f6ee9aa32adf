"""Finds texts that are copies of each other but for a number, a "Re:" or a few added words.

Texts are compared by their shingles (runs of one to three words). MinHash proposes pairs in linear time, and
each pair is then checked exactly.
"""

import numpy as np
import pyarrow as pa
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from hf_textclf.data.shingles import BATCH_ROWS, BOILERPLATE, Shingles, combine, distinct, hash_rows, hashed_words
from hf_textclf.threads import parallel_map

_MIN_JACCARD = 0.5  # of two texts' shingles, boilerplate aside
_MIN_CONTAINMENT = 0.75  # the share of the shorter text's shingles, boilerplate included, that the longer one has
_BANDS = 16  # of two hashes each, so a pair at the Jaccard threshold shares a band 99 times in 100
# Multiplying by an odd number permutes the 32-bit integers. NumPy never changes what RandomState draws.
_PERMUTATIONS = np.random.RandomState(0).randint(2**32, size=2 * _BANDS, dtype=np.uint32) | 1


def near_copy_clusters(texts: pa.ChunkedArray) -> np.ndarray:
    """Return a cluster number for each text, equal for near-copies. A text without words is alone in its cluster."""
    words = hashed_words(texts)
    keys, lengths = hash_rows(words), np.diff(words.offsets.to_numpy())
    keys[lengths == 0] = np.flatnonzero(lengths == 0)
    # Texts with the same words count once, so that many copies of one text do not make it boilerplate.
    _, first_rows, spelling = np.unique(keys, return_index=True, return_inverse=True)
    by_length = np.argsort(lengths[first_rows], kind="stable")
    words = words.take(first_rows[by_length])
    return connected(len(words), *_links(Shingles(words)))[np.argsort(by_length)][spelling]


def connected(count: int, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the connected component of each of `count` items, given links from `first` to `second`."""
    return connected_components(coo_array((np.ones(len(first), bool), (first, second)), (count, count)), False)[1]


def _links(shingles: Shingles) -> tuple[np.ndarray, np.ndarray]:
    """Link each text to the most similar of the near-copies before it. The rows are in order of length.

    With one link from each text, a long text cannot join two short ones that have nothing to do with each other.
    """
    bands, distinctive = _minhash_bands(shingles)
    later, earlier = _candidates(bands, np.flatnonzero(distinctive))
    del bands
    jaccard = np.zeros(len(later))

    def compare(start: int) -> None:
        one, other = later[start : start + BATCH_ROWS], earlier[start : start + BATCH_ROWS]
        shared = shingles.of(one).minimum(shorter := shingles.of(other))
        is_contained = np.diff(shared.indptr) >= _MIN_CONTAINMENT * np.diff(shorter.indptr)
        common = np.diff((shared > BOILERPLATE).indptr)
        jaccard[start : start + BATCH_ROWS] = is_contained * common / (distinctive[one] + distinctive[other] - common)

    parallel_map(compare, range(0, len(later), BATCH_ROWS), None)
    best_first = np.argsort(-jaccard, kind="stable")[: np.count_nonzero(jaccard >= _MIN_JACCARD)]
    linked, best = np.unique(later[best_first], return_index=True)
    return linked, earlier[best_first][best]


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


def _candidates(bands: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Pair each row with the first and the previous row of each of its LSH buckets."""
    pairs = np.zeros(0, np.uint64)
    for band in bands:
        ordered = np.sort(band[rows].astype(np.uint64) << 32 | rows.astype(np.uint64))
        buckets, members = ordered >> 32, ordered & 2**32 - 1
        later = np.flatnonzero(buckets[1:] == buckets[:-1]) + 1
        found = [members[later] << 32 | members[at] for at in (later - 1, np.searchsorted(buckets, buckets[later]))]
        pairs = distinct(np.concatenate([pairs, *found]))
    return (pairs >> 32).astype(np.int32), (pairs & 2**32 - 1).astype(np.int32)
