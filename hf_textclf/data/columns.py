"""Which columns hold the texts and the labels."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from hf_textclf.data import column_names as known
from hf_textclf.data.messages import quoted
from hf_textclf.data.options import ReadOptions, column_choices
from hf_textclf.data.table import Table, is_list, to_strings
from hf_textclf.data.values import name_key
from hf_textclf.errors import UserError

_SAMPLE_ROWS = 1000
# Two words, or two characters of a script that is written without spaces.
_PROSE = re.compile(r"[^\W\d]\S*\s+\S*[^\W\d]|[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]{2}")
_FRACTION = re.compile(r"[-+]?\d*[.,]\d*[1-9]\d*([eE][-+]?\d+)?")


class NoLabelsError(UserError):
    """The data is readable, but not labelled."""


@dataclass(frozen=True)
class _Column:
    name: str
    values: list[str]  # the filled cells of a sample of rows
    is_list: bool

    @property
    def variety(self) -> float:
        return len(set(self.values)) / max(1, len(self.values))

    @property
    def length(self) -> float:
        return sum(map(len, self.values)) / max(1, len(self.values))

    @property
    def has_words(self) -> bool:
        return any(re.search(r"[^\W\d]", value) for value in self.values)

    @property
    def is_prose(self) -> bool:
        return not self.is_list and 2 * sum(bool(_PROSE.search(value[:200])) for value in self.values) > len(
            self.values
        )

    @property
    def is_ticks(self) -> bool:
        return all(value.lower() in known.TICKS for value in self.values)

    @property
    def is_id(self) -> bool:
        if self.is_ticks:
            return False
        if known.is_id_name(self.name) and self.variety > 0.5:
            return True
        return (
            self.variety == 1 and len(self.values) > 2 and not (self.is_list or any(map(_FRACTION.match, self.values)))
        )


class ColumnChooser:
    def __init__(self, table: Table, options: ReadOptions) -> None:
        self._table = table
        self._options = options
        first = table.first
        if table.delimiter == " ":  # nearly every row runs over, by the words of its text
            first = first.rejoined(first.cells.column_names[-1], " ")
        rows = np.setdiff1d(np.arange(len(first.cells)), list(first.overlong))
        rows = rows if len(rows) else np.arange(len(first.cells))
        # At random, since a regular stride could fall in step with the order of the classes.
        rows = np.sort(np.random.default_rng(0).permutation(rows)[:_SAMPLE_ROWS])
        sample = (first.cells.take(rows) if len(rows) < len(first.cells) else first.cells).flatten()
        self._columns = [
            _Column(name, _filled_values(column.combine_chunks()), is_list(column.type))
            for name, column in zip(sample.column_names, sample.columns, strict=True)
        ]

    @property
    def names(self) -> list[str]:
        return [column.name for column in self._columns]

    def weight(self, required: bool) -> list[str]:
        given = self._options.weight_column
        return (
            self._asked(given, "--weight-column") if given is not None and (required or self._find(str(given))) else []
        )

    def inputs(self) -> tuple[list[str], list[str]]:
        """The columns of the text, and those of the second text of a pair."""
        options = self._options
        if options.text_pair_column is not None:
            pair = self._asked(options.text_pair_column, "--text-pair-column")
        elif options.as_trained:
            pair = self._as_trained("text_pair", []) or ["text_pair"] * ("text_pair" in options.as_trained)
        else:
            pair = ["text_pair"] * (options.text_column is None and "text" in self.names)
        pair = [name for name in pair if name in self.names]
        texts = self._texts(pair)
        if set(texts) & set(pair):
            raise UserError(f"Column {quoted(pair[0])} cannot be both texts of a pair. Change --text-pair-column.")
        return texts, pair

    def _texts(self, pair: list[str]) -> list[str]:
        if self._options.text_column is not None:
            return self._asked(self._options.text_column, "--text-column")
        labels = [
            *map(self._find, column_choices(self._options.label_column)),
            *pair,
            *self.weight(required=False),
            *self._table.label_columns,
        ]
        if usual := self._as_trained("text", labels):
            return usual
        columns = [column for column in self._columns if column.name not in labels]
        if len(columns) == 1:
            return [columns[0].name]
        best = _named_exactly(columns, known.BEST_TEXT_NAMES)
        columns = [column for column in columns if not known.is_named(column.name, known.LABEL_NAMES)]
        worded = [column for column in columns if column.has_words and not known.is_id_name(column.name)]
        named = [column for column in worded if known.is_named(column.name, known.TEXT_NAMES)]
        prose = [column for column in worded if column.is_prose]
        # An unknown column with far longer texts casts doubt on a known one such as "title".
        named += [column for column in prose if named and column.length > 2 * max(other.length for other in named)]
        candidates = best or named or _without_classes(prose or worded)
        if len(candidates) != 1:
            raise UserError(
                f"Cannot tell which column of {self._table.name} holds the texts: {self._describe()}. "
                "Choose with --text-column; names joined by commas take several, and --text-pair-column takes a pair."
            )
        return [candidates[0].name]

    def labels(self, texts: list[str]) -> list[str]:
        if self._options.label_column is not None:
            labels = self._asked(self._options.label_column, "--label-column")
            if both := [name for name in labels if name in texts]:
                raise UserError(f"Column {quoted(both[0])} cannot be both text and label. Change --label-column.")
            return labels
        if usual := self._as_trained("label", texts):
            return usual
        others = [column for column in self._columns if column.name not in texts]
        if told := [column for column in others if column.name in self._table.label_columns]:
            return self._only(told)
        if best := _named_exactly(others, known.BEST_LABEL_NAMES):
            return self._only(best)
        filled = [column for column in others if column.values]
        if not filled:
            raise NoLabelsError(
                f"{self._table.name} has no column of labels, only {self._describe()}. "
                "Add one, or name the character before it with --delimiter."
            )
        named = [column for column in filled if column.name in self._table.class_names] or [
            column for column in filled if known.is_named(column.name, known.LABEL_NAMES)
        ]
        possible = [column for column in filled if not column.is_id]
        if len(named) != 1 and len(possible) > 1 and self._table.has_header and all(c.is_ticks for c in possible):
            # The column of a rare label may be empty throughout the sample.
            return [column.name for column in others if column in possible or not column.values]
        return self._only(named or possible or [c for c in filled if not known.is_id_name(c.name)] or filled)

    def _as_trained(self, role: str, taken: Sequence[str | None]) -> list[str]:
        names = self._options.as_trained.get(role, [])
        return names if self._table.has_header and set(names) <= set(self.names) - set(taken) else []

    def _only(self, candidates: list[_Column]) -> list[str]:
        if len(candidates) != 1:
            raise UserError(
                f"Cannot tell which column of {self._table.name} holds the labels: {self._describe()}. "
                "Choose with --label-column; names joined by commas take several 0/1 columns."
            )
        return [candidates[0].name]

    def _find(self, choice: str) -> str | None:
        return known.find_name(choice, self.names)

    def _asked(self, given: object, flag: str) -> list[str]:
        if isinstance(given, str) and (whole := self._find(given)):  # a name may have a comma in it
            return [whole]
        names = []
        for choice in column_choices(given) or [""]:
            if (name := self._find(choice)) is None:
                error = NoLabelsError if flag == "--label-column" else UserError
                raise error(
                    f"{self._table.name} has no column {quoted(choice)}. Give {flag} one of {self._describe()}."
                )
            names.append(name)
        return list(dict.fromkeys(names))

    def _describe(self) -> str:
        descriptions = []
        for position, column in enumerate(self._columns):
            name = f" {quoted(column.name)}" if self._table.has_header else ""
            example = f"such as {quoted(column.values[0], 24)}" if column.values else "empty"
            descriptions.append(f"{position}{name} ({example})")
        return ", ".join(descriptions)


def _filled_values(column: pa.Array) -> list[str]:
    return [value for cell in to_strings(column).to_pylist() if (value := cell.strip())]


def _named_exactly(columns: list[_Column], names: frozenset[str]) -> list[_Column]:
    named = [column for column in columns if name_key(column.name) in names]
    # Beside "text_2" or "text_b", the choice is not evident. unique_names turns a second "label" into "label_2".
    twins = [re.compile(rf"{re.escape(first.name)}(_\d+|_?[2bB])") for first in named]
    return named + [column for column in columns if any(twin.fullmatch(column.name) for twin in twins)]


def _without_classes(columns: list[_Column]) -> list[_Column]:
    """Class names may be phrases too, but they are shorter than the texts, and repeat more or are much shorter."""
    longest = max(columns, key=lambda column: column.length, default=None)
    return [
        column
        for column in columns
        if longest is None
        or column is longest
        or not (
            (column.variety <= 0.7 * longest.variety and column.length < 30)
            or (len(columns) == 2 and column.length * 4 < longest.length)
        )
    ]
