"""CSV, TSV and their relatives."""

import csv
import io
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from hf_textclf.data.column_names import could_be_name, is_column_name
from hf_textclf.data.decoding import TextFile, count_lines
from hf_textclf.data.layout import SAMPLE_ROWS, Layout, find_layout, used_width
from hf_textclf.data.options import MAX_TEXT_CHARACTERS, ReadOptions, spelled_character
from hf_textclf.data.table import Chunk, Table
from hf_textclf.errors import UserError

_DELIMITERS = "\t,;|"
_DIALECT_CHARACTERS = 20_000


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    quote: str = '"'
    escape: str | None = None
    padded: bool = False  # a space follows each delimiter


def evident_delimiter(head: str, options: ReadOptions) -> str | None:
    """The delimiter that the user named, that stands between known column names, or a tab on most lines."""
    if options.delimiter:
        delimiter = spelled_character(options.delimiter)
        if len(delimiter) != 1 or delimiter in '"\r\n':
            raise UserError(f"--delimiter {options.delimiter!r} is no delimiter. Give one character, 'tab' or 'space'.")
        return delimiter
    lines = [line for line in head.split("\n") if line.strip()]
    for delimiter in _DELIMITERS if lines else "":
        cells = [cell.strip('"') for cell in lines[0].split(delimiter, 1000)]
        known = [is_column_name(cell, options) for cell in cells]
        # "Review, please" is a sentence.
        like_names = all(could_be_name(cell) and not cell.startswith(" ") for cell in cells)
        if len(cells) > 1 and (sum(known) > 1 or (any(known) and like_names)):
            return delimiter
    return "\t" if sum("\t" in line.lstrip() for line in lines) > max(1, 0.75 * len(lines)) else None


def _find_dialect(file: TextFile, options: ReadOptions) -> Dialect:
    import clevercsv  # slow to import, and only this format needs it

    sample = file.head[: file.head.rfind("\n", 0, _DIALECT_CHARACTERS) + 1 or _DIALECT_CHARACTERS]
    evident = evident_delimiter(file.head, options)
    found = clevercsv.Detector().detect(sample.replace("\0", ""), delimiters=evident or _DELIMITERS)
    if found is None and evident is None:
        raise UserError(f"Cannot tell what separates the cells of {file.name}. Name it with --delimiter.")
    delimiter = evident or (found and found.delimiter) or ","
    after_delimiters = set(re.findall(f"{re.escape(delimiter)}(.)", re.sub(r'"[^"]*"', '""', sample)))
    return Dialect(
        delimiter,
        # A sample without quotes says nothing of later rows, so the usual quote stays in force.
        quote="'" if found and found.quotechar == "'" and '"' not in sample and delimiter != "\t" else '"',
        escape="\\" if found and (found.quotechar, found.escapechar) == ('"', "\\") else None,
        padded=delimiter != "\t" and after_delimiters - {'"', delimiter} == {" "},
    )


def read_delimited(file: TextFile, options: ReadOptions) -> Table:
    csv.field_size_limit(5 * MAX_TEXT_CHARACTERS)  # also bounds the search for the end of an open quote
    dialect = _find_dialect(file, options)
    records = list(islice(_records(_lines(file.head), dialect, str), SAMPLE_ROWS))
    layout = find_layout([cells for _, cells in records], options, file.name)
    lines_above = sum(span for span, _ in records[: layout.first_data_row])
    return Table(
        file.name,
        "TSV" if dialect.delimiter == "\t" else "CSV",
        _chunks(file, dialect, layout, lines_above),
        encoding=file.encoding,
        delimiter=dialect.delimiter + " " * dialect.padded,
        has_header=layout.header_row is not None,
        row_word="line",
        is_typed=False,
    )


def _lines(block: str) -> list[str]:
    return io.StringIO(block, newline="\n").readlines()


def _chunks(file: TextFile, dialect: Dialect, layout: Layout, lines_above: int) -> Iterator[Chunk]:
    with file.open() as stream:
        for _ in range(lines_above):
            stream.read_line()
        line = lines_above + 1
        # With one column, an empty line is a row with an empty text, even at the end.
        while block := stream.read_block(trim_end=len(layout.names) > 1):
            chunk = _parse_regular(block, dialect, layout.names, line)
            if chunk is not None:
                line += count_lines(block)
            else:
                lines = _lines(block.decode())
                records = _records(lines, dialect, stream.read_line)
                chunk = _gather(records, layout.names, line)
                line += len(lines)
            yield chunk


