"""A table's rows as texts and labels, with an account of every row that is left out."""

import logging
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hf_textclf.data.column_names import name_key
from hf_textclf.data.columns import ColumnChooser, NoLabelsError
from hf_textclf.data.label_cells import LabelCells, Labels
from hf_textclf.data.line_files import FASTTEXT
from hf_textclf.data.messages import counted, listed, listed_quoted
from hf_textclf.data.options import ReadOptions
from hf_textclf.data.storage import store, take_rows
from hf_textclf.data.table import Chunk, Table, is_blank, to_strings
from hf_textclf.data.texts import describe_reading, rejoin_overlong, texts_in
from hf_textclf.errors import UserError

logger = logging.getLogger(__name__)

TEXT_SCHEMA = pa.schema({"text": pa.string()})
_LINES_SHOWN = 5
_TOTAL_WORDS = ("total", "grand total", "sum", "合计", "总计")
_PROBLEM_WORDS = {"single": "single-label", "multi": "multi-label", "regression": "regression"}


@dataclass
class RowTally:
    count: int = 0
    first_lines: list[int] = field(default_factory=list)

    def add(self, lines: np.ndarray) -> None:
        self.count += len(lines)
        self.first_lines = (self.first_lines + lines[:_LINES_SHOWN].tolist())[:_LINES_SHOWN]

    def where(self, row_word: str) -> str:
        more = ", …" if self.count > len(self.first_lines) else ""
        return f"{row_word}{'s' if self.count > 1 else ''} {listed(self.first_lines)}{more}"


@dataclass(frozen=True)
class Reading:
    """How a source was understood."""

    format: str
    encoding: str | None
    delimiter: str | None
    has_header: bool
    columns: list[str]
    text_columns: list[str]
    label_columns: list[str]
    label_separator: str | None
    skipped: dict[str, RowTally]  # by reason

    def choices(self) -> dict[str, Any]:
        """What a model should remember. Positions in a table without a header say nothing of another table."""
        named = {"text": self.text_columns, "label": self.label_columns} if self.has_header else {}
        return named | {"label_separator": self.label_separator}


