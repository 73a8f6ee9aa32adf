"""Writes Arrow columns as JSON a column at a time, since a loop over rows is slower than predicting them."""

import json
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hf_textclf.data.table import CHUNK_ROWS, is_list, is_string
from hf_textclf.text.values import cell_text, plain_value

# JSON allows these unescaped, but many readers take them for line ends.
_LINE_BREAKS = {ord(character): f"\\u{ord(character):04x}" for character in "\x85\u2028\u2029"}
_NEEDS_ESCAPE = r'[\x00-\x1f"\\\x{85}\x{2028}\x{2029}]'
_encode = json.JSONEncoder(ensure_ascii=False, default=cell_text).encode


def json_lines(table: pa.Table) -> bytes:
    """Return one UTF-8 JSON object a line."""
    return b"".join(_batch_lines(batch) for batch in table.to_batches(CHUNK_ROWS) if len(batch))


def _batch_lines(batch: pa.RecordBatch) -> bytes:
    pieces = []
    for position, (name, column) in enumerate(zip(batch.schema.names, batch.columns, strict=True)):
        pieces += [f"{', ' if position else '{'}{_dumps(name)}: ", json_values(column)]
    lines = pc.binary_join_element_wise(*pieces, "}\n", "")
    return pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "")[0].as_buffer().to_pybytes()


def json_values(column: pa.Array) -> pa.Array:
    """Return the JSON text of each value."""
    kind = column.type
    if pa.types.is_dictionary(kind):
        values = json_values(column.dictionary).take(column.indices)
    elif is_string(kind):
        values = _strings(column.cast(pa.string()))
    elif pa.types.is_floating(kind):
        values = _floats(column)
    elif pa.types.is_integer(kind) or pa.types.is_boolean(kind):
        values = column.cast(pa.string())
    elif is_list(kind):
        lengths = pc.list_value_length(column).fill_null(0).to_numpy()
        offsets = pa.array(np.concatenate([[0], np.cumsum(lengths)]), pa.int32())
        items = pa.ListArray.from_arrays(offsets, json_values(column.flatten()), mask=column.is_null())
        values = pc.binary_join_element_wise("[", pc.binary_join(items, ", "), "]", "")
    else:
        values = pa.array([_dumps(plain_value(value)) for value in column.to_pylist()], pa.string())
    return values.fill_null("null")


def _dumps(value: Any) -> str:
    text = _encode(value)
    return text if text.isascii() else text.translate(_LINE_BREAKS)


def _strings(column: pa.Array) -> pa.Array:
    values = pc.binary_join_element_wise('"', column, '"', "")
    needs_escape = pc.match_substring_regex(column, _NEEDS_ESCAPE).fill_null(False)
    if not needs_escape.true_count:
        return values
    return pc.replace_with_mask(
        values, needs_escape, pa.array(map(_dumps, column.filter(needs_escape).to_pylist()), pa.string())
    )


def _floats(column: pa.Array) -> pa.Array:
    if pa.types.is_float16(column.type):
        column = column.cast(pa.float32())
    values = pc.if_else(pc.is_finite(column), column, None).cast(pa.string())
    if not pc.equal(pc.floor(column), column).true_count:
        return values
    # Arrow writes 1.0 as "1", which would be read back as an integer.
    return pc.if_else(
        pc.ascii_is_decimal(pc.ascii_ltrim(values, "-")), pc.binary_join_element_wise(values, ".0", ""), values
    )