def _parse_regular(block: bytes, dialect: Dialect, names: list[str], line: int) -> Chunk | None:
    """pyarrow's fast reading of a block, or None if the block has anything that pyarrow would read wrongly."""
    if dialect.escape or dialect.padded or not dialect.delimiter.isascii() or b"\r" in block:
        return None
    if dialect.quote.encode() in block and not _is_well_quoted(block, dialect):
        return None
    as_strings = {f"f{position}": pa.string() for position in range(len(names))}
    try:
        cells = pyarrow.csv.read_csv(
            pa.BufferReader(block),
            pyarrow.csv.ReadOptions(autogenerate_column_names=True, block_size=len(block) + 1, use_threads=False),
            pyarrow.csv.ParseOptions(
                delimiter=dialect.delimiter, quote_char=dialect.quote, newlines_in_values=True, ignore_empty_lines=False
            ),
            pyarrow.csv.ConvertOptions(check_utf8=False, column_types=as_strings, null_values=[""]),
        )
    except pa.ArrowInvalid:
        return None
    if cells.num_columns < len(names) or any(column.null_count < len(cells) for column in cells.columns[len(names) :]):
        return None
    chunk = Chunk.starting_at(line, pa.table(cells.columns[: len(names)], names=names))
    if len(cells) != count_lines(block):
        breaks = sum(pc.count_substring(column, "\n").to_numpy() for column in chunk.cells.columns)
        chunk.lines += np.cumsum(breaks) - breaks
    return chunk


def _is_well_quoted(block: bytes, dialect: Dialect) -> bool:
    delimiter, quote = re.escape(dialect.delimiter), dialect.quote
    # In a TSV, a quoted cell over several lines may be two stray quotes, which _records can tell.
    inside = f"[^{quote}\\n]" if dialect.delimiter == "\t" else f"[^{quote}]"
    cell = f"(?:{quote}(?:{inside}|{quote}{quote})*{quote}|[^{quote}{delimiter}\\n][^{delimiter}\\n]*)?"
    return pc.match_substring_regex(pa.scalar(block), f"^(?:{cell}[{delimiter}\\n])*$").as_py()


def _records(lines: list[str], dialect: Dialect, next_line: Callable[[], str]) -> Iterator[tuple[int, list[str]]]:
    """Each record's count of lines, and its cells. A record still open when lines run out adds next_line() to them.

    A line whose quotes enclose no cell, such as a TSV row that starts with a lone quote, keeps them as text.
    """
    start = end = 0
    # A quote left open before this line fails just as the last one did. Not trying again keeps the time linear.
    failed_at = 0

    def lines_from_start() -> Iterator[str]:
        nonlocal end
        end = start
        while not start < end < failed_at:
            if end == len(lines):
                if not (line := next_line()):
                    return
                lines.append(line)
            end += 1
            yield lines[end - 1]

    reader = None
    while start < len(lines):
        reader = reader or csv.reader(
            lines_from_start(),
            delimiter=dialect.delimiter,
            quotechar=dialect.quote,
            escapechar=dialect.escape,
            skipinitialspace=dialect.padded,
            strict=True,
        )
        try:
            cells = next(reader)
        except csv.Error:
            cells = None
        if cells is None or (end - start > 1 and dialect.delimiter == "\t" and _are_rows(lines[start:end], cells)):
            cells = _split_loosely(lines[start].removesuffix("\n"), dialect)
            reader, failed_at, end = None, max(failed_at, end), start + 1
        yield end - start, cells
        start = end


def _are_rows(lines: list[str], cells: list[str]) -> bool:
    """Whether the lines of a supposed multi-line TSV record each have a whole row's tabs."""
    tabs = [line.count("\t") for line in lines if line.strip()]
    return min(tabs) >= max(1, len(cells) - 1)


def _split_loosely(line: str, dialect: Dialect) -> list[str]:
    """Splits a line with broken quoting. Its properly quoted cells are still unquoted, the others stay as typed."""
    delimiter, quote = re.escape(dialect.delimiter), dialect.quote
    cell = f"{quote}((?:[^{quote}]|{quote}{quote})*+){quote}{delimiter}|([^{delimiter}]*){delimiter}"
    return [bare or enclosed.replace(quote * 2, quote) for enclosed, bare in re.findall(cell, line + dialect.delimiter)]


def _gather(records: Iterator[tuple[int, list[str]]], names: list[str], line: int) -> Chunk:
    width = len(names)
    columns: list[list[str]] = [[] for _ in names]
    lines: list[int] = []
    overlong = {}
    for span, cells in records:
        if len(cells) < width:
            cells += [""] * (width - len(cells))
        elif len(cells) > width and used_width(cells) > width:
            overlong[len(lines)] = cells[: used_width(cells)]
        for column, cell in zip(columns, cells, strict=False):
            column.append(cell)
        lines.append(line)
        line += span
    return Chunk(pa.table([pa.array(column, pa.string()) for column in columns], names), np.array(lines), overlong)
