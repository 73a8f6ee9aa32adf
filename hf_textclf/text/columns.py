"""The one adapter of in-memory lists, arrays, columns and tables, for training and for prediction.

Arrow's bytes are used in place, and pyarrow is optional.
"""

import sys
from collections.abc import Mapping
from itertools import chain
from numbers import Number
from typing import Any, NamedTuple

import numpy as np

from hf_textclf.errors import UserError
from hf_textclf.text.values import cell_text

Column = Any  # a list, or an Arrow array
PAIR = ("text", "text_pair")
_SAMPLE = 64


class Utf8(NamedTuple):
    """Texts as one buffer of UTF-8, which the kernels read."""

    content: Any  # bytes, or another buffer of them
    offsets: np.ndarray  # int64 [texts + 1]

    def text(self, index: int) -> str:
        return bytes(self.content[self.offsets[index] : self.offsets[index + 1]]).decode()


def as_column(texts: Any) -> Column:
    """Return any list, array or series as a list, or as an Arrow array if its strings are already stored in one."""
    if isinstance(texts, list):
        return texts
    if isinstance(texts, str | bytes | Mapping) or not hasattr(texts, "__iter__"):
        raise UserError(f"The texts are one {type(texts).__name__}. Give a list of strings, such as [text].")
    if getattr(texts, "ndim", 1) != 1:
        raise UserError("The texts are not one column. Give one, under a name that no other has.")
    if pa := sys.modules.get("pyarrow"):
        if isinstance(texts, pa.Array | pa.ChunkedArray):
            return texts
        if hasattr(texts, "to_arrow"):  # Polars
            return texts.to_arrow() if texts.dtype.to_python() is str else texts.to_list()
        if getattr(getattr(texts, "dtype", None), "storage", None) == "pyarrow":  # pandas
            return pa.array(texts)
    if hasattr(texts, "features") and hasattr(texts, "__len__"):  # a Dataset's column is slow to iterate over
        texts = texts[:]
    return texts.tolist() if hasattr(texts, "tolist") else list(texts)


def as_list(values: Any, what: str = "texts") -> list[Any]:
    """Return a column as a list, or a matrix as a list of rows. `what` names the values in an error."""
    if isinstance(values, str | bytes | Mapping | set) or not hasattr(values, "__iter__"):
        raise UserError(f"The {what} are one {type(values).__name__}. Give a list with an item for each row.")
    if len(getattr(values, "shape", ())) == 2:  # an array, a DataFrame or a SciPy sparse matrix
        matrix = np.asarray(values.toarray() if hasattr(values, "toarray") else values)
        return (matrix[:, 0] if matrix.shape[1] == 1 else matrix).tolist()
    column = as_column(values)
    return column if isinstance(column, list) else valid_utf8(column).to_pylist()


def column_names(source: Any) -> list[Any]:
    """Return the column names of a dict, DataFrame, Dataset or Arrow table. Anything else has none."""
    return list(
        source if isinstance(source, Mapping) else getattr(source, "column_names", getattr(source, "columns", ()))
    )


def as_table(source: Any) -> Mapping[Any, Any]:
    """Return columns by name. Those of tuples or a matrix are named by position, and plain texts are column 0."""
    if isinstance(source, Mapping):
        return source
    if names := column_names(source):
        return {str(name): source[name] for name in names}
    if getattr(source, "ndim", 1) == 2:
        return dict(enumerate(np.asarray(source).T))
    rows = as_column(source)
    if isinstance(rows, list) and rows:
        if isinstance(rows[0], Mapping) and all(isinstance(row, Mapping) for row in rows):
            return {name: [row.get(name) for row in rows] for name in dict.fromkeys(chain.from_iterable(rows))}
        if isinstance(rows[0], tuple) and all(isinstance(row, tuple) and len(row) == len(rows[0]) for row in rows):
            return dict(enumerate(zip(*rows, strict=True)))
    return {0: rows}


def parts(sides: list[Column], size: int, most_rows: int = 2**16) -> list[slice]:
    """Divide the rows into slices with about `size` bytes of text, as judged from a sample."""
    rows = len(sides[0])
    if any(len(side) != rows for side in sides):
        raise UserError("The columns differ in length. Give both texts of each pair.")
    if isinstance(sides[0], list):
        sample = sides[0][:: rows // _SAMPLE + 1]
        mean = sum(len(text.encode(errors="replace")) for text in sample if isinstance(text, str)) / max(len(sample), 1)
    else:
        mean = sides[0].nbytes / max(rows, 1)
    step = max(min(int(size / (mean + 8) / len(sides)), most_rows), 1)
    return [slice(start, start + step) for start in range(0, rows, step)]


def taken(column: Column, rows: np.ndarray) -> Column:
    """Some rows of a column, by their numbers."""
    if isinstance(column, list):
        return [column[row] for row in rows]
    plain = {"string_view": "large_string", "binary_view": "large_binary"}.get(str(column.type))
    return (column.cast(plain) if plain else column).take(rows)  # Arrow cannot take from its view types


def to_utf8(sides: list[Column], rows: slice) -> Utf8:
    """Encode a slice of rows. A missing text counts as empty. A pair's two texts follow each other."""
    if len(sides) > 1:
        return _of_strings(list(chain.from_iterable(zip(*(as_list(side[rows]) for side in sides), strict=True))))
    return _of_strings(sides[0][rows]) if isinstance(sides[0], list) else _of_arrow(sides[0][rows])


def _of_strings(texts: list[Any]) -> Utf8:
    try:
        encoded = list(map(str.encode, texts))
    except (TypeError, UnicodeError):
        encoded = list(map(_encoded, texts))
    offsets = np.zeros(len(texts) + 1, np.int64)
    np.fromiter(map(len, encoded), np.int64, len(texts)).cumsum(out=offsets[1:])
    return Utf8(b"".join(encoded), offsets)


def _encoded(text: Any) -> bytes:
    if not (text is None or isinstance(text, str | bytes | Number) or type(text).__name__ == "NAType"):
        raise UserError(f"A text is of type {type(text).__name__}. Give each text as a str.")
    return cell_text(text).encode()


def valid_utf8(column: Column) -> Column:
    """Return an Arrow column in which bytes that are not UTF-8, as in a cut-off character, are escaped as \\xe5."""
    import pyarrow as pa

    try:
        column.validate(full=True)
    except pa.ArrowInvalid:
        if pa.types.is_nested(column.type):
            raise UserError(f"A column of {column.type} is not valid UTF-8. Give each text as a str.") from None
        cells = column.cast(pa.large_binary()).to_pylist()
        return pa.array([cell and _encoded(cell) for cell in cells], pa.string()).cast(column.type)
    return column


def _of_arrow(column: Column) -> Utf8:
    import pyarrow as pa

    if isinstance(column, pa.ChunkedArray):
        column = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    if pa.types.is_dictionary(column.type) or pa.types.is_nested(column.type) or "binary" in str(column.type):
        return _of_strings(as_list(column))
    column = valid_utf8(column if column.type == pa.string() else column.cast(pa.large_string()))
    column = column.fill_null("") if column.null_count else column
    _, offsets, content = column.buffers()
    offsets = np.frombuffer(offsets, np.int32 if column.type == pa.string() else np.int64)
    return Utf8(memoryview(content or b""), offsets[column.offset :][: len(column) + 1].astype(np.int64))
