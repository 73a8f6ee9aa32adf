"""Picks a model's input columns from what a caller passes, and adds the predictions as new columns."""

import sys
from collections.abc import Mapping
from importlib.util import find_spec
from numbers import Number
from typing import Any

from hf_textclf.data.messages import listed_quoted
from hf_textclf.errors import UserError
from hf_textclf.prediction.predictions import PREFIX, Predictions
from hf_textclf.text.columns import PAIR, Column, as_column, as_list, as_table
from hf_textclf.text.values import cell_text


def sides_of(texts: Any, trained_on: Mapping[str, Any], pairs: bool) -> list[Column]:
    """Return the column of texts, or two for pairs. `trained_on` names the columns that training joined."""
    table, roles = as_table(texts), PAIR if pairs else PAIR[:1]
    if list(table) == [0] and not (pairs and len(table[0])):
        return [_unless_numbers(as_column(table[0]))] * len(roles)
    usual = [trained_on.get(role) or [role] for role in roles]
    for groups in (usual, [[role] for role in roles]):
        if all(name in table for group in groups for name in group):
            return [_joined([as_column(table[name]) for name in group]) for group in groups]
    wanted = [name for group in usual for name in group]
    if 0 in table and len(table) == len(wanted):  # tuples, in the order of training
        return sides_of(dict(zip(wanted, table.values(), strict=True)), trained_on, pairs)
    if len(table) == len(roles) and (0 in table or len(wanted) == 1):
        return [_joined([as_column(column)]) for column in table.values()]
    found = f"come {len(table)} to a row" if 0 in table else f"have the columns {listed_quoted(list(table))}"
    reads = "compares two texts" if pairs else "reads one text"
    raise UserError(f"The texts {found}, but this model {reads}, from {listed_quoted(wanted)}. Give those columns.")


def _unless_numbers(column: Column) -> Column:
    """A number among strings is read as a text. A column of numbers alone is likelier the labels."""
    if isinstance(column, list) and not any(isinstance(cell, str) for cell in column):
        for cell in column:
            if isinstance(cell, Number) and cell_text(cell):
                raise UserError(f"A text is of type {type(cell).__name__}. Give each text as a str.")
    return column


def _joined(columns: list[Column]) -> Column:
    """Join columns as the file reader does: with spaces, without empty cells, and with numbers as typed."""
    if len(columns) == 1 and "string" in str(getattr(columns[0], "type", "")).partition("<")[0]:
        return columns[0]
    if len(set(map(len, columns))) > 1:
        raise UserError("The columns differ in length. Give each row a cell in each.")
    cells = [[cell if type(cell) is str else _text(cell) for cell in as_list(column)] for column in columns]
    return cells[0] if len(cells) == 1 else [" ".join(filter(None, row)) for row in zip(*cells, strict=True)]


def _text(cell: Any) -> str:
    return " ".join(filter(None, map(cell_text, cell))) if isinstance(cell, list) else cell_text(cell)


def free_names(ours: list[str], taken: list[str]) -> list[str]:
    """Return unused names for the prediction columns, numbered if an earlier prediction has taken them."""
    suffixes = ["", *(f"_{number}" for number in range(2, len(taken) + 2))]
    return [next(name for suffix in suffixes if (name := f"{PREFIX}{field}{suffix}") not in taken) for field in ours]


class _TypedList(list):
    """A list of results that tells Arrow its type.

    `datasets.map` takes each column's type from the first batch, which shows none if no row there has a label.
    """

    def __init__(self, field: str, cells: list[Any]) -> None:
        super().__init__(cells)
        self._field = field

    def __arrow_array__(self, type: Any = None) -> Any:
        import pyarrow as pa

        types = {"label": pa.string(), "labels": pa.list_(pa.string()), "scores": pa.list_(pa.float64())}
        return pa.array(list(self), type or types[self._field])


def beside(batch: Any, predictions: Predictions, top_k: int | None = None, min_score: float | None = None) -> Any:
    """Add the prediction columns to a batch. An Arrow table or a DataFrame stays one, and the rest become dicts."""
    if hasattr(batch, "append_column"):
        ours = predictions.table(top_k, min_score)
        for name, column in zip(free_names(ours.column_names, batch.column_names), ours.columns, strict=True):
            batch = batch.append_column(name, column)
        return batch
    if (polars := sys.modules.get("polars")) and isinstance(batch, polars.DataFrame):
        results = predictions.table if find_spec("pyarrow") else predictions.columns  # the small install has none
        frame = polars.DataFrame(results(top_k, min_score))
        frame.columns = free_names(frame.columns, batch.columns)
        return batch.hstack(frame)
    table = as_table(batch)
    theirs = {} if 0 in table else dict(table)
    columns = predictions.columns(top_k, min_score)
    columns |= {field: _TypedList(field, columns[field]) for field in ("label", "labels", "scores") if field in columns}
    columns = dict(zip(free_names(list(columns), list(theirs)), columns.values(), strict=True))
    return batch.assign(**columns) if hasattr(batch, "assign") and theirs else theirs | columns
