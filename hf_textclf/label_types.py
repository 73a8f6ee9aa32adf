"""Converts between a model's label names and the Python values that `fit` was given."""

from collections import Counter
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from hf_textclf.data.in_memory import class_names
from hf_textclf.data.labelled import LabelledData
from hf_textclf.data.labels import LabelSpace
from hf_textclf.text.columns import as_list
from hf_textclf.text.values import cell_text, plain_value

_TYPES: dict[str, Any] = {"bool": bool, "int": int, "float": int | float}


def label_rows(labels: Any) -> list[Any]:
    """Return a value or a list of values for each row."""
    return plain_value(as_list(labels, "labels"))


def typed(data: LabelledData, labels: Any) -> tuple[LabelledData, str, list[Any]]:
    """Return the data with its labels in scikit-learn's order, their type, and their values, commonest first."""
    if data.problem_type == "regression":
        return data, "str", []
    if data.declared_names:
        return data, "matrix" if data.problem_type == "multi" and not class_names(labels) else "str", []
    counts = Counter(each for row in label_rows(labels) for each in (row if isinstance(row, list) else [row]))
    values = [value for value, _ in counts.most_common() if cell_text(value).strip()]
    for name, kind in _TYPES.items():
        if all(isinstance(value, kind) for value in values):
            return data, name, values
    return replace(data, declared_names=tuple(sorted(data.label_names))), "str", values


def classes(labels: LabelSpace, label_type: str, values: list[Any]) -> np.ndarray:
    """Return `classes_`: each label in the saved type, or else as the commonest of the `values` that spell it."""
    names = labels.names
    if label_type == "bool" and all(name.lower() in ("true", "false") for name in names):
        return np.array([name.lower() == "true" for name in names])
    if label_type != "str":
        with suppress(ValueError):  # a 0/1 table names its columns, and --from may bring other names
            return np.array([float(name) if label_type == "float" else int(name) for name in names])
    spellings = dict(zip(labels.find(values[::-1]), values[::-1], strict=True))
    return np.array([spellings.get(position, name) for position, name in enumerate(names)], dtype=object)
