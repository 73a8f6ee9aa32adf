"""Reads safetensors files without torch, and detects damaged weights."""

import hashlib
import mmap
from typing import Any, BinaryIO

import numpy as np
import safetensors
import xxhash

from hf_textclf.tensor_files import numpy_dtype, read_header

# No trained layer has this many zeros in a row. A copy that was cut short, or a crash, leaves them in whole blocks.
_ZEROS_IN_A_ROW = 2**15
_MOSTLY_ZERO = ("head.ngrams.", "head.token_scores.")


def checksum(file: BinaryIO) -> str:
    return hashlib.file_digest(file, xxhash.xxh3_64).hexdigest()  # type: ignore[call-overload]


def is_quantized(content: bytes | mmap.mmap) -> bool:
    """Whether `compress` wrote these weights."""
    return any(name.endswith(":codes") for name in read_header(content)[0])


def read_weights(content: bytes) -> dict[str, np.ndarray]:
    return {name: _array(**tensor).reshape(tensor["shape"]) for name, tensor in safetensors.deserialize(content)}


def _array(dtype: str, data: bytearray, **_: Any) -> np.ndarray:
    if dtype == "BF16":  # the upper half of a float32. NumPy has no such type.
        return (np.frombuffer(data, "<u2").astype(np.uint32) << 16).view(np.float32)
    return np.frombuffer(data, numpy_dtype(dtype))


def zero_filled(weights: dict[str, np.ndarray]) -> str | None:
    """The name of a matrix that was overwritten with zeros, wholly or in part. For files that have no checksum."""
    for name, matrix in weights.items():
        if matrix.ndim > 1 and matrix.size and not name.startswith(_MOSTLY_ZERO):
            block = min(matrix.size, _ZEROS_IN_A_ROW)
            starts = [*range(0, matrix.size - block, block), matrix.size - block]
            if not all(matrix.ravel()[start : start + block].any() for start in starts):
                return name
    return None
