"""Chooses the columns that hold the texts and the labels."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from hf_textclf.data import column_names as known
from hf_textclf.data.messages import quoted
from hf_textclf.data.options import ReadOptions, column_choices
from hf_textclf.data.table import Table, is_list, to_strings
from hf_textclf.errors import UserError
from hf_textclf.text.values import name_key

# Two words, or two characters of a script that is written without spaces.
_PROSE = re.compile(r"[^\W\d]\S*\s+\S*[^\W\d]|[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]{2}")
_FRACTION = re.compile(r"[-+]?\d*[.,]\d*[1-9]\d*([eE][-+]?\d+)?")
_REMEDIES = {
    "text": "names joined by commas take several, and --text-pair-column takes a pair",
    "label": "names joined by commas take several 0/1 columns",
}


class NoLabelsError(UserError):
    """The data is readable, but not labelled."""


class _Column:
    """Statistics of a sample of one column."""

    def __init__(self, name: str, cells: pa.Array) -> None:
        self.name = name
        self.values = values = [value for cell in to_strings(cells).to_pylist() if (value := cell.strip())]
        self.distinct_share = len(set(values)) / max(1, len(values))
        self.length = sum(map(len, values)) / max(1, len(values))
        self.has_words = any(re.search(r"[^\W\d]", value) for value in values) and not known.is_id_name(name)
        self.is_prose = not is_list(cells.type) and 2 * sum(bool(_PROSE.search(v[:200])) for v in values) > len(values)
        self.is_boolean = all(value.lower() in known.BOOLEANS for value in values)
        is_unique = self.distinct_share == 1 and len(values) > 2 and not any(map(_FRACTION.match, values))
        is_id = (is_unique and not is_list(cells.type)) or (known.is_id_name(name) and self.distinct_share > 0.5)
        self.is_id = is_id and not self.is_boolean


class ColumnChooser:
    """Finds each role's columns: those that the user named, else those of training, else by name and content."""

    def __init__(self, table: Table, options: ReadOptions) -> None:
        self._table, self._options, first = table, options, table.first
        self.names: list[str] = first.cells.flatten().column_names
        # A row that runs over has its cells in the wrong columns, unless spaces set a label off from its text.
        first = first.rejoined(self.names[-1], " ") if table.delimiter == " " else first
        rows = [row for row in range(len(first.cells)) if row not in first.overlong] or range(len(first.cells))
        # At random, since a regular stride could fall in step with the order of the classes.
        sample = np.sort(np.random.default_rng(0).permutation(rows)[:1000])
        self._columns = [_Column(name, first.column(name).take(sample)) for name in self.names]

    def weight(self, required: bool) -> list[str]:
        """The weight column, if one is named. Only training data must have it."""
        given = self._options.weight_column
        return self._requested("weight") if required or known.find_name(str(given), self.names) else []

    def for_splitting(self, role: str, required: bool) -> list[str]:
        """The columns of the role "group" or "time". Only data that is to be split must have them."""
        if required:
            return self._requested(role)
        choices = column_choices(getattr(self._options, f"{role}_column"))
        # A position in the training file says nothing of a table that has room only for texts and labels.
        names = (known.find_name(each, self.names) for each in choices if len(self.names) > 2 or not each.isdecimal())
        return list(filter(None, names))

    def _not_inputs_or_labels(self) -> list[str]:
        return self.weight(False) + self.for_splitting("group", False) + self.for_splitting("time", False)

    def inputs(self) -> tuple[list[str], list[str]]:
        """The columns of the text, and those of the second text of a pair."""
        options = self._options
        has_pairs = "text_pair" in options.as_trained if options.as_trained else options.text_column is None
        by_name = ["text_pair"] if has_pairs and {"text", "text_pair"} <= set(self.names) else []
        pair = self._requested("text_pair") or self._as_trained("text_pair", []) or by_name
        labels = [known.find_name(choice, self.names) for choice in column_choices(options.label_column)]
        taken = [*labels, *pair, *self._not_inputs_or_labels(), *self._table.label_columns]
        texts = (
            self._requested("text")
            or self._as_trained("text", taken)
            or self._single_candidate(self._texts(taken), "text")
        )
        if set(texts) & set(pair):
            raise UserError(f"Column {quoted(pair[0])} cannot be both texts of a pair. Change --text-pair-column.")
        return texts, pair

    def _texts(self, taken: Sequence[str | None]) -> list[_Column]:
        columns = [column for column in self._columns if column.name not in taken]
        if best := (columns if len(columns) == 1 else _named_exactly(columns, known.BEST_TEXT_NAMES)):
            return best
        with_words = [each for each in columns if each.has_words and not known.is_named(each.name, known.LABEL_NAMES)]
        prose = [column for column in with_words if column.is_prose]
        if named := [column for column in with_words if known.is_named(column.name, known.TEXT_NAMES)]:
            # An unknown column with far longer texts casts doubt on a known one such as "title".
            return named + [column for column in prose if column.length > 2 * max(other.length for other in named)]
        # Class names may be phrases too, but they are short and repeat, or are much shorter than the one other column.
        columns = sorted(prose or with_words, key=lambda column: -column.length)
        return columns[:1] + [
            other
            for other in columns[1:]
            if (other.distinct_share > 0.7 * columns[0].distinct_share or other.length >= 30)
            and (len(columns) > 2 or 4 * other.length >= columns[0].length)
        ]

    def labels(self, texts: list[str]) -> list[str]:
        """The label columns, among those that are not `texts`."""
        if chosen := self._requested("label") or self._as_trained("label", texts):
            if both := [name for name in chosen if name in texts]:
                raise UserError(f"Column {quoted(both[0])} cannot be both text and label. Change --label-column.")
            return chosen
        taken = texts + self._not_inputs_or_labels()
        others = [column for column in self._columns if column.name not in taken]
        by_format = [column for column in others if column.name in self._table.label_columns]
        if best := by_format or _named_exactly(others, known.BEST_LABEL_NAMES):
            return self._single_candidate(best, "label")
        if not (filled := [column for column in others if column.values]):
            remedy = "Add one, or name the character before it with --delimiter."
            raise NoLabelsError(f"{self._table.name} has no column of labels, only {self._describe()}. {remedy}")
        named = [column for column in filled if column.name in self._table.class_names]
        named = named or [column for column in filled if known.is_named(column.name, known.LABEL_NAMES)]
        possible = [column for column in filled if not column.is_id]
        if len(named) != 1 and len(possible) > 1 and self._table.has_header and all(c.is_boolean for c in possible):
            # The column of a rare label may be empty throughout the sample.
            return [column.name for column in others if column in possible or not column.values]
        guesses = named or possible or [c for c in filled if not known.is_id_name(c.name)] or filled
        if not (guesses := list(filter(self._may_hold_labels, guesses))):
            raise NoLabelsError(f"{self._table.name} has no column of known labels. Name it with --label-column.")
        return self._single_candidate(guesses, "label")

    def _may_hold_labels(self, column: _Column) -> bool:
        if (is_label := self._options.is_label) is None or column.name in self._table.class_names:
            return True
        return not known.is_id_name(column.name) and 2 * sum(map(is_label, column.values)) >= len(column.values)

    def _as_trained(self, role: str, taken: Sequence[str | None]) -> list[str]:
        """The columns that had this role when the model was trained, if this table has them all."""
        names = self._options.as_trained.get(role, [])
        return names if self._table.has_header and set(names) <= set(self.names) - set(taken) else []

    def _single_candidate(self, candidates: list[_Column], role: str) -> list[str]:
        if len(candidates) != 1:
            question = f"Cannot tell which column of {self._table.name} holds the {role}s: {self._describe()}."
            raise UserError(f"{question} Choose with --{role}-column; {_REMEDIES[role]}.")
        return [candidates[0].name]

    def _requested(self, role: str) -> list[str]:
        """The columns that the role's flag names."""
        given, flag = getattr(self._options, f"{role}_column"), f"--{role.replace('_', '-')}-column"
        is_one_name = isinstance(given, str) and known.find_name(given, self.names)  # which may have a comma in it
        names = {
            choice: known.find_name(choice, self.names)
            for choice in ([given] if is_one_name else column_choices(given))
        }
        if missing := [choice for choice, name in names.items() if name is None]:
            error = NoLabelsError if role == "label" else UserError
            raise error(
                f"{self._table.name} has no column {quoted(missing[0])}. Give {flag} one of {self._describe()}."
            )
        return list(dict.fromkeys(filter(None, names.values())))

    def _describe(self) -> str:
        names = (f" {quoted(name)}" if self._table.has_header else "" for name in self.names)
        examples = (f"such as {quoted(column.values[0], 24)}" if column.values else "empty" for column in self._columns)
        return ", ".join(
            f"{at}{name} ({example})" for at, (name, example) in enumerate(zip(names, examples, strict=True))
        )


def _named_exactly(columns: list[_Column], names: frozenset[str]) -> list[_Column]:
    named = [column for column in columns if name_key(column.name) in names]
    # Beside "text_2" or "text_b", the choice is not evident. unique_names turns a second "label" into "label_2".
    twins = [re.compile(rf"{re.escape(first.name)}(_\d+|_?[2bB])") for first in named]
    return named + [column for column in columns if any(twin.fullmatch(column.name) for twin in twins)]
