"""Finds the table in a grid of cells: any title above it, its header and its width."""

import logging
import re
from statistics import median, median_high

from hf_textclf.data.column_names import could_be_name, is_column_name
from hf_textclf.data.decoding import File
from hf_textclf.data.messages import counted, listed_quoted
from hf_textclf.data.options import ReadOptions, spelled_character
from hf_textclf.data.table import unique_names
from hf_textclf.errors import UserError
from hf_textclf.text.values import name_key

logger = logging.getLogger(__name__)

SAMPLE_ROWS = 2000
_MOST_TITLE_ROWS = 30
_NUMBER = re.compile(r"\s*[-+]?\d+([.,]\d+)?([eE][-+]?\d+)?\s*")
_NO_NUMBER = re.compile(r"n/?a|nan|null|none|-?inf(inity)?|#\S+[!?a]|[-?]", re.IGNORECASE)

Row = list[str]


def used_width(row: Row) -> int:
    """The row's length without its empty cells at the end."""
    width = len(row)
    while width and not row[width - 1].strip():
        width -= 1
    return width


def find_layout(rows: list[Row], file: File) -> tuple[list[str], int]:
    """Return the column names and the index of the first data row, which is 0 if there is no header."""
    if not any(map(used_width, rows)):
        return ["text"], len(rows)
    header_row = _find_header(rows, file.options, file.name)
    if header_row is None:
        # Delimiters inside texts lengthen rows, so the shorter rows show the real number of columns.
        lengths = sorted(len(row) for row in rows if used_width(row))
        # A second column counts however sparse it is: most rows may be waiting for their label.
        width = min(lengths[len(lengths) // 3], max(_commonly_used_width(rows), min(2, max(map(used_width, rows)))))
        # Spaces can only set a label off from the words of its text.
        return unique_names([""] * (2 if spelled_character(file.options.delimiter or "") == " " else width)), 0
    if title := [row for row in rows[:header_row] if used_width(row)]:
        logger.info("%s: skipped %s above the header.", file.name, counted(len(title), "row"))
    header = rows[header_row]
    return unique_names(header[: max(used_width(header), _commonly_used_width(rows[header_row + 1 :]))]), header_row + 1


def _commonly_used_width(rows: list[Row]) -> int:
    """The width that most rows fill, without unnamed columns that only a few damaged rows reach."""
    widths = sorted(filter(None, map(used_width, rows)))
    return widths[len(widths) * 3 // 4] if widths else 1


def _filled(row: Row) -> int:
    return sum(1 for cell in row if cell.strip())


def _find_header(rows: list[Row], options: ReadOptions, name: str) -> int | None:
    """Return the header's row index, or None if the table has no header."""
    if options.header is False:
        return None
    occupied = [index for index, row in enumerate(rows) if used_width(row)]
    full = min(2, median_high(_filled(rows[index]) for index in occupied))
    first_full = next(index for index in occupied if _filled(rows[index]) >= full)

    def known_names(index: int) -> int:
        count = sum(is_column_name(cell, options) for cell in rows[index])
        if count != 1:
            return count
        # One known word may as well be a title, a label or a very short text.
        is_title = index < first_full and (_filled(rows[first_full]) > 1 and _is_header(rows, first_full))
        is_under_group_names = index == first_full + 1 and _is_header(rows, index)
        is_among_data = index > first_full and used_width(rows[index - 1]) > 0 and not is_under_group_names
        # A column may be named as one of its labels, so another cell that recurs below does not make a row data.
        recurring = _recurring_below(rows, index)
        is_data = any(is_column_name(cell, options) for cell in recurring) or (
            recurring and not _are_words(rows[index])
        )
        return 0 if is_title or is_among_data or is_data else 1

    best = max(occupied[:_MOST_TITLE_ROWS], key=known_names)
    if known_names(best):
        return best
    verdict = options.header or _is_header(rows, first_full)
    if verdict is None:
        raise UserError(
            f"Cannot tell whether the row {listed_quoted(rows[first_full])} of {name} is a header. "
            "Say so with --header, or with --no-header if it is data."
        )
    return first_full if verdict else None


def _columns_below(rows: list[Row], index: int) -> list[tuple[str, list[str]]]:
    """Each filled cell of a row, with the values under it. Copies of the row, as in joined files, do not count."""
    below = [row for row in rows[index + 1 :] if row != rows[index]]
    return [
        (cell, [row[position] for row in below if position < len(row) and row[position].strip()])
        for position, cell in enumerate(rows[index])
        if cell.strip()
    ]


def _recurring_below(rows: list[Row], index: int) -> list[str]:
    """The cells of a row that occur again further down their column."""
    return [
        cell
        for cell, values in _columns_below(rows, index)
        if name_key(cell) in {name_key(value) for value in set(values) if len(value) < 2 * len(cell) + 2}
    ]


def _is_value(cell: str) -> bool:
    """Whether a cell is a number, or stands for a missing one."""
    return bool(_NUMBER.fullmatch(cell) or _NO_NUMBER.fullmatch(cell))


def _are_words(row: Row) -> bool:
    """Whether each cell is a single word that could name a column."""
    return all(could_be_name(cell) and len(cell.split()) < 2 and not _is_value(cell) for cell in row)


def _is_header(rows: list[Row], index: int) -> bool | None:
    """Whether a row without known names is a header, judged against the rows below it. None if unclear."""
    columns = _columns_below(rows, index)
    cells = [cell.strip() for cell, _ in columns]
    if len(cells) > 1 and cells == [str(position) for position in range(len(cells))]:
        return True  # how pandas writes unnamed columns
    if any(map(_is_value, cells)):
        return False
    is_above_numbers = any(values and all(map(_NUMBER.fullmatch, values)) for _, values in columns)
    if _recurring_below(rows, index):  # data, unless a column is named as one of its labels
        is_above_prose = any(len(values) >= 10 and not any(map(could_be_name, values)) for _, values in columns)
        return _are_words(cells) and (is_above_numbers or (None if is_above_prose else False))
    if is_above_numbers:
        return all(map(could_be_name, cells)) or (None if len(cells) > 1 else False)
    if len(cells) == 1 or not all(map(could_be_name, cells)):
        return False
    repeats = any(values and len(set(values)) <= len(values) / 2 for _, values in columns)
    longer = any(values and median(map(len, values)) >= 2 * len(cell) for cell, values in columns)
    unspaced = not any(" " in cell for cell in cells)
    if repeats and (longer or unspaced):
        return True
    return None if repeats or unspaced else False
