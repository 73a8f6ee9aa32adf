"""The rows to predict for: every row of the input, in order, a chunk at a time."""

import logging
import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from hf_textclf.data.columns import ColumnChooser
from hf_textclf.data.files import open_file
from hf_textclf.data.options import ReadOptions
from hf_textclf.data.table import CHUNK_ROWS, Table
from hf_textclf.data.texts import describe_reading, rejoin_overlong, texts_in

logger = logging.getLogger(__name__)


class Rows(NamedTuple):
    table: pa.Table  # the input's columns, as typed
    texts: pa.Array  # "" for a row without text
    inputs: pa.Array | pa.Table  # what a model reads: the texts, or a table of `text` and `text_pair`


def read_rows(source: str | os.PathLike[str], options: ReadOptions | None = None) -> Iterator[Rows]:
    """From a file, or from standard input for "-"."""
    options = options or ReadOptions()
    with open_file(Path(source).expanduser(), options, labelled=False) as table:
        yield from rows_of(table, options)


def rows_of(table: Table, options: ReadOptions) -> Iterator[Rows]:
    columns, pair = ColumnChooser(table, options).inputs()
    logger.info("%s.", describe_reading(table, columns, pair))
    for chunk in table.chunks:
        chunk = rejoin_overlong(chunk, table, (pair or columns)[-1])
        texts = texts_in(chunk, table, columns)
        inputs = pa.table({"text": texts, "text_pair": texts_in(chunk, table, pair)}) if pair else texts
        for start in range(0, len(texts), CHUNK_ROWS):
            yield Rows(*(part[start : start + CHUNK_ROWS] for part in (chunk.cells, texts, inputs)))
