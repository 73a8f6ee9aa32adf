"""What the cells of a label column mean: classes, sets of labels or numbers."""

import ast
import logging
import math
import re
from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hf_textclf.data.column_names import name_key
from hf_textclf.data.columns import TICKS
from hf_textclf.data.labels import label_name
from hf_textclf.data.limits import MAX_LABELS
from hf_textclf.data.messages import listed, quoted
from hf_textclf.data.options import ProblemType, ReadOptions, spelled_character
from hf_textclf.data.table import Chunk, Table, is_list, to_strings
from hf_textclf.errors import UserError

logger = logging.getLogger(__name__)

Cell = str | tuple[str, ...]  # "" if it is empty

_SEPARATORS = "|;；,，、"
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_DECIMAL_COMMA = re.compile(r"[-+]?\d+(,\d+)?")


@dataclass(frozen=True)
class Labels:
    problem_type: ProblemType
    values: pa.Array  # one for each distinct cell; null where its rows have no label
    declared_names: tuple[str, ...] | None = None
    separator: str | None = None


class LabelCells:
    """Numbers the distinct label cells as they are read, so that each is interpreted once and in view of all."""

    def __init__(self, table: Table, columns: list[str], options: ReadOptions) -> None:
        self._table = table
        self._columns = columns
        self._options = options
        self._codes: dict[Cell, int] = {}
        self._first_lines: list[int] = []
        self._class_names = None if options.problem_type == "regression" else table.class_names.get(columns[0])

    def add(self, chunk: Chunk, wanted: np.ndarray) -> np.ndarray:
        """The code of each wanted row's cell."""
        lines = chunk.lines[wanted]
        columns = [chunk.column(name).filter(wanted) for name in self._columns]
        cells, indices = self._ticked(columns, lines) if len(columns) > 1 else self._distinct(columns[0])
        codes = []
        for cell, line in zip(cells, lines[np.unique(indices, return_index=True)[1]].tolist(), strict=True):
            if cell not in self._codes:
                self._codes[cell] = len(self._codes)
                self._first_lines.append(line)
            codes.append(self._codes[cell])
        self._refuse_endless_ids(cells)
        return np.array(codes, np.int32)[indices]

    def _refuse_endless_ids(self, latest: list[Cell]) -> None:
        """Stops early in a large file. Amounts and combinations of labels may well be this varied; words may not."""
        if len(self._codes) < 5 * MAX_LABELS or self._options.problem_type in ("regression", "multi") or not latest:
            return
        if all(isinstance(cell, str) and re.fullmatch(r"[\w-]+", cell) for cell in latest):
            raise UserError(
                f"Column {quoted(self._columns[0])} of {self._table.name} looks like an id: it has far more values "
                f"than the limit of {MAX_LABELS:,} labels. "
                "Choose the labels with --label-column, or use --problem-type regression if they are amounts."
            )

    def _distinct(self, column: pa.Array) -> tuple[list[Cell], np.ndarray]:
        items = column.flatten() if is_list(column.type) else column
        # Lists of fractions are probabilities or vectors, and no names.
        are_vectors = is_list(column.type) and pa.types.is_floating(items.type) and not items.equals(pc.floor(items))
        if are_vectors or pa.types.is_nested(items.type):
            raise UserError(
                f"Column {quoted(self._columns[0])} of {self._table.name} holds {column.type}, not labels. "
                "Choose another with --label-column."
            )
        if is_list(column.type):
            seen: dict[Any, int] = {}
            indices = [seen.setdefault(tuple(row or ()), len(seen)) for row in column.to_pylist()]
            return [tuple(filter(None, map(self._name, row))) for row in seen], np.array(indices, np.int64)
        encoded = (to_strings(column) if pa.types.is_null(column.type) else column).dictionary_encode("encode")
        return [self._name(value) for value in encoded.dictionary.to_pylist()], encoded.indices.to_numpy()

    def _name(self, value: Any) -> str:
        if self._class_names and isinstance(value, int):
            # ClassLabel marks a hidden label with -1.
            return label_name(self._class_names[value]) if 0 <= value < len(self._class_names) else ""
        return label_name(value)

    def _ticked(self, columns: list[pa.Array], lines: np.ndarray) -> tuple[list[Cell], np.ndarray]:
        """One 0/1 column for each label."""
        matrix = np.zeros((len(lines), len(columns)), bool)
        for position, (name, column) in enumerate(zip(self._columns, columns, strict=True)):
            encoded = (to_strings(column) if pa.types.is_nested(column.type) else column).dictionary_encode("encode")
            values = [label_name(value) for value in encoded.dictionary.to_pylist()]
            indices = encoded.indices.to_numpy()
            for index, value in enumerate(values):
                if value and value.lower() not in TICKS:
                    raise UserError(
                        f"Column {quoted(name)} of {self._table.name} has {quoted(value)} at {self._table.row_word} "
                        f"{lines[np.argmax(indices == index)]}, but several label columns must each hold 0 or 1. "
                        "Correct it, or give --label-column one column."
                    )
            matrix[:, position] = np.array([TICKS.get(value.lower(), False) for value in values], bool)[indices]
        packed = np.packbits(matrix, axis=1)
        _, first, indices = np.unique(packed.view(f"V{packed.shape[1]}").ravel(), True, True)
        names = np.array([label_name(name) for name in self._columns], object)
        return [tuple(names[row]) for row in matrix[first]], indices

    def interpret(self, counts: np.ndarray, *, lists_mean_multi: bool) -> Labels:
        """counts has the rows of each code. Unless lists_mean_multi, lists of one label each are single-label."""
        cells = [_parse_list(cell) if isinstance(cell, str) else cell for cell in self._codes]
        asked = self._options.problem_type
        declared = tuple(dict.fromkeys(map(label_name, self._class_names))) if self._class_names else None
        has_lists = any(isinstance(cell, tuple) for cell in cells)
        separator = None
        is_open = not (asked or has_lists or declared or self._options.label_separator)
        if asked == "regression" or (is_open and self._are_measurements(cells, counts)):
            return Labels("regression", pa.array(self._numbers(cells), pa.float64()))
        if asked != "single" and not has_lists and not declared:
            separator = self._separator([cell for cell in cells if isinstance(cell, str)])
        rows = [cell if isinstance(cell, tuple) else _split(cell, separator) for cell in cells]
        if has_lists and not declared and (width := _indicator_width(rows)):
            declared = tuple(map(str, range(width)))
            rows = [tuple(str(index) for index, tick in enumerate(row) if TICKS[tick.lower()]) for row in rows]
        if not declared:
            rows = self._merge_spellings(rows, counts)
        is_multi = any(len(row) > 1 for row in rows) or (has_lists and lists_mean_multi) or separator is not None
        is_multi = is_multi or (len(self._columns) > 1 and not all(rows))
        if asked == "multi" or (asked is None and is_multi):
            return Labels("multi", pa.array(rows, pa.list_(pa.string())), declared, separator)
        if several := [code for code, row in enumerate(rows) if len(row) > 1]:
            raise UserError(f"{self._place(several[0])} has several labels. Keep one, or use --problem-type multi.")
        return Labels("single", pa.array([row[0] if row else None for row in rows], pa.string()), declared)

    def _place(self, code: int) -> str:
        return f"{self._table.row_word.capitalize()} {self._first_lines[code]} of {self._table.name}"

    def _are_measurements(self, cells: list[Cell], counts: np.ndarray) -> bool:
        """Mostly numbers, not all whole. The odd "n/a" among them is then an error, not a reason to make classes."""
        numbers = [code for code, cell in enumerate(cells) if isinstance(cell, str) and _NUMBER.fullmatch(cell)]
        labelled = sum(int(count) for cell, count in zip(cells, counts, strict=True) if cell)
        has_fraction = any("." in cells[code] or "e-" in str(cells[code]).lower() for code in numbers)
        return has_fraction and counts[numbers].sum() >= 0.8 * labelled

    def _numbers(self, cells: list[Cell]) -> list[float | None]:
        texts = [cell if isinstance(cell, str) else ", ".join(cell) for cell in cells]
        # 3,5 shows a decimal comma, while 1,234 alone may be a thousand.
        if any(re.fullmatch(r"[-+]?(0,\d+|\d+,(\d\d?|\d{4,}))", text) for text in texts):
            texts = [text.replace(",", ".") for text in texts]
        for code, text in enumerate(texts):
            if text and not (_NUMBER.fullmatch(text) and math.isfinite(float(text))):
                raise UserError(
                    f"{self._place(code)} has the label {quoted(text)}, where regression needs a plain number. "
                    "Correct it, or use --problem-type single if the labels are classes."
                )
        return [float(text) if text else None for text in texts]

    def _separator(self, cells: list[str]) -> str | None:
        if self._options.label_separator:
            return spelled_character(self._options.label_separator)
        marks = [*filter(None, [self._options.as_trained.get("label_separator")]), *_SEPARATORS]
        separator = next((mark for mark in marks if any(mark in cell for cell in cells)), None)
        if separator is None or self._options.problem_type == "multi":
            return separator
        # Labels recur in other combinations. The words of a class such as "Food, Drink" do not.
        combinations = {frozenset(map(name_key, _split(cell, separator))) for cell in cells}
        uses = Counter(name for names in combinations for name in names)
        recurring = [[uses[name] > 1 for name in names] for names in combinations if len(names) > 1]
        could_be_numbers = separator == "," and all(_DECIMAL_COMMA.fullmatch(cell) for cell in cells if cell)
        code = next(code for code, cell in enumerate(cells) if separator in cell)
        if not could_be_numbers and separator != "|" and not any(map(any, recurring)):
            logger.info(
                "%s: took %s for one class. --problem-type multi splits it.", self._table.name, quoted(cells[code])
            )
            return None
        if not could_be_numbers and 2 * sum(map(all, recurring)) >= len(recurring):
            return separator
        other = "regression if it is a number" if could_be_numbers else "single if it is one class"
        raise UserError(
            f"{self._place(code)} has the label {quoted(cells[code])}. "
            f"Use --problem-type multi if that is several labels, or --problem-type {other}."
        )

    def _merge_spellings(self, rows: list[tuple[str, ...]], counts: np.ndarray) -> list[tuple[str, ...]]:
        """Names that differ only in letter case, width or spacing take their commonest spelling."""
        uses: Counter[str] = Counter()
        for row, count in zip(rows, counts.tolist(), strict=True):
            for name in row:
                uses[name] += count
        commonest: dict[str, str] = {}
        spelling = {name: commonest.setdefault(name_key(name), name) for name, _ in uses.most_common()}
        if merged := [f"{quoted(name)} into {quoted(kept)}" for name, kept in spelling.items() if name != kept]:
            logger.warning(
                "%s: merged labels that differ only in case or spacing: %s.", self._table.name, listed(merged)
            )
        if dotted := [quoted(name) for key, name in commonest.items() if key[-1:] in ".。" and key[:-1] in commonest]:
            logger.warning(
                "%s: %s also occurs without the full stop, as another label.", self._table.name, listed(dotted)
            )
        return [tuple(dict.fromkeys(spelling[name] for name in row)) for row in rows]


