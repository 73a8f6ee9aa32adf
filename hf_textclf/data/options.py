"""The settings that settle an ambiguous file. Each field is also a command-line flag and a YAML key."""

from dataclasses import dataclass, field
from typing import Any, Literal

ProblemType = Literal["single", "multi", "regression"]
TextFormat = Literal["csv", "json", "fasttext", "lines"]


@dataclass(frozen=True)
class ReadOptions:
    """Whatever is left as None is worked out from the data. Python callers may give columns as an int or a list."""

    text_column: str | None = field(
        default=None,
        metadata={"help": "column with the texts: a name or a 0-based position; 'title,body' joins several"},
    )
    label_column: str | None = field(
        default=None, metadata={"help": "column with the labels: a name or a 0-based position; or several 0/1 columns"}
    )
    problem_type: ProblemType | None = field(
        default=None, metadata={"help": "one label per text, any number of labels, or a number to predict"}
    )
    label_separator: str | None = field(
        default=None, metadata={"help": "what stands between the labels in one cell, such as '|' or 'space'"}
    )
    encoding: str | None = field(
        default=None, metadata={"help": "encoding of a text file, such as utf-8, gbk or cp1252"}
    )
    format: TextFormat | None = field(
        default=None, metadata={"help": "how to read a text file: csv takes any delimiter, lines is one text a line"}
    )
    delimiter: str | None = field(
        default=None, metadata={"help": "the character between cells, such as ';', 'tab' or 'space'"}
    )
    header: bool | None = field(default=None, metadata={"help": "whether a row of column names stands above the data"})
    sheet: str | None = field(default=None, metadata={"help": "sheet of a workbook: a name or a 0-based position"})
    subset: str | None = field(default=None, metadata={"help": "subset (configuration) of a Hub dataset"})
    # No flag: `Reading.choices` of the model's training data, which hold for a table that has those columns.
    as_trained: dict[str, Any] = field(default_factory=dict)


def spelled_character(given: str) -> str:
    """Tabs and spaces are awkward to type in a shell, so they may be given by name."""
    return {"tab": "\t", "\\t": "\t", "space": " "}.get(given.lower(), given)


def column_choices(given: object) -> list[str]:
    """The names or positions in a text_column or label_column."""
    if given is None:
        return []
    parts = given if isinstance(given, list | tuple) else str(given).split(",")
    return [str(part).strip() for part in parts]
