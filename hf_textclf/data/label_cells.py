"""Interprets the cells of a label column as classes, sets of labels or numbers."""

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

from hf_textclf.data.column_names import AMOUNT_NAMES, BOOLEANS, is_named
from hf_textclf.data.labels import label_name
from hf_textclf.data.messages import listed, quoted
from hf_textclf.data.options import MAX_LABELS, ProblemType, ReadOptions, spelled_character
from hf_textclf.data.table import Chunk, Table, is_list, is_string, to_strings
from hf_textclf.errors import UserError
from hf_textclf.text.values import cell_text, name_key

logger = logging.getLogger(__name__)

Cell = str | tuple[str, ...] | None

_SEPARATORS = "|;；,，、"
_NUMBER = re.compile(r"\s*[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?\s*")
_LIST_ITEM = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|-?\d++\.?\d*+"""


@dataclass(frozen=True)
class Labels:
    """The problem type, and the label value of each distinct cell."""

    problem_type: ProblemType
    values: pa.Array  # one for each distinct cell; null where its rows have no label
    declared_names: tuple[str, ...] | None = None
    separator: str | None = None


class LabelCells:
    """Gives each distinct label cell a code while reading, then interprets all of them together."""

    def __init__(self, table: Table, columns: list[str], options: ReadOptions) -> None:
        self._table, self._columns, self._options = table, columns, options
        self._codes: dict[Cell, int] = {}
        self._first_lines: list[int] = []
        self._class_names = None if options.problem_type == "regression" else table.class_names.get(columns[0])
        self._may_be_numbers = not table.is_typed  # a string in Python, JSON or Parquet is a class, even "2.10"

    def add(self, chunk: Chunk, wanted: np.ndarray) -> np.ndarray:
        """Record a chunk's label cells, and return the code of each wanted row."""
        lines = chunk.lines[wanted]
        columns = [chunk.column(name).filter(wanted) for name in self._columns]
        kinds = [part.type for part in columns[0].type] if pa.types.is_union(columns[0].type) else [columns[0].type]
        self._may_be_numbers |= any(pa.types.is_floating(kind) or pa.types.is_decimal(kind) for kind in kinds)
        columns = [to_strings(column) if pa.types.is_union(column.type) else column for column in columns]
        cells, indices = (
            self._from_indicator_columns(columns, lines) if len(columns) > 1 else self._distinct(columns[0])
        )
        first_lines = np.zeros(len(cells), np.int64)
        first_lines[indices[::-1]] = lines[::-1]
        for cell, line in zip(cells, first_lines.tolist(), strict=True):
            if self._codes.setdefault(cell, len(self._codes)) == len(self._first_lines):
                self._first_lines.append(line)
        # Stops early in a large file. Numbers and combinations of labels may well be this varied; words may not.
        has_too_many = len(self._codes) >= 5 * MAX_LABELS and self._options.problem_type in (None, "single")
        if has_too_many and cells and all(re.fullmatch(r"[\w-]+", str(cell)) for cell in cells):
            raise id_error(f"{quoted(self._columns[0])} of {self._table.name}", f"over {5 * MAX_LABELS:,} values")
        return np.array([self._codes[cell] for cell in cells], np.int32)[indices]

    def _distinct(self, column: pa.Array) -> tuple[list[Cell], np.ndarray]:
        items = column.flatten() if is_list(column.type) else column
        # Lists of fractions are probabilities or vectors, and no names.
        are_vectors = is_list(column.type) and pa.types.is_floating(items.type) and not items.equals(pc.floor(items))
        if are_vectors or pa.types.is_nested(items.type):
            raise UserError(
                f"Column {quoted(self._columns[0])} of {self._table.name} holds {column.type}, not labels of whole "
                "texts. Choose another with --label-column."
            )
        if is_list(column.type):
            seen: dict[Any, int] = {}
            indices = [seen.setdefault(None if row is None else tuple(row), len(seen)) for row in column.to_pylist()]
            return [row and tuple(filter(None, map(self._name, row))) for row in seen], np.array(indices, np.int64)
        encoded = (to_strings(column) if pa.types.is_null(column.type) else column).dictionary_encode("encode")
        return [self._name(value) or None for value in encoded.dictionary.to_pylist()], encoded.indices.to_numpy()

    def _name(self, value: Any) -> str:
        if self._class_names and isinstance(value, int):  # ClassLabel marks a hidden label with -1
            return self._class_names[value] if 0 <= value < len(self._class_names) else ""
        name = cell_text(value)
        return name if name.strip() and self._table.format == "lists" else name.strip()

    def _from_indicator_columns(self, columns: list[pa.Array], lines: np.ndarray) -> tuple[list[Cell], np.ndarray]:
        """Read one 0/1 column for each label into the distinct label sets and each row's index among them."""
        matrix = np.zeros((len(lines), len(columns)), bool)
        for position, (name, column) in enumerate(zip(self._columns, columns, strict=True)):
            values, indices = self._distinct(column if is_string(column.type) else to_strings(column))
            booleans = [BOOLEANS.get(label_name(value).lower() or "0") for value in values]
            if None in booleans:
                wrong = booleans.index(None)
                raise UserError(
                    f"Column {quoted(name)} of {self._table.name} has {quoted(values[wrong])} at "
                    f"{self._table.row_word} {lines[np.argmax(indices == wrong)]}, but several label "
                    "columns must each hold 0 or 1. Correct it, or give --label-column one column."
                )
            matrix[:, position] = np.array(booleans, bool)[indices]
        packed = np.packbits(matrix, axis=1)
        _, first, indices = np.unique(packed.view(f"V{packed.shape[1]}").ravel(), True, True)
        names = np.array(self._columns, object)
        return [tuple(names[row]) for row in matrix[first]], indices

    def interpret(self, counts: np.ndarray) -> Labels:
        """Decide the problem type and the value of each cell. `counts` has the number of rows of each code."""
        asked, separator = self._options.problem_type, None
        declared = tuple(dict.fromkeys(self._class_names or ())) or None
        cells = [_parse_list(cell) if isinstance(cell, str) and not declared else cell or "" for cell in self._codes]
        if _are_bare_lists(cells, is_asked=asked == "multi"):
            cells = [_split(cell[1:-1], ",") if isinstance(cell, str) else cell for cell in cells]
        has_lists = any(isinstance(cell, tuple) for cell in (*cells, *self._codes))
        may_be_regression = (
            not (asked or has_lists or declared or self._options.label_separator) and self._may_be_numbers
        )
        if asked == "regression" or (may_be_regression and self._are_continuous(list(map(str, cells)), counts)):
            return Labels("regression", pa.array(self._numbers(cells), pa.float64()))
        if asked != "single" and not has_lists and not declared:
            separator = self._separator(list(map(str, cells)))
        rows = [cell if isinstance(cell, tuple) else _split(cell, separator) for cell in cells]
        if self._may_be_numbers and not declared:
            rows = [tuple(map(label_name, row)) for row in rows]
        if has_lists and not declared and len(self._columns) == 1 and (width := _indicator_width(rows)):
            declared = tuple(map(str, range(width)))
            rows = [tuple(str(index) for index, value in enumerate(row) if BOOLEANS[value.lower()]) for row in rows]
        rows = rows if declared else self._merge_spellings(rows, counts)
        if asked == "multi" or (not asked and (has_lists or separator) and self._is_multi(rows, counts, declared)):
            # Beside real lists, [] says that no label applies, and null that nobody has looked.
            unseen = None if any(isinstance(cell, tuple) for cell in self._codes) else ...
            lists = [None if cell is unseen else row for cell, row in zip(self._codes, rows, strict=True)]
            return Labels("multi", pa.array(lists, pa.list_(pa.string())), declared, separator)
        if several := [code for code, row in enumerate(rows) if len(row) > 1]:
            raise self._error(several[0], ", which is several labels. Keep one, or use --problem-type multi.")
        return Labels("single", pa.array([row[0] if row else None for row in rows], pa.string()), declared)

    def _error(self, code: int, rest: str) -> UserError:
        place = f"{self._table.row_word.capitalize()} {self._first_lines[code]} of {self._table.name}"
        return UserError(f"{place} has the label {quoted(cell_text(list(self._codes)[code]))}{rest}")

    def _is_multi(self, rows: list[tuple[str, ...]], counts: np.ndarray, declared: object) -> bool:
        sizes = np.array(list(map(len, rows)))
        if len(self._columns) > 1:
            return bool((sizes != 1).any())
        if declared or self._options.label_separator or self._table.format == "lists":
            return True
        several, labelled = counts[sizes > 1].sum(), counts[sizes > 0].sum()
        if not several:  # labelling tools write even a single label as a list
            return len({name for row in rows for name in row}) == 1 and not sizes.all()
        blank = sum(count for cell, count in zip(self._codes, counts, strict=True) if not cell)
        if labelled > 5 and several <= (max(1, labelled / 20) if blank else labelled / 200):
            raise self._error(
                int(np.argmax(sizes > 1)),
                f", but only {several:,} of {labelled:,} rows have several. Correct those, or use --problem-type "
                "multi, by which an empty cell says that no label applies.",
            )
        return True

    def _are_continuous(self, cells: list[str], counts: np.ndarray) -> bool:
        """Whether the cells are mostly numbers, not all whole. A stray "n/a" among them is then an error."""
        codes = [code for code, cell in enumerate(cells) if _NUMBER.fullmatch(cell)]
        fractions = [code for code in codes if not float(cells[code]).is_integer()]
        if not fractions or counts[codes].sum() < 0.8 * counts[list(map(bool, cells))].sum():
            return False
        is_sure = self._table.is_typed or is_named(self._columns[0], AMOUNT_NAMES)
        if not is_sure and _could_be_codes([cells[code] for code in codes], int(counts[codes].sum())):
            raise self._error(
                fractions[0],
                ". Use --problem-type single if that is a code, or --problem-type regression if an amount.",
            )
        return True

    def _numbers(self, cells: list[Any]) -> list[float | None]:
        texts = [cell if isinstance(cell, str) else ", ".join(cell) for cell in cells]
        # 3,5 shows a decimal comma, while 1,234 alone may be a thousand.
        if any(re.fullmatch(r"[-+]?(0,\d+|\d+,(\d\d?|\d{4,}))", text) for text in texts):
            texts = [text.replace(",", ".") for text in texts]
        for code, text in enumerate(texts):
            if text and not (_NUMBER.fullmatch(text) and math.isfinite(float(text))):
                remedy = "Correct it, or use --problem-type single if the labels are classes."
                raise self._error(code, f", where regression needs a plain number. {remedy}")
        return [float(text) if text else None for text in texts]

    def _separator(self, cells: list[str]) -> str | None:
        """Find the character between the labels of one cell, if cells hold several."""
        if self._options.label_separator:
            return spelled_character(self._options.label_separator)
        marks = filter(None, [self._options.as_trained.get("label_separator"), *_SEPARATORS])
        separator = next((mark for mark in marks if any(mark in cell for cell in cells)), None)
        if separator is None or self._options.problem_type == "multi":
            return separator
        # Labels recur in other combinations. The words of a class such as "Food, Drink" do not.
        combinations = {frozenset(map(name_key, _split(cell, separator))) for cell in cells}
        uses = Counter(name for names in combinations for name in names)
        recurring = [[uses[name] > 1 for name in names] for names in combinations if len(names) > 1]
        could_be_numbers = separator == "," and all(re.fullmatch(r"([-+]?\d+(,\d+)?)?", cell) for cell in cells)
        if not could_be_numbers and separator != "|" and not any(map(any, recurring)):
            return None
        if not could_be_numbers and 2 * sum(map(all, recurring)) >= len(recurring):
            return separator
        other = "regression if it is a number" if could_be_numbers else "single if it is one class"
        code = next(code for code, cell in enumerate(cells) if str(separator) in cell)
        raise self._error(code, f". Use --problem-type multi if that is several labels, or --problem-type {other}.")

    def _merge_spellings(self, rows: list[tuple[str, ...]], counts: np.ndarray) -> list[tuple[str, ...]]:
        """Merge names that differ only in letter case, width or spacing into their commonest spelling."""
        uses: Counter[str] = Counter()
        for row, count in zip(rows, counts.tolist(), strict=True):
            uses.update(dict.fromkeys(row, count))
        commonest: dict[str, str] = {}
        spelling = {name: commonest.setdefault(name_key(name), name) for name, _ in uses.most_common()}
        if merged := [f"{quoted(name)} into {quoted(kept)}" for name, kept in spelling.items() if name != kept]:
            logger.warning(
                "%s: merged labels that differ only in case or spacing: %s.", self._table.name, listed(merged)
            )
        return [tuple(dict.fromkeys(spelling[name] for name in row)) for row in rows]


