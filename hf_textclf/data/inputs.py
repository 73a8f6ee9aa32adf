"""Work on a model's inputs in Arrow, which are a column of texts or a table of pairs."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash

from hf_textclf.data.storage import take_rows
from hf_textclf.text.columns import PAIR
from hf_textclf.text.values import name_key

Inputs: TypeAlias = pa.ChunkedArray | pa.Table
_TEXTS_AT_ONCE = 8192


def texts_of(inputs: Inputs | list[Any]) -> list[Any]:
    """A column of texts as a list of strings, or a table of pairs as a list of tuples."""
    if isinstance(inputs, pa.Table):
        return list(zip(*(side.to_pylist() for side in inputs.columns), strict=True))
    return inputs if isinstance(inputs, list) else inputs.to_pylist()


def texts_in_parts(inputs: Inputs | list[Any]) -> Iterator[list[Any]]:
    """`texts_of`, some thousands at a time. Millions of Python strings would take gigabytes."""
    return (texts_of(inputs[start : start + _TEXTS_AT_ONCE]) for start in range(0, len(inputs), _TEXTS_AT_ONCE))


def inputs_of(texts: list[Any], like: Inputs) -> Inputs:
    """The inverse of `texts_of`, in the form and types of `like`."""
    if isinstance(like, pa.Table):
        return pa.table([[pair[side] for pair in texts] for side in range(len(PAIR))], like.schema)
    return pa.chunked_array([texts], like.type)


def concatenated(parts: Sequence[Inputs]) -> Inputs:
    """The inputs one after the other, in the types of the first. Those of the same types are not copied."""
    if isinstance(first := parts[0], pa.Table):
        return pa.concat_tables(part.cast(first.schema) for part in parts)
    return pa.chunked_array([chunk for part in parts for chunk in part.cast(first.type).chunks], first.type)


def take_inputs(inputs: Inputs, rows: np.ndarray) -> Inputs:
    if isinstance(inputs, pa.Table):
        return take_rows(inputs, rows)
    return take_rows(pa.table({"text": inputs}), rows)["text"]


def text_keys(inputs: Inputs) -> np.ndarray:
    """A 64-bit hash of each text or pair, equal for those that differ only in letter case, width or spacing."""
    return text_hashes(inputs, _name_keys)


def text_hashes(inputs: Inputs, key: Callable[[pa.Array], pa.Array] = lambda texts: texts) -> np.ndarray:
    """A 64-bit hash of each text or pair, or of its `key`."""
    texts = pc.binary_join_element_wise(*inputs.columns, " \0 ") if isinstance(inputs, pa.Table) else inputs
    return np.concatenate([np.zeros(0, "<u8"), *(_hashes(key(chunk)) for chunk in texts.chunks)])


def _name_keys(texts: pa.Array) -> pa.Array:
    """`name_key` of each text. Arrow does it for plain ASCII, several times as fast."""
    keys = pc.ascii_trim_whitespace(pc.ascii_lower(texts))
    is_other = pc.match_substring_regex(keys, "[^ -~]|  ")
    return pc.replace_with_mask(
        keys, is_other, pa.array(map(name_key, texts.filter(is_other).to_pylist()), pa.string())
    )


def _hashes(texts: pa.Array) -> np.ndarray:
    return np.fromiter(map(xxhash.xxh3_64_intdigest, texts.cast(pa.binary()).to_pylist()), "<u8", len(texts))
