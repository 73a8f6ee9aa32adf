"""The texts in a chunk of rows."""

import logging

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hf_textclf.data.messages import counted, listed_quoted, quoted
from hf_textclf.data.options import MAX_TEXT_CHARACTERS
from hf_textclf.data.table import Chunk, Table, is_list, is_string, to_strings
from hf_textclf.errors import UserError

logger = logging.getLogger(__name__)


def rejoin_overlong(chunk: Chunk, table: Table, text_column: str) -> Chunk:
    """Takes a row's surplus cells for pieces of its text, which unquoted delimiters cut apart."""
    if not chunk.overlong or table.delimiter is None:
        return chunk
    names = chunk.cells.column_names
    start = names.index(text_column)
    columns = [column.to_pylist() for column in chunk.cells.columns]
    for row, cells in chunk.overlong.items():
        end = start + 1 + len(cells) - len(names)
        mended = [*cells[:start], table.delimiter.join(cells[start:end]), *cells[end:]]
        for column, cell in zip(columns, mended, strict=True):
            column[row] = cell
    rows, first = counted(len(chunk.overlong), "row"), chunk.lines[min(chunk.overlong)]
    logger.warning("%s: joined the surplus cells of %s to the text, first at line %d.", table.name, rows, first)
    return Chunk(pa.table(columns, names), chunk.lines)


def texts_in(chunk: Chunk, table: Table, columns: list[str]) -> pa.Array:
    """The columns joined by spaces, with "" for a row without text."""
    texts, *others = (_column_texts(chunk.column(name), name, table) for name in columns)
    for other in others:
        separator = pc.if_else(pc.or_(pc.equal(texts, ""), pc.equal(other, "")), "", " ")
        texts = pc.binary_join_element_wise(texts, other, separator)
    if texts.nbytes > MAX_TEXT_CHARACTERS:
        too_long = np.flatnonzero(pc.utf8_length(texts).to_numpy() > MAX_TEXT_CHARACTERS)
        if len(too_long):
            raise UserError(
                f"The text at {table.row_word} {chunk.lines[too_long[0]]} of {table.name} has more than "
                f"{MAX_TEXT_CHARACTERS:,} characters. Shorten or remove it."
            )
    return texts


def _column_texts(column: pa.Array, name: str, table: Table) -> pa.Array:
    if is_list(column.type) and is_string(column.type.value_type):  # already split into words or sentences
        return pa.array([" ".join(filter(None, words or [])) for words in column.to_pylist()], pa.string())
    if pa.types.is_nested(column.type):
        raise UserError(f"Column {quoted(name)} of {table.name} holds {column.type}, not text. Change --text-column.")
    return to_strings(column)


def describe_reading(table: Table, texts: list[str], pair: list[str]) -> str:
    """The start of the note that says how a source was understood."""
    form = [table.format, table.encoding, None if table.has_header else "no header"]
    paired = f", paired with {listed_quoted(pair)}" if pair else ""
    return f"{table.name}: {', '.join(filter(None, form))}; text from {listed_quoted(texts)}{paired}"
