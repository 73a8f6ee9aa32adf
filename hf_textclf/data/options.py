"""The options for reading data. Each field is also a command-line flag and a YAML key."""

# ruff: noqa: RUF009 (_flag makes a field, not a shared default)

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal, get_args

from hf_textclf.errors import UserError

ProblemType = Literal["single", "multi", "regression"]

# Sizes far above real use. Beyond them the file, or the choice of column, is almost surely a mistake.
MAX_TEXT_CHARACTERS = 10_000_000
MAX_LINE_SIZE = 500_000_000  # a whole JSON document may be one line
MAX_LABELS = 20_000


def _flag(help: str) -> Any:
    return field(default=None, metadata={"help": help})


@dataclass(frozen=True)
class ReadOptions:
    """How to read a data source. Whatever is left as None is detected from the data.

    Args:
        text_column, text_pair_column, label_column, weight_column, group_column, time_column: Each a name, a 0-based
            position, or a list of those.
        problem_type, label_separator: How to interpret the label cells.
        encoding, format, delimiter, header: How to parse a text file.
        sheet, subset: Which part of a workbook or a Hub dataset to read.

    Example:
        >>> ReadOptions(text_column="title,body", group_column="customer").group_column
        'customer'
    """

    text_column: str | None = _flag("column with the texts: a name or a 0-based position; 'title,body' joins several")
    label_column: str | None = _flag("column with the labels: a name or a 0-based position; or several 0/1 columns")
    problem_type: ProblemType | None = _flag("one label per text, any number of labels, or a number to predict")
    label_separator: str | None = _flag("what stands between the labels in one cell, such as '|' or 'space'")
    encoding: str | None = _flag("encoding of a text file, such as utf-8, gbk or cp1252")
    format: str | None = _flag("how to read a text file: csv (with any delimiter), json, fasttext, rasa or lines")
    delimiter: str | None = _flag("the character between cells, such as ';', 'tab' or 'space'")
    header: bool | None = _flag("whether a row of column names stands above the data")
    sheet: str | None = _flag("sheet of a workbook: a name or a 0-based position")
    subset: str | None = _flag("subset (configuration) of a Hub dataset")
    text_pair_column: str | None = _flag("column with a second text, which the model compares with the first")
    weight_column: str | None = _flag("column with a number that says how much each row counts in training")
    group_column: str | None = _flag("column, such as a customer's id, whose rows stay on one side of every split")
    time_column: str | None = _flag("column with a date or a number; the newest rows are held out for validation")
    # No flag: `Reading.choices` of the model's training data, which hold for a table that has those columns.
    as_trained: dict[str, Any] = field(default_factory=dict)
    # No flag: for data that may be unlabelled. A column is guessed to hold labels only if half of its cells pass.
    is_label: Callable[[str], bool] | None = None
    keep_records: bool = False  # no flag: hold every cell of the source, as `LabelledData.records`

    def __post_init__(self) -> None:
        if self.problem_type not in (None, *get_args(ProblemType)):
            raise UserError(f"--problem-type {self.problem_type} is unknown. Give single, multi or regression.")
        if self.delimiter and (len(mark := spelled_character(self.delimiter)) != 1 or mark in '"\r\n'):
            raise UserError(f"--delimiter {self.delimiter!r} is no delimiter. Give one character, 'tab' or 'space'.")
        try:
            "".encode(self.encoding or "utf-8")
        except LookupError:
            raise UserError(f"--encoding {self.encoding} is unknown. Try utf-8, utf-16, gbk or cp1252.") from None


def spelled_character(given: str) -> str:
    """Return the character for "tab" or "space", which are awkward to type in a shell."""
    return {"tab": "\t", "\\t": "\t", "space": " "}.get(given.lower(), given)


def column_choices(given: object) -> list[str]:
    """Split the value of a column option into its names or positions."""
    if given is None:
        return []
    parts = given if isinstance(given, list | tuple) else str(given).split(",")
    return [str(part).strip() for part in parts]
