"""Opens the model and reads the rows that it is to be scored on, for `evaluate`, `diff` and `compress`."""

import logging
import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from hf_textclf.data.in_memory import read_lists, read_texts
from hf_textclf.data.labelled import LabelledData
from hf_textclf.data.loading import load_for_evaluation
from hf_textclf.data.messages import quoted
from hf_textclf.data.options import ReadOptions
from hf_textclf.data.other_rows import split_off_other
from hf_textclf.data.records import Records
from hf_textclf.data.table import from_records
from hf_textclf.errors import UserError
from hf_textclf.prediction.predictor import Predictor
from hf_textclf.text.columns import column_names

logger = logging.getLogger(__name__)


def predictor_of(model: Any, **overrides: float | None) -> Predictor:
    """From a folder, a Hub id, a Predictor or a fitted TextClassifier."""
    if isinstance(model, str | os.PathLike):
        return Predictor.from_pretrained(model, min_score=overrides.get("min_score"), defer=overrides.get("defer"))
    if not isinstance(predictor := getattr(model, "predictor_", model), Predictor):
        kinds = "a folder, a Hub id, a Predictor or a fitted TextClassifier"
        raise UserError(f"The model is a {type(model).__name__}. Give {kinds}.")
    if given := [name for name, value in overrides.items() if value is not None]:
        raise UserError(f"{given[0]} cannot change a model that is already loaded. Give it to from_pretrained.")
    return predictor


def source_of(data: Any, labels: Any, options: ReadOptions) -> tuple[Any, ReadOptions]:
    """Texts, with or without their labels, as a source with the roles of its columns. Other data is one already."""
    if labels is None:
        if isinstance(data, str | Mapping) or column_names(data) or not isinstance(data, Iterable):
            return data, options
        if isinstance(data, list) and data and isinstance(data[0], dict):
            return from_records(data), options
    table, roles = read_texts(data) if labels is None else read_lists(data, labels, None, None)
    chosen = {name: getattr(roles, name) for name in ("text_column", "text_pair_column", "label_column")}
    return Records(table), replace(options, **chosen)


def as_trained(predictor: Predictor, options: ReadOptions) -> ReadOptions:
    """The options that read data as the model's training data was read."""
    columns = predictor.summary.columns if predictor.summary else {}
    return replace(options, as_trained=columns, problem_type=predictor.labels.problem_type)


def other_label(predictor: Predictor) -> str | None:
    """The label of the rows that fit no label, if the model was trained with --other."""
    return predictor.summary.identity.get("other") if predictor.summary else None


def rows_to_score(
    predictor: Predictor, source: Any, options: ReadOptions, other: str | None = None
) -> tuple[LabelledData, LabelledData | None]:
    """The rows with a label, and those that fit none."""
    data = load_for_evaluation(source, as_trained(predictor, options))
    if options.group_column is not None and data.given_groups is None:
        logger.warning("%s has no column %s, so it has no groups.", data.name, quoted(options.group_column))
    if (name := other or other_label(predictor)) is None:
        return data, None
    if predictor.labels.find([name]) != [None]:
        raise UserError(f"--other is {quoted(name)}, which the model has as a class. Leave it out, or train with it.")
    rows, other_rows = split_off_other(data, name)
    if rows is None or (other and other_rows is None):
        amount = "no row" if rows else "every row"
        raise UserError(
            f"--other is {quoted(name)}, and {amount} of {data.name} has that label. Give rows of both kinds."
        )
    return rows, other_rows
