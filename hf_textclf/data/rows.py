"""The rows to predict for: every row of the input, in order, a chunk at a time."""

import logging
import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from hf_textclf.data.columns import ColumnChooser
from hf_textclf.data.files import open_file
from hf_textclf.data.messages import counted
from hf_textclf.data.options import ReadOptions
from hf_textclf.data.table import CHUNK_ROWS, Table
from hf_textclf.data.texts import describe_reading, rejoin_overlong, texts_in

logger = logging.getLogger(__name__)


class Rows(NamedTuple):
    table: pa.Table  # the input's columns, as typed
    texts: pa.Array  # "" for a row without text


def read_rows(source: str | os.PathLike[str], options: ReadOptions | None = None) -> Iterator[Rows]:
    """From a file, or from standard input for "-"."""
    options = options or ReadOptions()
    with open_file(Path(source).expanduser(), options, labelled=False) as table:
        yield from rows_of(table, options)


def rows_of(table: Table, options: ReadOptions) -> Iterator[Rows]:
    columns = ColumnChooser(table, options).texts()
    logger.info("%s.", describe_reading(table, columns))
    overlong = 0
    for chunk in table.chunks:
        overlong += len(chunk.overlong)
        chunk = rejoin_overlong(chunk, table, columns[-1])
        texts = texts_in(chunk, table, columns)
        pieces = max(1, round(len(texts) / CHUNK_ROWS))
        for piece in range(pieces):
            start, end = len(texts) * piece // pieces, len(texts) * (piece + 1) // pieces
            yield Rows(chunk.cells[start:end], texts[start:end])
    if overlong:
        logger.warning("%s: joined the surplus cells of %s to the text.", table.name, counted(overlong, "row"))
