"""The layout of a safetensors file, for reading one without loading it."""

import json
import mmap
from typing import Any

import numpy as np

LENGTH_BYTES = 8  # a safetensors file is the length of its JSON header, the header, and then the tensors


def read_header(content: bytes | mmap.mmap) -> tuple[dict[str, Any], int]:
    """A safetensors file's header, and the offset where its tensors start."""
    start = LENGTH_BYTES + int.from_bytes(content[:LENGTH_BYTES], "little")
    return json.loads(content[LENGTH_BYTES:start]), start


def numpy_dtype(name: str) -> np.dtype:
    """The NumPy type for a safetensors one, such as F32."""
    return np.dtype(bool if name == "BOOL" else f"<{name[0].lower()}{int(name[1:]) // 8}")