def _split(cell: str, separator: str | None) -> tuple[str, ...]:
    return tuple(filter(None, map(label_name, cell.split(separator)) if separator else [cell]))


def _parse_list(cell: str) -> Cell:
    """A list as JSON, pandas or NumPy writes it into a CSV cell: ["a", "b"], ['a' 'b'] or [0 1]."""
    if cell[:1] + cell[-1:] not in ("[]", "{}", "()"):
        return cell
    item = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|-?\d++\.?\d*+"""
    if not re.fullmatch(rf"(?:\s*+(?:{item})\s*+,?)*+\s*", cell[1:-1]) or re.fullmatch(r"\(\d*\)", cell):
        return cell
    try:
        items = [
            ast.literal_eval(found) if found[0] in "'\"" else found.rstrip(".") for found in re.findall(item, cell)
        ]
    except (SyntaxError, ValueError):
        return cell
    return tuple(filter(None, map(label_name, items)))


def _indicator_width(rows: list[tuple[str, ...]]) -> int:
    """The length of the lists if they are rows of a 0/1 matrix, as transformers' multi-label targets are; else 0."""
    widths = {len(row) for row in rows if row}
    is_matrix = len(widths) == 1 and all(name in ("0", "1", "True", "False") for row in rows for name in row)
    return max(widths) if is_matrix and max(widths) > 1 else 0
