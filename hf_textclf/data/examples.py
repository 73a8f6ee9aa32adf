"""Turns a table's rows into texts and labels, and counts the rows that it skips."""

import logging
import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash

from hf_textclf.data.columns import ColumnChooser, NoLabelsError
from hf_textclf.data.label_cells import LabelCells, Labels
from hf_textclf.data.labels import label_name
from hf_textclf.data.messages import counted, listed, listed_quoted, quoted
from hf_textclf.data.options import ReadOptions
from hf_textclf.data.rows import describe_reading, rejoin_overlong, texts_in
from hf_textclf.data.storage import store, take_rows
from hf_textclf.data.table import Chunk, Table, is_blank, to_strings
from hf_textclf.errors import UserError
from hf_textclf.text.values import MISSING, name_key

logger = logging.getLogger(__name__)

_TOTAL = re.compile(r"\s*((grand )?total|sum|合计|总计):?\s*", re.IGNORECASE)
_PROBLEM_WORDS = {"single": "single-label", "multi": "multi-label", "regression": "regression"}


@dataclass(frozen=True)
class Reading:
    """How a source was read: its format, its columns and their roles, and the rows that were skipped."""

    format: str
    encoding: str | None
    delimiter: str | None
    has_header: bool
    columns: list[str]
    text_columns: list[str]
    text_pair_columns: list[str]
    label_columns: list[str]
    label_separator: str | None
    skipped: dict[str, dict[str, Any]]  # by reason: count and first_lines

    def choices(self) -> dict[str, Any]:
        """The column names and label separator to save with a model. A table without a header gives no names."""
        roles = {"text": self.text_columns, "text_pair": self.text_pair_columns, "label": self.label_columns}
        named = {role: names if self.has_header else [] for role, names in roles.items() if names}
        return named | {"label_separator": self.label_separator}


