"""What every format is read into: named columns, a chunk of rows at a time."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hf_textclf.data.values import cell_text, plain_value
from hf_textclf.errors import UserError

CHUNK_ROWS = 50_000


@dataclass
class Chunk:
    cells: pa.Table
    lines: np.ndarray  # where each row starts in its source, from 1
    overlong: dict[int, list[str]] = field(default_factory=dict)  # row → all its cells, if more than the columns

    @classmethod
    def starting_at(cls, line: int, cells: pa.Table) -> "Chunk":
        return cls(cells, np.arange(line, line + len(cells)))

    def column(self, name: str) -> pa.Array:
        """A column, or an object's field such as "data.text". All null if absent, as it may be from some JSON Lines."""
        cells = self.cells if name in self.cells.column_names else self.cells.flatten()
        if name not in cells.column_names:
            return pa.nulls(len(cells))
        column = cells[name]
        column = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()  # which always copies
        column = column.dictionary_decode() if pa.types.is_dictionary(column.type) else column
        return column.cast(pa.string()) if is_string(column.type) else column  # few kernels take a string_view

    def has_numbers(self, name: str) -> bool:
        is_marked = name in self.cells.column_names and bool(self.cells.field(name).metadata == {b"had": b"numbers"})
        kind = self.column(name).type
        return is_marked or pa.types.is_floating(kind) or pa.types.is_decimal(kind)


@dataclass
class Table:
    """A source that is being read. Its chunks can be gone through once."""

    name: str
    format: str
    chunks: Iterator[Chunk]
    encoding: str | None = None
    delimiter: str | None = None
    has_header: bool = True
    row_word: str = "row"
    class_names: dict[str, list[str]] = field(default_factory=dict)  # column → the names of its ClassLabel
    is_typed: bool = True  # false of a CSV or a sheet, where "2.5" may be a number
    label_separator: str | None = None  # where the format has its own

    def peek(self) -> Chunk:
        """The first chunk, which stays to be read."""
        self.chunks = (chunk for chunk in self.chunks if len(chunk.cells))
        first = next(self.chunks, None)
        if first is None:
            raise UserError(f"{self.name} has no rows of data. Check that it was saved or exported in full.")
        self.chunks = chain([first], self.chunks)
        return first


def numbered(parts: Iterable[pa.Table], line: int = 1) -> Iterator[Chunk]:
    for cells in parts:
        yield Chunk.starting_at(line, cells)
        line += len(cells)


def unique_names(names: Iterable[object]) -> list[str]:
    unique: dict[str, None] = {}
    for position, given in enumerate(names):
        name = str(given).strip() or f"column_{position}"
        while name in unique:
            name += f"_{position}"
        unique[name] = None
    return list(unique)


def is_list(kind: pa.DataType) -> bool:
    return pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind)


def is_string(kind: pa.DataType) -> bool:
    return pa.types.is_string(kind) or pa.types.is_large_string(kind) or pa.types.is_string_view(kind)


def rows_per_chunk(rows: int, size: int) -> int:
    return max(1, min(CHUNK_ROWS, 16_000_000 * rows // max(1, size)))


def class_label_names(features: dict[str, Any]) -> dict[str, list[str]]:
    """The names of each ClassLabel column, or list of them, from datasets' serialised features."""
    inner = {name: kind[0] if isinstance(kind, list) else kind.get("feature", kind) for name, kind in features.items()}
    return {name: kind["names"] for name, kind in inner.items() if "names" in kind and kind["_type"] == "ClassLabel"}


def to_cells(columns: dict[Any, Sequence[Any]]) -> pa.Table:
    """A column of numbers and strings becomes one of strings, with a mark that it had numbers."""
    arrays, fields = [], []
    for name, values in columns.items():
        arrays.append(to_column(values))
        is_mixed = is_string(arrays[-1].type) and any(isinstance(value, float) and value == value for value in values)
        fields.append(pa.field(cell_text(name), arrays[-1].type, metadata={"had": "numbers"} if is_mixed else None))
    return pa.table(arrays, schema=pa.schema(fields))


def to_column(values: Sequence[Any]) -> pa.Array:
    """Values of one type keep it. Mixed ones become strings, or lists of strings."""
    kinds = set(map(type, values)) - {type(None)}
    if not kinds <= {str, int, bool}:
        values = [plain_value(value) for value in values]
        kinds = set(map(type, values)) - {type(None)}
    if len(kinds) <= 1 or kinds == {int, float}:
        try:
            return pa.array(values)
        except (pa.ArrowException, OverflowError, UnicodeEncodeError):
            pass
    if list in kinds:
        lists = [value if value is None or isinstance(value, list) else [value] for value in values]
        return pa.array([items and [cell_text(item) for item in items] for items in lists], pa.list_(pa.string()))
    return pa.array([None if value is None else cell_text(value) for value in values], pa.string())


def to_strings(column: pa.Array) -> pa.Array:
    """Any column as strings, with "" for what is missing."""
    if is_string(column.type):
        return column.cast(pa.string()).fill_null("")
    return pa.array([cell_text(value) for value in column.to_pylist()], pa.string())


def is_blank(strings: pa.Array) -> np.ndarray:
    return pc.or_(pc.equal(strings, ""), pc.utf8_is_space(strings)).to_numpy(zero_copy_only=False)
