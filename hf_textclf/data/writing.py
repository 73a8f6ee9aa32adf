"""Writes tables to a file, whole or not at all."""

import codecs
import logging
import os
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import date, datetime, time, timedelta
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from hf_textclf.data.json_text import json_lines, json_values
from hf_textclf.data.messages import counted
from hf_textclf.data.table import is_string, to_strings, unique_names
from hf_textclf.errors import UserError
from hf_textclf.files import replacing
from hf_textclf.text.values import cell_text

logger = logging.getLogger(__name__)

_SHEET_ROWS = 1_048_576
_SHEET_COLUMNS = 16_384
_CELL_UNITS = 32_767
_DATE_FORMATS = {date: "yyyy-mm-dd", datetime: "yyyy-mm-dd hh:mm:ss", time: "hh:mm:ss", timedelta: "[h]:mm:ss"}
_EXACT_IN_A_SHEET = 10**15
_FORMULA_START = r"^(\s*[=+\-@＝＋－＠]|[\t\r])"
_SIGNED_NUMBER = r"^[+-]\d+(\.\d+)?([eE][+-]?\d+)?$"


def check_output(given: str | os.PathLike[str]) -> Path:
    """Return the output path, or refuse one whose format is unknown or whose folder is missing."""
    path = Path(given).expanduser()
    if path.suffix.lower() not in _WRITERS:
        raise UserError(f"Cannot tell a format from the name {path}. End --output with {', '.join(_WRITERS)}.")
    if path.is_dir() or not path.parent.is_dir():
        raise UserError(f"{path} is a folder, or is in one that does not exist. Give --output the path of a file.")
    return path


def write_tables(path: str | os.PathLike[str], tables: Iterable[pa.Table]) -> None:
    """Writes the tables one under another, in the format that the suffix names."""
    path = check_output(path)
    write = _WRITERS[path.suffix.lower()]
    try:
        with replacing(path) as draft:
            write(draft, (table.rename_columns(unique_names(table.column_names)) for table in tables))
    except OSError as error:
        raise UserError(f"Cannot write {path}: {error.strerror or error}. Choose another --output.") from None


def _write_json_lines(path: Path, tables: Iterable[pa.Table]) -> None:
    with path.open("wb") as file:
        file.writelines(map(json_lines, tables))


def _write_json(path: Path, tables: Iterable[pa.Table]) -> None:
    with path.open("wb") as file:
        file.write(b"[")
        for index, lines in enumerate(filter(None, map(json_lines, tables))):
            file.write((b",\n" if index else b"\n") + lines[:-1].replace(b"\n", b",\n"))
        file.write(b"\n]\n")


def _write_parquet(path: Path, parts: Iterator[pa.Table]) -> None:
    from pyarrow.parquet import ParquetWriter

    first = next(parts, pa.table({}))
    with ParquetWriter(path, first.schema) as writer:
        for part in chain([first], parts):
            writer.write_table(part)


def _write_delimited(path: Path, parts: Iterator[pa.Table], delimiter: str) -> None:
    with path.open("wb") as file:
        file.write(codecs.BOM_UTF8)  # without it, Excel reads the file in the system's code page
        for index, part in enumerate(parts):
            names = _escape_formulas(pa.array(part.column_names, pa.string())).to_pylist()
            cells = pa.table([_escape_formulas(column.combine_chunks()) for column in part.columns], names)
            pyarrow.csv.write_csv(cells, file, pyarrow.csv.WriteOptions(include_header=not index, delimiter=delimiter))


def _write_workbook(path: Path, parts: Iterator[pa.Table]) -> None:
    import xlsxwriter

    with xlsxwriter.Workbook(path, {"constant_memory": True, "tmpdir": path.parent, "use_zip64": True}) as workbook:
        sheet, cut = workbook.add_worksheet(), 0
        formats = {kind: workbook.add_format({"num_format": shown}) for kind, shown in _DATE_FORMATS.items()}
        for row, values in enumerate(_sheet_rows(parts)):
            for position, value in enumerate(values):
                if isinstance(value, int | float) and abs(value) < _EXACT_IN_A_SHEET:
                    sheet.write(row, position, value)
                elif (
                    type(value) in formats and not getattr(value, "tzinfo", 0) and getattr(value, "year", 1900) >= 1900
                ):
                    sheet.write_datetime(row, position, value, formats[type(value)])
                elif text := cell_text(value):
                    cut += _write_text(sheet, row, position, text)
    if cut:
        logger.warning("Cut %s to the %s characters that xlsx allows.", counted(cut, "cell"), f"{_CELL_UNITS:,}")


