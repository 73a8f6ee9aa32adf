"""Reads Excel and OpenDocument workbooks with calamine."""

import io
from contextlib import suppress
from typing import Any

from hf_textclf.data.column_names import find_name, is_column_name
from hf_textclf.data.decoding import File
from hf_textclf.data.layout import SAMPLE_ROWS, find_layout
from hf_textclf.data.messages import listed_quoted, quoted
from hf_textclf.data.table import Table, numbered, to_cells, unique_names
from hf_textclf.errors import UserError, explained
from hf_textclf.text.values import cell_text

RANK = 0


def recognises(file: File) -> bool:
    return file.starts_with(b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def read(file: File) -> Table:
    import python_calamine as calamine

    remedy = "Unpack it if it is an archive, or save it again as xlsx without a password"
    with file.open_bytes() as stream, explained(f"{file.name} is not a readable workbook", remedy):
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(stream.read()))
        kinds = (calamine.SheetVisibleEnum.Visible, calamine.SheetTypeEnum.WorkSheet)
        shown = [sheet.name for sheet in book.sheets_metadata if (sheet.visible, sheet.typ) == kinds]
        sheet = _choose_sheet(book, shown, file)
        rows = sheet.to_python(skip_empty_area=False)
        with suppress(calamine.MergedCellsNotSupported):  # in OpenDocument
            # A label merged down over several rows is stored in the first of them only.
            for (top, left), (bottom, right) in (
                book.get_sheet_by_name(sheet.name, load_merged_cells=True).merged_cell_ranges or []
            ):
                for row in rows[top + 1 : bottom + 1] if left == right < sheet.total_width + 1 else ():
                    row[left] = rows[top][left]
    names, start = find_layout([list(map(cell_text, row)) for row in rows[:SAMPLE_ROWS]], file)
    # No stray delimiter can shift a sheet's cells, so whatever stands beside the table is just another column.
    columns = [list(map(_typed, column)) for column in zip(*rows[start:], strict=True)]
    columns = columns[: len(names)] + [cells for cells in columns[len(names) :] if set(cells) != {None}]
    cells = to_cells(dict(zip(unique_names(names + [""] * len(columns)), columns, strict=False)))
    form = f"workbook, sheet {quoted(sheet.name)}"
    return Table(file.name, form, numbered([cells], start + 1), has_header=start > 0, is_typed=False)


def _typed(value: Any) -> Any:
    """Restore whole numbers, which a workbook stores as floats, and None for an empty cell."""
    return int(value) if isinstance(value, float) and value.is_integer() else None if value == "" else value


def _choose_sheet(book: Any, shown: list[str], file: File) -> Any:
    if (asked := file.options.sheet) is not None:
        if (name := find_name(str(asked), book.sheet_names)) is None:
            choices = listed_quoted(book.sheet_names, 20)
            raise UserError(f"{file.name} has no sheet {quoted(asked)}. Give --sheet one of {choices}.")
        shown = [name]
    sheets = [book.get_sheet_by_name(name, load_merged_cells=False) for name in shown]
    filled = [sheet for sheet in sheets if sheet.height] or sheets[:1]
    heads = ([cell_text(value) for row in sheet.to_python(nrows=10) for value in row] for sheet in filled)
    tables = [
        sheet
        for sheet, head in zip(filled, heads, strict=True)
        if any(is_column_name(cell, file.options) for cell in head)
    ]
    # A small sheet with known names may be a legend beside the data.
    largest = max(filled, key=lambda sheet: (sheet.height, sheet in tables))
    if len(filled) > 1 and tables != [largest]:
        choices = listed_quoted([sheet.name for sheet in filled], 20)
        raise UserError(f"{file.name} has several sheets with data: {choices}. Choose one with --sheet.")
    return largest