def id_error(column: str, evidence: str) -> UserError:
    """The error for a label column whose values are nearly all distinct."""
    return UserError(
        f"Column {column} looks like an id: it has {evidence}. "
        "Choose the labels with --label-column, or use --problem-type regression if they are amounts."
    )


def _could_be_codes(cells: list[str], rows: int) -> bool:
    """Whether numbers may be class codes: they recur and fit no rating scale, or are written as 2.10 or 01.5."""
    values = np.unique([float(cell) for cell in cells])
    if not all(re.fullmatch(r"\d+(\.\d{1,3})?", cell) for cell in cells):
        return False
    if len(values) < len(set(map(label_name, cells))) or any(re.match(r"0\d", cell) for cell in cells):
        return True
    is_fine_scale = values.max() <= 1 or (len(values) >= 10 and (values % 1 == 0).any())
    is_scale = values.max() <= 10 and (is_fine_scale or not (values % 0.25).any())
    return len(values) <= min(rows / 2, 500) and not is_scale


def _split(cell: str, separator: str | None) -> tuple[str, ...]:
    return tuple(filter(None, map(str.strip, cell.split(separator)) if separator else [cell]))


def _parse_list(cell: str) -> str | tuple[str, ...]:
    """Parse a list as JSON, pandas or NumPy writes it into a cell: ["a", "b"], ['a' 'b'] or [0 1]."""
    if cell[:1] + cell[-1:] not in ("[]", "{}", "()") or re.fullmatch(r"\(\d*\)", cell):
        return cell
    if not re.fullmatch(rf"(?:\s*+(?:{_LIST_ITEM})\s*+,?)*+\s*", cell[1:-1]):
        return cell
    try:
        items = [
            ast.literal_eval(item) if item[0] in "'\"" else item.rstrip(".") for item in re.findall(_LIST_ITEM, cell)
        ]
    except (SyntaxError, ValueError):
        return cell
    return tuple(filter(None, map(str.strip, map(cell_text, items))))


def _are_bare_lists(cells: list[Any], is_asked: bool) -> bool:
    """Whether the cells are lists without quotes, as Spark prints [a, b]. By itself, [urgent] is a class."""
    texts = [cell for cell in cells if cell and isinstance(cell, str)]
    return all(re.fullmatch(r"\[[^][]*\]", text) for text in texts) and any(is_asked or "," in text for text in texts)


def _indicator_width(rows: list[tuple[str, ...]]) -> int:
    """The length of the lists if they are rows of a 0/1 matrix, as transformers' multi-label targets are; else 0."""
    widths = {len(row) for row in rows if row}
    is_matrix = len(widths) == 1 and all(name in ("0", "1", "True", "False") for row in rows for name in row)
    return max(widths) if is_matrix and max(widths) > 1 else 0
