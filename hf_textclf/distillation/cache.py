"""Caches teachers' scores and fine-tuned teachers on disk, for a resumed or second run."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import xxhash

from hf_textclf.distillation.augmentation import Text
from hf_textclf.files import cache_folder, mark_used, replacing, trim_cache

MAX_CACHE_BYTES = 8 * 2**30


def cache_entry(key: str) -> Path:
    """The cache folder for a key, created if need be. The least recently used ones make room for it."""
    entry = cache_folder() / "teachers" / xxhash.xxh3_128_hexdigest(key.encode())
    entry.mkdir(parents=True, exist_ok=True)
    mark_used(entry)
    trim_cache(entry, MAX_CACHE_BYTES)
    return entry


class ScoreCache:
    """The scores that a cache folder held when it was opened. It stores hashes, never texts."""

    def __init__(self, entry: Path, labels: int) -> None:
        shards = [dict(np.load(path)) for path in sorted(entry.glob("*.npz"))]
        keys = np.concatenate([np.zeros(0, np.uint64), *(shard["keys"] for shard in shards)])
        scores = np.concatenate([np.zeros((0, labels), np.float32), *(shard["scores"] for shard in shards)])
        order = np.argsort(keys, kind="stable")
        self.entry, self.keys, self.known = entry, keys[order], scores[order]

    def scores(self, texts: list[Text], score: Callable[[list[Text]], np.ndarray]) -> np.ndarray:
        """Scores for all the texts. Only new ones are computed, and those are saved for the next run."""
        joined = (text if isinstance(text, str) else "\0".join(text) for text in texts)
        keys = np.fromiter((xxhash.xxh3_64_intdigest(text.encode()) for text in joined), np.uint64, len(texts))
        places = np.searchsorted(self.keys, keys)
        is_new = places == np.searchsorted(self.keys, keys, "right")
        scores = np.empty((len(texts), self.known.shape[1]), np.float32)
        scores[~is_new] = self.known[places[~is_new]]
        new, firsts, inverse = np.unique(keys[is_new], return_index=True, return_inverse=True)
        if len(new):
            computed = score([texts[row] for row in np.flatnonzero(is_new)[firsts]])
            scores[is_new] = computed[inverse]
            with replacing(self.entry / f"{xxhash.xxh3_64_hexdigest(new.tobytes())}.npz") as draft:
                np.savez(draft, keys=new, scores=computed)
        return scores
