"""Reads a Dataset, a DataFrame, or texts and labels given apart, through the adapters of `text.columns`."""

from typing import Any

import numpy as np

from hf_textclf.data.column_names import is_id_name
from hf_textclf.data.options import ReadOptions
from hf_textclf.data.table import (
    CHUNK_ROWS,
    Table,
    class_label_names,
    numbered,
    rows_per_chunk,
    to_cells,
    unique_names,
    with_valid_utf8,
)
from hf_textclf.errors import UserError
from hf_textclf.text.columns import PAIR, as_list, as_table, column_names
from hf_textclf.text.values import cell_text

LISTS = "lists"


def read_object(source: Any, name: str) -> Table:
    """Read a Dataset, or any table with named columns."""
    if hasattr(source, "with_format") and hasattr(source, "data"):
        parts = source.with_format("arrow").iter(rows_per_chunk(len(source), source.data.nbytes))
        class_labels = class_label_names(source.features.to_dict())
        return Table(name, "Dataset", numbered(map(with_valid_utf8, parts)), class_names=class_labels)
    if column_names(source):
        return _table(_lists_by_column(source), name, "DataFrame")
    raise UserError(
        f"Cannot read {name} from a {type(source).__name__}. Give a path, a Hub id, a Dataset or a DataFrame."
    )


def read_lists(texts: Any, labels: Any, weights: Any, groups: Any) -> tuple[Table, ReadOptions]:
    """Put texts, labels and any weights and groups into one table, and return it with the role of each column."""
    names, headings = class_names(labels), unique_names(getattr(labels, "columns", ()))
    labels = as_list(labels, "labels")
    if len(headings) > 1 and set(map(cell_text, np.ravel(labels).tolist())) <= {"0", "1", "True", "False"}:
        names, labels = headings, [np.flatnonzero(row).tolist() for row in labels]
    columns = _text_columns(texts, labels)
    roles = _text_roles(columns)
    for role, values in {"label": labels, "weight": weights, "group": groups}.items():
        if values is not None:
            roles[f"{role}_column"] = name = unique_names([*columns, role])[-1]
            columns[name] = as_list(values, f"{role}s")
    rows = len(next(iter(columns.values())))
    for name, column in columns.items():
        if len(column) != rows:
            raise UserError(f"There are {rows:,} texts but {len(column):,} {name}s. Give one {name} for each text.")
    table = _table(columns, "the data", LISTS)
    table.class_names = {roles["label_column"]: names} if names else {}
    return table, ReadOptions(**roles)


def read_texts(texts: Any) -> tuple[Table, ReadOptions]:
    """`read_lists` for texts without labels."""
    columns = _text_columns(texts, [])
    return _table(columns, "the data", LISTS), ReadOptions(**_text_roles(columns))


def class_names(labels: Any) -> list[str] | None:
    """Return the class names of a datasets column of ClassLabel, or of lists of it."""
    feature = getattr(labels, "features", None)
    return getattr(getattr(feature, "feature", feature), "names", None)


def _text_roles(columns: dict[str, list[Any]]) -> dict[str, Any]:
    inputs = list(columns)
    return {"text_pair_column": inputs.pop() if tuple(inputs) == PAIR else None, "text_column": inputs}


def _text_columns(texts: Any, labels: list[Any]) -> dict[str, list[Any]]:
    """Choose the columns that the model will read."""
    if isinstance(texts, set):
        raise UserError("The texts are one set, which has no order. Give a list with an item for each row.")
    columns = _lists_by_column(texts)
    if 0 in columns:  # unnamed: a pair, or else the pieces of one text
        sides = list(columns.values())
        return dict(zip(PAIR, sides, strict=False)) if len(sides) < 3 else {"text": list(zip(*sides, strict=True))}
    if set(PAIR) <= columns.keys():
        return {name: columns[name] for name in PAIR}
    # A whole table may have been passed. Its ids are no text, and its labels would give the answer away.
    with_words = {name: cells for name, cells in columns.items() if any(isinstance(cell, str) for cell in cells)}
    answers = list(map(cell_text, labels))
    kept = {name: cells for name, cells in with_words.items() if list(map(cell_text, cells)) != answers}
    return {name: cells for name, cells in kept.items() if not is_id_name(name)} or kept or columns or {"text": []}


def _lists_by_column(source: Any) -> dict[Any, list[Any]]:
    if hasattr(source, "set_axis") and hasattr(source, "columns"):  # pandas allows two columns of one name
        source = source.set_axis(unique_names(source.columns), axis="columns")
    is_named = bool(column_names(source))
    return {str(name) if is_named else name: as_list(cells) for name, cells in as_table(source).items()}


def _table(columns: dict[str, list[Any]], name: str, form: str) -> Table:
    starts = range(0, len(next(iter(columns.values()))), CHUNK_ROWS)
    parts = (to_cells({key: cells[start : start + CHUNK_ROWS] for key, cells in columns.items()}) for start in starts)
    return Table(name, form, numbered(parts))
