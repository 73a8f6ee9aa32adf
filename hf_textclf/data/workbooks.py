"""Excel and OpenDocument workbooks."""

import io
import logging
from typing import Any

import pyarrow as pa
from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    MergedCellsNotSupported,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from hf_textclf.data.column_names import is_column_name
from hf_textclf.data.layout import SAMPLE_ROWS, find_layout
from hf_textclf.data.messages import first_line, listed_quoted, quoted
from hf_textclf.data.options import ReadOptions
from hf_textclf.data.table import Chunk, Table, to_column, unique_names
from hf_textclf.data.values import cell_text, name_key
from hf_textclf.errors import UserError

logger = logging.getLogger(__name__)


def read_workbook(content: bytes, name: str, options: ReadOptions) -> Table:
    try:
        sheet = _choose_sheet(CalamineWorkbook.from_filelike(io.BytesIO(content)), name, options)
        rows = _rows(sheet)
    except CalamineError as error:
        raise UserError(
            f"{name} is not a readable workbook ({first_line(error)}). "
            "Unpack it if it is an archive, or save it again as xlsx without a password."
        ) from None
    layout = find_layout([[cell_text(value) for value in row] for row in rows[:SAMPLE_ROWS]], options, name)
    rows = rows[layout.first_data_row :]
    # No stray delimiter can shift a sheet's cells, so whatever stands beside the table is just another column.
    columns = [
        to_column([_typed(value) for value in column])
        for position, column in enumerate(zip(*rows, strict=True))
        if position < len(layout.names) or any(value != "" for value in column)
    ]
    names = unique_names((layout.names + [""] * len(columns))[: len(columns)])
    chunk = Chunk.starting_at(layout.first_data_row + 1, pa.table(columns, names))
    return Table(
        name,
        f"workbook, sheet {quoted(sheet.name)}",
        iter([chunk]),
        has_header=layout.header_row is not None,
        is_typed=False,
    )


def _typed(value: Any) -> Any:
    """A workbook stores every number as a float, and calamine gives "" for an empty cell."""
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return None if value == "" else value


def _rows(sheet: CalamineSheet) -> list[list[Any]]:
    rows: list[list[Any]] = sheet.to_python(skip_empty_area=False)
    # A label merged down over several rows is stored in the first of them only.
    for (top, left), (bottom, right) in _merged_ranges(sheet):
        if left == right and top < len(rows) and left < len(rows[top]):
            for row in rows[top + 1 : bottom + 1]:
                row[left] = rows[top][left]
    return rows


def _merged_ranges(sheet: CalamineSheet) -> list[tuple[tuple[int, int], tuple[int, int]]]:
    try:
        return sheet.merged_cell_ranges or []
    except MergedCellsNotSupported:
        return []


def _load_sheet(workbook: CalamineWorkbook, name: str) -> CalamineSheet:
    try:
        return workbook.get_sheet_by_name(name, load_merged_cells=True)
    except MergedCellsNotSupported:  # OpenDocument
        return workbook.get_sheet_by_name(name, load_merged_cells=False)


def _choose_sheet(workbook: CalamineWorkbook, name: str, options: ReadOptions) -> CalamineSheet:
    names = workbook.sheet_names
    if options.sheet is not None:
        asked = str(options.sheet)
        matches = [sheet for sheet in names if name_key(sheet) == name_key(asked)]
        if not matches and asked.isdecimal():
            matches = names[int(asked) :]
        if not matches:
            raise UserError(f"{name} has no sheet {quoted(asked)}. Give --sheet one of {listed_quoted(names, 20)}.")
        return _load_sheet(workbook, matches[0])
    shown = [
        _load_sheet(workbook, sheet.name)
        for sheet in workbook.sheets_metadata
        if sheet.visible == SheetVisibleEnum.Visible and sheet.typ == SheetTypeEnum.WorkSheet
    ]
    filled = [sheet for sheet in shown if sheet.height]
    if not filled:
        raise UserError(f"{name} is empty. Check that it was saved or exported in full.")
    if len(filled) == 1:
        return filled[0]
    tables = [sheet for sheet in filled if _has_known_column(sheet, options)]
    # A small sheet with known names may be a legend beside the data.
    if len(tables) != 1 or tables[0].height < max(sheet.height for sheet in filled):
        choices = listed_quoted([sheet.name for sheet in filled], 20)
        raise UserError(f"{name} has several sheets with data: {choices}. Choose one with --sheet.")
    logger.info("%s has several sheets; took %s. --sheet chooses another.", name, quoted(tables[0].name))
    return tables[0]


def _has_known_column(sheet: CalamineSheet, options: ReadOptions) -> bool:
    return any(is_column_name(cell_text(value), options) for row in sheet.to_python(nrows=10) for value in row)
