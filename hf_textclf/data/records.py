"""A source's rows with all their cells, for results that quote the user's own columns."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hf_textclf.data.column_names import find_name
from hf_textclf.data.messages import listed_quoted, quoted
from hf_textclf.data.table import Chunk, Table, to_strings
from hf_textclf.errors import UserError


class Records:
    """Holds a table in memory. A row is known by its position among all the rows, as in `LabelledData.positions`."""

    def __init__(self, table: Table) -> None:
        self._table, self.names = table, table.first.cells.flatten().column_names
        self._chunks = list(table.chunks)
        self._starts = np.cumsum([0, *(len(chunk.cells) for chunk in self._chunks)])

    def __len__(self) -> int:
        return int(self._starts[-1])

    def table(self) -> Table:
        """The table, to be read once more."""
        return replace(self._table, chunks=iter(self._chunks))

    def column(self, choice: str, flag: str) -> tuple[str, pa.ChunkedArray]:
        """The name and the cells, as strings, of the column that the user gave to `flag` by name or position."""
        if (name := find_name(choice, self.names)) is None:
            names = listed_quoted(self.names, 20)
            raise UserError(f"{self._table.name} has no column {quoted(choice)}. Give {flag} one of {names}.")
        cells = pa.chunked_array([to_strings(chunk.column(name)) for chunk in self._chunks])
        if classes := self._table.class_names.get(name):  # a ClassLabel, whose cells are numbers
            numbers = pc.index_in(cells, pa.array(map(str, range(len(classes)))))
            cells = pc.coalesce(pc.take(pa.array(classes), numbers), cells)
        return name, cells

    def take(self, positions: np.ndarray, text_column: str) -> Iterator[Chunk]:
        """The rows at ascending positions, chunk by chunk. A row's surplus cells are joined to its text."""
        by_chunk = np.split(positions, np.searchsorted(positions, self._starts[1:-1]))
        for chunk, start, rows in zip(self._chunks, self._starts, by_chunk, strict=False):
            cells = chunk.rejoined(text_column, self._table.delimiter or "").cells
            yield Chunk(cells.take(rows - start), chunk.lines[rows - start])

    def record(self, position: int) -> dict[str, object]:
        index = np.searchsorted(self._starts, position, "right") - 1
        return self._chunks[index].cells.slice(position - self._starts[index], 1).to_pylist()[0]