def _write_text(sheet: Any, row: int, position: int, whole: str) -> bool:
    """Write a text cell, and return whether it had to be cut. Excel counts an emoji as two characters."""
    text = whole.encode("utf-16-le")[: 2 * _CELL_UNITS].decode("utf-16-le", "ignore")
    if text.startswith("<r>") and text.endswith("</r>"):  # XlsxWriter would copy this into the file as XML
        sheet.write_rich_string(row, position, text[0], text[1], text[2:])
    else:  # unlike write, this never makes a formula or a link
        sheet.write_string(row, position, text)
    return text != whole


def _sheet_rows(tables: Iterator[pa.Table]) -> Iterator[Sequence[Any]]:
    parts, rows = [], 1
    for part in tables:  # all of them first, so that too many are refused before the slow writing
        parts.append(part)
        if (rows := rows + len(part)) > _SHEET_ROWS or part.num_columns > _SHEET_COLUMNS:
            limits = f"{_SHEET_ROWS:,} rows and {_SHEET_COLUMNS:,} columns"
            raise UserError(f"A sheet holds at most {limits}. End --output with .csv or .parquet.")
    yield from (part.column_names for part in parts[:1])
    for part in parts:
        # float32 by way of its shortest text, or 0.93 would show as 0.930000007.
        exact = (cells.cast("string").cast("double") if cells.type == "float" else cells for cells in part.columns)
        yield from zip(*(cells.to_pylist() for cells in exact), strict=True)


def _as_text(column: pa.Array) -> pa.Array:
    """Convert a column to strings, with lists and objects as JSON."""
    is_json = pa.types.is_nested(column.type) and not pa.types.is_union(column.type)
    return pc.if_else(column.is_valid(), (json_values if is_json else to_strings)(column), None)


def _escape_formulas(column: pa.Array) -> pa.Array:
    """Puts an apostrophe before text that a spreadsheet would run as a formula."""
    if pa.types.is_integer(column.type) or pa.types.is_floating(column.type) or pa.types.is_boolean(column.type):
        return column
    column = column if column.type == pa.string() else _as_text(column)
    risky = pc.match_substring_regex(column, _FORMULA_START)
    if not risky.true_count:
        return column
    risky = pc.and_not(risky, pc.match_substring_regex(column, _SIGNED_NUMBER))
    return pc.if_else(risky, pc.binary_join_element_wise("'", column, ""), column)


def _write_with_one_schema(
    write: Callable[..., None], path: Path, tables: Iterable[pa.Table], keep_unions: bool = False
) -> None:
    """Write the tables under one schema, and write them again if a later one adds columns or changes types."""
    types: dict[str, pa.DataType] = {}
    schemas: list[pa.Schema] = []

    def matching_first_schema() -> Iterator[pa.Table]:
        for table in tables:
            for column in table.schema:
                kind = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
                kind = pa.string() if is_string(kind) or (pa.types.is_union(kind) and not keep_unions) else kind
                types[column.name] = _common_type(types.get(column.name, kind), kind)
            with pa.ipc.new_stream(copies, table.schema) as writer:
                writer.write_table(table)
            schemas.append(pa.schema(types))
            if schemas[-1] == schemas[0]:
                yield _cast_to_schema(table, schemas[0])

    with tempfile.TemporaryFile(dir=path.parent) as copies:
        write(path, matching_first_schema())
        if schemas and schemas[-1] != schemas[0]:
            copies.seek(0)
            write(path, (_cast_to_schema(pa.ipc.open_stream(copies).read_all(), schemas[-1]) for _ in schemas))


def _common_type(first: pa.DataType, second: pa.DataType) -> pa.DataType:
    try:
        schemas = [pa.schema({"": kind}) for kind in (first, second)]
        return pa.unify_schemas(schemas, promote_options="permissive")[0].type
    except pa.ArrowException:
        return pa.string()


def _cast_to_schema(table: pa.Table, schema: pa.Schema) -> pa.Table:
    columns = []
    for name, kind in zip(schema.names, schema.types, strict=True):
        column = table[name].combine_chunks() if name in table.column_names else pa.nulls(len(table), kind)
        columns.append(_as_text(column) if kind == pa.string() != column.type else column.cast(kind, safe=False))
    return pa.table(columns, schema=schema)


_WRITERS: dict[str, Callable[[Path, Iterable[pa.Table]], None]] = {
    ".jsonl": _write_json_lines,
    ".json": _write_json,
    ".csv": partial(_write_with_one_schema, partial(_write_delimited, delimiter=",")),
    ".tsv": partial(_write_with_one_schema, partial(_write_delimited, delimiter="\t")),
    ".xlsx": partial(_write_with_one_schema, _write_workbook, keep_unions=True),
    ".parquet": partial(_write_with_one_schema, _write_parquet),
}