class ExampleReader:
    def __init__(self, table: Table, options: ReadOptions, like: Reading | None = None) -> None:
        """like is the reading of the training data, whose choice of columns holds for a table with the same names."""
        self._table = table
        self._options = options
        chooser = ColumnChooser(table, options)
        self._columns = chooser.names
        if like and like.has_header == table.has_header and _has_same_columns(like, self._columns):
            self._texts, self._labels = like.text_columns, like.label_columns
            if not set(self._labels) <= set(self._columns):
                raise NoLabelsError(f"{table.name} has no column {listed_quoted(self._labels)}. Add the labels to it.")
        else:
            self._texts = chooser.texts()
            self._labels = chooser.labels(self._texts)
        self._cells = LabelCells(table, self._labels, options)
        self._codes: list[np.ndarray] = []
        self._lines: list[np.ndarray] = []
        self._skipped: dict[str, RowTally] = {}
        self._rejoined = RowTally()

    def read(self) -> tuple[pa.Table, Labels, Reading]:
        table = self._table
        rows = store(self._usable_texts(), TEXT_SCHEMA)
        codes, lines = np.concatenate(self._codes), np.concatenate(self._lines)
        if not len(rows):
            raise UserError(f"{table.name} has no usable row: {self._describe_skipped()}. Check --text-column.")
        # fastText lines and 0/1 columns have no other way to write a single label than as a list of one.
        lists_mean_multi = table.format != FASTTEXT and len(self._labels) == 1
        labels = self._cells.interpret(np.bincount(codes), lists_mean_multi=lists_mean_multi)
        if not any(value not in (None, []) for value in labels.values[:1000].to_pylist()):
            raise NoLabelsError(
                f"{table.name} has no labels in {listed_quoted(self._labels)}. Fill them in, or change --label-column."
            )
        column = labels.values.take(codes)
        rows = rows.append_column("label", column)
        wanted = column.is_valid().to_numpy(zero_copy_only=False).copy()
        self._skip("without a label", lines[~wanted])
        if wanted[-1] and _ends_in_total(rows, codes) and (table.delimiter or table.format.startswith("workbook")):
            self._skip("holding a total", lines[-1:])
            wanted[-1] = False
        self._warn_of_swallowed_rows(rows, labels, lines)
        if not wanted.all():
            rows = take_rows(rows, np.flatnonzero(wanted))
        self._report(len(rows), labels)
        form = (table.format, table.encoding, table.delimiter, table.has_header)
        return rows, labels, Reading(*form, self._columns, self._texts, self._labels, labels.separator, self._skipped)

    def _usable_texts(self) -> Iterator[pa.Table]:
        for chunk in self._table.chunks:
            overlong = np.zeros(len(chunk.cells), bool)
            overlong[list(chunk.overlong)] = True
            # Surplus cells after a text in the last column cannot have moved the label. Elsewhere they may have.
            if self._columns[-1] in self._texts:
                self._rejoined.add(chunk.lines[overlong])
                chunk = rejoin_overlong(chunk, self._table, self._columns[-1])
                overlong[:] = False
            texts = texts_in(chunk, self._table, self._texts)
            blank = is_blank(texts) & ~overlong
            empty = self._rows_where(chunk, blank, dict.fromkeys(self._labels, ""))
            headers = self._repeated_headers(chunk, texts)
            self._skip("with more cells than the table has columns", chunk.lines[overlong])
            self._skip("without a text", chunk.lines[blank & ~empty])
            self._skip("empty", chunk.lines[empty])
            self._skip("repeating the header", chunk.lines[headers & ~overlong])
            usable = ~(overlong | blank | headers)
            self._codes.append(self._cells.add(chunk, usable))
            self._lines.append(chunk.lines[usable])
            yield pa.table([texts if usable.all() else texts.filter(usable)], schema=TEXT_SCHEMA)

    def _repeated_headers(self, chunk: Chunk, texts: pa.Array) -> np.ndarray:
        """Files that were joined end to end keep their headers."""
        if self._table.delimiter is None or not self._table.has_header:
            return np.zeros(len(texts), bool)
        named = pc.equal(texts, " ".join(self._texts)).to_numpy(zero_copy_only=False)
        return self._rows_where(chunk, named, {name: name for name in self._labels})

    @staticmethod
    def _rows_where(chunk: Chunk, among: np.ndarray, values: dict[str, str]) -> np.ndarray:
        found = among.copy()
        for name, value in values.items() if among.any() else ():
            cells = to_strings(chunk.column(name).filter(among)).to_pylist()
            found[among] &= np.array([cell.strip() in (value, "[]") for cell in cells])
        return found

    def _warn_of_swallowed_rows(self, rows: pa.Table, labels: Labels, lines: np.ndarray) -> None:
        """Two stray quotes make one valid cell of all the rows between them. The labels inside give it away."""
        if self._table.delimiter is None or labels.problem_type != "single":
            return
        names = "|".join(re.escape(name) for name in labels.values[:100].to_pylist() if name and len(name) < 100)
        delimiter = re.escape(self._table.delimiter)
        found = pc.match_substring_regex(rows["text"], f"{delimiter}({names})\n|\n({names}){delimiter}").to_numpy()
        if names and found.any():
            logger.warning(
                "%s: the text at line %d seems to hold other rows. Look there for a stray quote.",
                self._table.name,
                lines[found.argmax()],
            )

    def _skip(self, reason: str, lines: np.ndarray) -> None:
        if len(lines):
            self._skipped.setdefault(reason, RowTally()).add(lines)

    def _describe_skipped(self) -> str:
        word = self._table.row_word
        return "; ".join(f"{tally.count:,} {reason} ({tally.where(word)})" for reason, tally in self._skipped.items())

    def _report(self, rows: int, labels: Labels) -> None:
        table = self._table
        split = f", split at {labels.separator!r}" if labels.separator else ""
        hint = " (--problem-type single makes classes)" if labels.problem_type == "regression" else ""
        logger.info(
            "%s; labels from %s%s; %s%s; %s.",
            describe_reading(table, self._texts),
            listed_quoted(self._labels),
            split,
            _PROBLEM_WORDS[labels.problem_type],
            "" if self._options.problem_type else hint,
            counted(rows, "row"),
        )
        if self._rejoined.count:
            logger.warning(
                "%s: joined the surplus cells of %s to the text (%s).",
                table.name,
                counted(self._rejoined.count, "row"),
                self._rejoined.where(table.row_word),
            )
        if self._skipped:
            total = sum(tally.count for tally in self._skipped.values())
            logger.warning("%s: skipped %s: %s.", table.name, counted(total, "row"), self._describe_skipped())


def _ends_in_total(rows: pa.Table, codes: np.ndarray) -> bool:
    """Whether the last row is a spreadsheet's sum of the label column."""
    return name_key(rows["text"][-1].as_py()).rstrip(":") in _TOTAL_WORDS and codes[-1] not in codes[:-1]


def _has_same_columns(like: Reading, columns: list[str]) -> bool:
    """With or without the labels, which a competition's test file lacks."""
    unlabelled = [name for name in like.columns if name not in like.label_columns]
    return columns == like.columns or (like.has_header and columns == unlabelled)
