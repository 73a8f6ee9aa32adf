"""Caches the kernels' tables on disk. Mapping them takes milliseconds, and every process shares the one copy in memory.

Each entry is a safetensors file. Its metadata holds a checksum, and the nested named tuples that the arrays belong to.
"""

import json
import mmap
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import safetensors.numpy
import xxhash

from hf_textclf.files import cache_folder, mark_used, replacing, trim_cache
from hf_textclf.kernels.code_cache import source_hash
from hf_textclf.kernels.compiling import CACHE_LINE
from hf_textclf.tensor_files import LENGTH_BYTES, numpy_dtype, read_header

Tables = TypeVar("Tables")

MAX_CACHE_BYTES = 2**30
_METADATA = "__metadata__"


def cached(key: str, build: Callable[[], Tables], kinds: Iterable[type]) -> Tables:
    """The tables for `key`, built if they are not cached. A damaged, full or read-only cache costs only time."""
    path = cache_folder() / "tables" / f"{key}-{source_hash()}.safetensors"
    with suppress(OSError, ValueError, LookupError, TypeError):
        return _read(path, {kind.__name__: kind for kind in kinds})
    tables = build()
    with suppress(OSError):
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        _write(path, tables)
        trim_cache(path, MAX_CACHE_BYTES)
    return tables


def _write(path: Path, tables: Any) -> None:
    tensors: dict[str, np.ndarray] = {}

    def describe(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            # safetensors stores tensors by type and then by name, with no gaps. A padding tensor aligns the next.
            name = f"{len(tensors) // 2:05}"
            tensors[name] = np.require(value, requirements="C")
            tensors[f"{name}.padding"] = np.zeros(-value.nbytes % CACHE_LINE // value.itemsize, value.dtype)
            return {"tensor": name}
        return [type(value).__name__, *map(describe, value)] if isinstance(value, tuple) else value

    content = safetensors.numpy.save(tensors, {"structure": json.dumps(describe(tables))})
    header, start = read_header(content)
    data = memoryview(content)[start:]
    header[_METADATA]["checksum"] = _checksum(header, data)
    text = json.dumps(header).encode()
    text += b" " * (-(LENGTH_BYTES + len(text)) % CACHE_LINE)  # the format allows this, and the library pads to 8 only
    with replacing(path) as draft, draft.open("wb") as file:
        file.writelines([len(text).to_bytes(LENGTH_BYTES, "little"), text, data])


def _read(path: Path, kinds: dict[str, Any]) -> Any:
    """Map the arrays. The library's own loader would copy them."""
    with path.open("rb") as file:
        mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    header, start = read_header(mapped)
    # Reading through the mapping also brings in its pages, which the first texts would otherwise wait for.
    if header[_METADATA].pop("checksum") != _checksum(header, memoryview(mapped)[start:]):
        raise ValueError(f"{path} is damaged")
    mark_used(path)

    def rebuild(value: Any) -> Any:
        if isinstance(value, dict):
            tensor = header[value["tensor"]]
            return np.ndarray(tensor["shape"], numpy_dtype(tensor["dtype"]), mapped, start + tensor["data_offsets"][0])
        if isinstance(value, list):
            fields = map(rebuild, value[1:])
            return tuple(fields) if value[0] == "tuple" else kinds[value[0]](*fields)
        return value

    return rebuild(json.loads(header[_METADATA]["structure"]))


def _checksum(header: dict[str, Any], data: memoryview) -> str:
    digest = xxhash.xxh3_128(json.dumps(header).encode())
    digest.update(data)
    return digest.hexdigest()
