"""Teachers' scores and fine-tuned teachers on disk, so that a resumed or second run does not pay for them again."""

import os
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import xxhash
from huggingface_hub import constants

MAX_CACHE_BYTES = 8 * 2**30
_TEXTS_PER_SHARD = 8192


def cache_entry(key: str) -> Path:
    """The folder for a key. Past the bound, the entries unused for longest are removed."""
    root = Path(os.environ.get("HF_TEXTCLF_CACHE") or Path(constants.HF_HOME, "hf_textclf")) / "teachers"
    entry = root / xxhash.xxh3_128_hexdigest(key.encode())
    entry.mkdir(parents=True, exist_ok=True)
    entry.touch()
    size = 0
    for other in sorted(root.glob("?" * len(entry.name)), key=lambda path: -path.stat().st_mtime):
        size += sum(file.stat().st_size for file in other.rglob("*") if file.is_file())
        if size > MAX_CACHE_BYTES and other != entry:
            shutil.rmtree(other, ignore_errors=True)
    return entry


def cached_scores(
    entry: Path, texts: list[str], score: Callable[[list[str]], np.ndarray], on_missing: Callable[[int], object]
) -> np.ndarray:
    """Scores for all the texts, computing only the new ones. Hashes are stored, never texts."""
    keys = np.fromiter((xxhash.xxh3_64_intdigest(text.encode()) for text in texts), np.uint64, len(texts))
    shards = [dict(np.load(path)) for path in sorted(entry.glob("*.npz"))]
    distinct, rows = np.unique(keys, return_index=True)
    missing = rows[~np.isin(distinct, np.concatenate([keys[:0], *(shard["keys"] for shard in shards)]))]
    missing = missing[np.argsort([len(texts[row]) for row in missing], kind="stable")]
    on_missing(len(missing))
    for start in range(0, len(missing), _TEXTS_PER_SHARD):
        part = missing[start : start + _TEXTS_PER_SHARD]
        shards.append({"keys": keys[part], "scores": score([texts[row] for row in part])})
        with tempfile.NamedTemporaryFile(dir=entry, suffix=".part", delete=False) as file:
            np.savez(file, keys=shards[-1]["keys"], scores=shards[-1]["scores"])
        Path(file.name).replace(entry / f"{xxhash.xxh3_64_hexdigest(keys[part].tobytes())}.npz")
    known, first = np.unique(np.concatenate([shard["keys"] for shard in shards]), return_index=True)
    return np.concatenate([shard["scores"] for shard in shards])[first[np.searchsorted(known, keys)]]
