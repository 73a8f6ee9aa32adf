"""What every format is read into: named columns, a chunk of rows at a time."""

import datetime
import json
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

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
        return column.dictionary_decode() if pa.types.is_dictionary(column.type) else column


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

    def peek(self) -> Chunk:
        """The first chunk, which stays to be read."""
        self.chunks = (chunk for chunk in self.chunks if len(chunk.cells))
        first = next(self.chunks, None)
        if first is None:
            raise UserError(f"{self.name} has no rows of data. Check that it was saved or exported in full.")
        self.chunks = chain([first], self.chunks)
        return first


def numbered_chunks(parts: Iterable[pa.Table], line: int = 1) -> Iterator[Chunk]:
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


def plain_value(value: Any) -> Any:
    """NumPy, torch and pandas values as Python's own, with None for every kind of missing value."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, set | frozenset):
        return sorted(map(plain_value, value), key=str)
    if isinstance(value, list | tuple):
        return [plain_value(item) for item in value]
    if (isinstance(value, float) and math.isnan(value)) or type(value).__name__ in ("NAType", "NaTType"):
        return None
    return value


def cell_text(value: Any) -> str:
    """A value as a person would have typed it."""
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, bytes):
        return value.decode("utf-8", "backslashreplace")
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if isinstance(value, list | dict):
        value = json.dumps(value, ensure_ascii=False, default=str)
    # Half of an emoji, which cut-off tweets hold as a JSON escape, has no UTF-8 form.
    return str(value).encode("utf-8", "replace").decode()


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
