"""Reads the rows to compare two models on, with labels or without. Each model gets the columns that it trained on."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from hf_textclf.data.columns import ColumnChooser, NoLabelsError
from hf_textclf.data.labelled import LabelledData
from hf_textclf.data.loading import load_for_evaluation, load_unlabelled_records
from hf_textclf.data.messages import quoted
from hf_textclf.data.options import ReadOptions
from hf_textclf.data.records import Records
from hf_textclf.data.rows import rows_of
from hf_textclf.data.storage import take_rows
from hf_textclf.data.table import is_blank
from hf_textclf.errors import UserError
from hf_textclf.evaluation.opening import as_trained
from hf_textclf.evaluation.seen import seen_by
from hf_textclf.prediction.predictor import Predictor

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class DiffRows:
    old: pa.Table  # what each model reads: `text`, and perhaps `text_pair`
    new: pa.Table
    positions: np.ndarray  # among the records
    records: Records | None
    text_column: str
    labelled: LabelledData | None

    def seen(self, old: Predictor, new: Predictor) -> tuple[np.ndarray, np.ndarray]:
        """Which labelled rows each model trained on."""
        assert self.labelled
        as_old_reads = self.labelled if self.old is self.new else replace(self.labelled, table=self.old)
        return seen_by(old.summary, as_old_reads), seen_by(new.summary, self.labelled)


def read_rows(source: Any, options: ReadOptions, old: Predictor, new: Predictor) -> DiffRows:
    read_alike = _text_columns(old) == _text_columns(new)
    for_new = replace(as_trained(new, options), keep_records=options.keep_records or not read_alike)
    found = _labelled_or_records(source, for_new)
    rows = _unlabelled_rows(found, for_new) if isinstance(found, Records) else _labelled_rows(found, for_new)
    if rows.records is None or read_alike:
        return rows
    return replace(rows, old=take_rows(_inputs(rows.records, as_trained(old, options)), rows.positions))


def _labelled_rows(data: LabelledData, options: ReadOptions) -> DiffRows:
    if options.group_column is not None and data.given_groups is None:
        raise UserError(f"{data.name} has no column {quoted(options.group_column)}. Change --group-column.")
    inputs = data.inputs if data.has_pairs else data.table.select(["text"])
    return DiffRows(inputs, inputs, data.positions, data.records, data.reading.text_columns[-1], data)


def _unlabelled_rows(records: Records, options: ReadOptions) -> DiffRows:
    inputs = _inputs(records, options)
    if not len(positions := np.flatnonzero(~is_blank(inputs["text"]))):
        raise UserError(f"{records.table().name} has no texts. Check the file, or --text-column.")
    inputs = take_rows(inputs, positions) if len(positions) < len(inputs) else inputs
    texts, pair = ColumnChooser(records.table(), options).inputs()
    return DiffRows(inputs, inputs, positions, records, (pair or texts)[-1], None)


def _labelled_or_records(source: Any, options: ReadOptions) -> LabelledData | Records:
    try:
        return load_for_evaluation(source, options)
    except UserError as error:
        if options.label_column is not None or _is_pipe(source):
            raise
        # Plain lines are no table, so they may fail in any way.
        records = load_unlabelled_records(source, options)
        if not isinstance(error, NoLabelsError) and len(records.names) > 1:
            raise
    logger.warning("%s has no labels of these models, so neither can be called better.", records.table().name)
    return records


def _is_pipe(source: Any) -> bool:
    """A pipe cannot be read a second time."""
    return isinstance(source, str | Path) and (source == "-" or Path(source).is_fifo())


def _text_columns(predictor: Predictor) -> list[Any]:
    columns = predictor.summary.columns if predictor.summary else {}
    return [columns.get("text"), columns.get("text_pair")]


def _inputs(records: Records, options: ReadOptions) -> pa.Table:
    parts = (rows.inputs for rows in rows_of(records.table(), options))
    return pa.concat_tables(each if isinstance(each, pa.Table) else pa.table({"text": each}) for each in parts)
