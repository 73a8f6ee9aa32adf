"""`Table`, which every format is read into: named columns, a chunk of rows at a time."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hf_textclf.errors import UserError
from hf_textclf.text.columns import valid_utf8
from hf_textclf.text.values import cell_text, plain_value

CHUNK_ROWS = 50_000


@dataclass
class Chunk:
    """Consecutive rows of a table."""

    cells: pa.Table
    lines: np.ndarray  # where each row starts in its source, from 1
    overlong: dict[int, list[str]] = field(default_factory=dict)  # row → all its cells, if more than the columns

    def column(self, name: str) -> pa.Array:
        """Return a column, or a nested field such as "data.text". All null if this chunk lacks it."""
        cells = self.cells if name in self.cells.column_names else self.cells.flatten()
        if name not in cells.column_names:
            return pa.nulls(len(cells))
        column = cells[name].chunk(0) if cells[name].num_chunks == 1 else cells[name].combine_chunks()  # which copies
        column = column.dictionary_decode() if pa.types.is_dictionary(column.type) else column
        return column.cast(pa.string()) if is_string(column.type) else column  # few kernels take a string_view

    def rejoined(self, text_column: str, delimiter: str) -> "Chunk":
        """Join each overlong row's surplus cells back into its text, which unquoted delimiters cut apart."""
        if not self.overlong:
            return self
        names, columns = self.cells.column_names, self.cells.to_pydict()
        for row, cells in self.overlong.items():
            start = names.index(text_column)
            end = start + 1 + len(cells) - len(names)
            for name, cell in zip(names, [*cells[:start], delimiter.join(cells[start:end]), *cells[end:]], strict=True):
                columns[name][row] = cell
        return Chunk(pa.table(columns), self.lines)


@dataclass
class Table:
    """A source that is being read. Its chunks can be iterated once."""

    name: str
    format: str
    chunks: Iterator[Chunk]
    encoding: str | None = None
    row_word: str = "row"
    delimiter: str | None = None
    has_header: bool = True
    is_typed: bool = True  # false of a CSV or a sheet, where "2.5" may be a number
    class_names: dict[str, list[str]] = field(default_factory=dict)  # column → the names of its ClassLabel
    label_columns: Sequence[str] = ()  # where the format tells

    @cached_property
    def first(self) -> Chunk:
        """The first chunk that has rows. Looking at it does not consume it."""
        rest = (chunk for chunk in self.chunks if len(chunk.cells))
        if (first := next(rest, None)) is None:
            raise UserError(f"{self.name} is empty: it has no rows of data. Check that it was saved in full.")
        self.chunks = chain([first], rest)
        return first

    def has(self, *names: str) -> bool:
        return set(names) <= set(self.first.cells.column_names)

    def sample(self, name: str) -> list[str]:
        return to_strings(self.first.column(name)[:1000]).to_pylist()

    def records(self) -> dict[int, dict[str, Any]]:
        """Return every row by its line. This holds the table in memory, as suits a labelling tool's export."""
        rows = (zip(chunk.lines.tolist(), chunk.cells.to_pylist(), strict=True) for chunk in self.chunks)
        return dict(chain.from_iterable(rows))

    def rewritten(self, tool: str, records: dict[int, dict[str, Any]], label_columns: Sequence[str]) -> "Table":
        """Return this table with `records` as its rows, and the tool's name in its format."""
        chunk = Chunk(from_records(list(records.values())), np.array(list(records)))
        return replace(self, format=f"{tool} {self.format}", chunks=iter([chunk]), label_columns=label_columns)


def numbered(parts: Iterable[pa.Table], line: int = 1) -> Iterator[Chunk]:
    """Make chunks of the parts, numbering their rows from `line`."""
    for cells in parts:
        yield Chunk(cells, np.arange(line, line := line + len(cells)))


def unique_names(names: Iterable[object]) -> list[str]:
    """Make column names distinct and non-empty by adding their positions."""
    unique: dict[str, None] = {}
    for position, given in enumerate(names):
        name = str(given).strip() or f"column_{position}"
        while name in unique:
            name += f"_{position}"
        unique[name] = None
    return list(unique)


def with_valid_utf8(cells: pa.Table) -> pa.Table:
    """Escape invalid UTF-8 in a table that another program wrote, since Arrow does not check it on reading."""
    return pa.table(
        [each if pa.types.is_nested(each.type) else valid_utf8(each) for each in cells.columns], cells.column_names
    )


def is_list(kind: pa.DataType) -> bool:
    return pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind)


def is_string(kind: pa.DataType) -> bool:
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def rows_per_chunk(rows: int, size: int) -> int:
    return max(1, min(CHUNK_ROWS, 16_000_000 * rows // max(1, size)))


def count_lines(block: bytes) -> int:
    """Count line feeds, several times as fast as bytes.count."""
    return int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))


def class_label_names(features: dict[str, Any]) -> dict[str, list[str]]:
    """The names of each ClassLabel column, or list of them, from datasets' serialised features."""
    inner = {name: kind[0] if isinstance(kind, list) else kind.get("feature", kind) for name, kind in features.items()}
    return {name: kind["names"] for name, kind in inner.items() if kind.get("_type") == "ClassLabel"}


def from_records(values: list[Any]) -> pa.Table:
    """Make a table of dicts. A list is a row of unnamed cells, and any other value is a text."""
    rows = [
        dict(zip(unique_names([""] * len(row)), row, strict=True)) if isinstance(row, list) else row for row in values
    ]
    records = [row if isinstance(row, dict) else {} if row is None else {"text": row} for row in rows]
    keys = dict.fromkeys(chain.from_iterable(records)) or ["text"]
    return to_cells({key: [record.get(key) for record in records] for key in keys})


def to_cells(columns: Mapping[Any, Any]) -> pa.Table:
    """Make an Arrow table of Python columns."""
    return pa.table(list(map(_to_column, columns.values())), list(map(cell_text, columns)))


def _to_column(values: Sequence[Any]) -> pa.Array:
    """Convert values to Arrow, as a union if their types are mixed. What Arrow cannot hold becomes text."""
    if not set(map(type, values)) <= {str, int, bool, type(None)}:
        values = [plain_value(value) for value in values]
    kinds = [kind for kind in dict.fromkeys(map(type, values)) if kind is not type(None)]
    with suppress(pa.ArrowException, OverflowError, UnicodeEncodeError):
        if len(kinds) <= 1 or set(kinds) == {int, float}:
            return pa.array(values)
        if list not in kinds:
            codes = pa.array([0 if value is None else kinds.index(type(value)) for value in values], pa.int8())
            parts = [pa.array([value if type(value) is kind else None for value in values]) for kind in kinds]
            return pa.UnionArray.from_sparse(codes, parts)
    if list in kinds:
        lists = [value if value is None or isinstance(value, list) else [value] for value in values]
        return pa.array([items and [cell_text(item) for item in items] for items in lists], pa.list_(pa.string()))
    return pa.array([None if value is None else cell_text(value) for value in values], pa.string())


def to_strings(column: pa.Array) -> pa.Array:
    """Convert any column to strings, with "" for a missing value."""
    column = column.dictionary_decode() if pa.types.is_dictionary(column.type) else column
    if is_string(column.type) or pa.types.is_integer(column.type):
        return column.cast(pa.string()).fill_null("")
    return pa.array([cell_text(value) for value in column.to_pylist()], pa.string())


def is_blank(strings: pa.Array | pa.ChunkedArray) -> np.ndarray:
    return pc.or_(pc.equal(strings, ""), pc.utf8_is_space(strings)).to_numpy(zero_copy_only=False)