class ExampleReader:
    """Reads the texts and labels of one table."""

    def __init__(self, table: Table, options: ReadOptions, like: Reading | None, to_split: bool) -> None:
        """Choose the columns.

        `like` is the reading of the training data, whose columns are reused for a table with the same names.
        Data that is `to_split` must have any group and time columns. Data to evaluate on may have the groups.
        """
        self._table = table
        chooser = ColumnChooser(table, options)
        self._columns = chooser.names
        self._weight = chooser.weight(required=like is None)
        self._group = chooser.for_splitting("group", to_split) if to_split or like is None else []
        self._time = chooser.for_splitting("time", True) if to_split else []
        # With or without the labels, which a competition's test file lacks.
        unlabelled = like and like.has_header and [name for name in like.columns if name not in like.label_columns]
        if like and like.has_header == table.has_header and self._columns in (like.columns, unlabelled):
            self._texts, self._pair, self._labels = like.text_columns, like.text_pair_columns, like.label_columns
            if self._columns == unlabelled:
                raise NoLabelsError(f"{table.name} has no column {listed_quoted(self._labels)}. Add the labels to it.")
        else:
            self._texts, self._pair = chooser.inputs()
            self._labels = chooser.labels(self._texts + self._pair + self._weight)
        if both := [name for name in self._group + self._time if name in self._labels]:
            flag = "--group-column" if both[0] in self._group else "--time-column"
            raise UserError(f"Column {quoted(both[0])} holds the labels, so it cannot split the rows. Change {flag}.")
        self._rows_read = 0
        self._cells = LabelCells(table, self._labels, options)
        self._skipped: dict[str, dict[str, Any]] = {}

    def read(self) -> tuple[pa.Table, Labels, Reading]:
        """Return the usable rows, their interpreted labels, and how they were read."""
        table = self._table
        rows = store(map(self._usable_rows, table.chunks))
        if not len(rows):
            raise UserError(f"{table.name} has no usable row: {self._describe_skipped()}. Check --text-column.")
        codes, lines = rows["label"].to_numpy(), rows["line"].to_numpy()
        labels = self._cells.interpret(np.bincount(codes))
        if not any(value not in (None, []) for value in labels.values[:1000].to_pylist()):
            raise NoLabelsError(
                f"{table.name} has no labels in {listed_quoted(self._labels)}. Fill them in, or change --label-column."
            )
        rows = rows.set_column(1, "label", labels.values.take(codes))
        wanted = rows["label"].is_valid().to_numpy().copy()
        self._skip("without a label", lines[~wanted])
        if not table.is_typed and _TOTAL.fullmatch(rows["text"][-1].as_py()) and codes[-1] not in codes[:-1]:
            self._skip("holding a total", lines[-1:][wanted[-1:]])
            wanted[-1] = False
        self._warn_of_stray_quotes(rows, labels)
        rows = rows if wanted.all() else take_rows(rows, np.flatnonzero(wanted))
        if self._weight and not pc.sum(rows["weight"]).as_py():
            raise UserError(f"Every row of {table.name} has the weight 0. Give some rows a weight above 0.")
        if self._time:
            rows = rows.drop_columns("time").append_column("time", [self._times(rows)])
        split = f", split at {labels.separator!r}" if labels.separator else ""
        found = f"labels from {listed_quoted(self._labels)}{split}; {_PROBLEM_WORDS[labels.problem_type]}"
        logger.info("%s; %s; %s.", describe_reading(table, self._texts, self._pair), found, counted(len(rows), "row"))
        if total := sum(tally["count"] for tally in self._skipped.values()):
            logger.warning("%s: skipped %s: %s.", table.name, counted(total, "row"), self._describe_skipped())
        form = (table.format, table.encoding, table.delimiter, table.has_header, self._columns)
        return rows, labels, Reading(*form, self._texts, self._pair, self._labels, labels.separator, self._skipped)

    def _usable_rows(self, chunk: Chunk) -> pa.Table:
        """Drop a chunk's unusable rows. In the result, `label` holds the code of each row's label cell."""
        table = self._table
        # Surplus cells after a text in the last column cannot have moved the label. Elsewhere they may have.
        if self._columns[-1] in self._texts and not self._pair:
            chunk = rejoin_overlong(chunk, table, self._columns[-1])
        overlong = np.isin(np.arange(len(chunk.cells)), list(chunk.overlong))
        texts = texts_in(chunk, table, self._texts)
        others = {"text_pair": texts_in(chunk, table, self._pair)} if self._pair else {}
        blank = is_blank(texts) & ~overlong
        empty = self._has_label_cells(chunk, blank, [""] * len(self._labels))
        # Files that were joined end to end keep their headers.
        named = pc.equal(texts, " ".join(self._texts)).to_numpy(zero_copy_only=False) & ~overlong
        headers = self._has_label_cells(chunk, named & (not table.is_typed), self._labels)
        self._skip("with more cells than the table has columns", chunk.lines[overlong])
        self._skip("without a text", chunk.lines[blank & ~empty])
        self._skip("empty", chunk.lines[empty])
        self._skip("repeating the header", chunk.lines[headers])
        usable = ~(overlong | blank | headers)
        rows = pa.table({"text": texts, **others, "line": chunk.lines, "row": np.arange(len(texts)) + self._rows_read})
        self._rows_read += len(texts)
        rows = (rows if usable.all() else rows.filter(usable)).add_column(1, "label", [self._cells.add(chunk, usable)])
        if self._weight:
            rows = rows.append_column("weight", [self._weights(chunk, usable)])
        if self._group:
            rows = rows.append_column("group", [self._group_keys(chunk, usable)])
        if self._time:  # parsed later, since only the whole column shows whether days or months come first
            rows = rows.append_column("time", [texts_in(chunk, table, self._time).filter(usable)])
        return rows

    def _group_keys(self, chunk: Chunk, usable: np.ndarray) -> np.ndarray:
        """A hash of each row's cells in the group columns, or 0 if they are empty."""
        columns = (to_strings(chunk.column(name).filter(usable)).to_pylist() for name in self._group)
        rows = ([label_name(name_key(cell)) for cell in cells] for cells in zip(*columns, strict=True))
        keys = (0 if MISSING.issuperset(row) else xxhash.xxh3_64_intdigest("\0".join(row).encode()) for row in rows)
        return np.fromiter(keys, np.uint64)

    def _times(self, rows: pa.Table) -> np.ndarray:
        from hf_textclf.data.times import parse_times  # imports pandas

        column = f"Column {listed_quoted(self._time)} of {self._table.name}"
        return parse_times(rows["time"], column, lambda row: self._place(rows["line"][row].as_py()))

    def _place(self, line: int) -> str:
        return f"{self._table.row_word.capitalize()} {line} of {self._table.name}"

    def _weights(self, chunk: Chunk, usable: np.ndarray) -> np.ndarray:
        cells = pc.utf8_trim_whitespace(to_strings(chunk.column(self._weight[0]).filter(usable)))
        is_number = pc.match_substring_regex(cells, r"^\+?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$")
        weights = pc.if_else(is_number, cells, "nan").cast(pa.float32()).to_numpy()
        for row in np.flatnonzero(~np.isfinite(weights))[:1]:
            place = self._place(chunk.lines[usable][row])
            raise UserError(f"{place} has the weight {quoted(cells[row])}. Give each row a number from 0 up.")
        return weights

    def _has_label_cells(self, chunk: Chunk, among: np.ndarray, values: list[str]) -> np.ndarray:
        """Mark the rows `among` those given whose label cells equal `values`."""
        found = among.copy()
        for name, value in zip(self._labels, values, strict=True) if among.any() else ():
            cells = to_strings(chunk.column(name).filter(among)).to_pylist()
            found[among] &= np.array([cell.strip() in (value, "[]") for cell in cells])
        return found

    def _warn_of_stray_quotes(self, rows: pa.Table, labels: Labels) -> None:
        """Warn of a text with a label on each of its lines: two stray quotes have made one cell of several rows."""
        spans_lines = np.diff(rows["line"].to_numpy(), append=np.inf) > 2
        if not self._table.delimiter or labels.problem_type != "single":
            return
        rows, mark = rows.filter(spans_lines), re.escape(self._table.delimiter)
        names = "|".join(re.escape(name[:100]) for name in labels.values[:100].to_pylist() if name)
        is_label_last = self._columns.index(self._labels[0]) > self._columns.index(self._texts[0])
        pattern = f"^(.*{mark}({names})\n){{2,}}.*$" if is_label_last else f"^.*(\n({names}){mark}.*){{2,}}$"
        for line in rows["line"].filter(pc.match_substring_regex(rows["text"], pattern))[:1]:
            logger.warning(
                "%s: the text at line %s seems to hold other rows. Look for a stray quote.", self._table.name, line
            )

    def _skip(self, reason: str, lines: np.ndarray) -> None:
        if len(lines):
            tally = self._skipped.setdefault(reason, {"count": 0, "first_lines": []})
            tally.update(
                count=tally["count"] + len(lines), first_lines=[*tally["first_lines"], *lines[:5].tolist()][:5]
            )

    def _describe_skipped(self) -> str:
        return "; ".join(
            f"{tally['count']:,} {reason} ({self._table.row_word}{'s' * (tally['count'] > 1)} "
            f"{listed(tally['first_lines'])}{', …' * (tally['count'] > 5)})"
            for reason, tally in self._skipped.items()
        )
