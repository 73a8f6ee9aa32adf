"""Scores a model on labelled data: the `evaluate` command as a function."""

import logging
import os
from pathlib import Path
from typing import Any

import pyarrow as pa

from hf_textclf.data.labelled import LabelledData
from hf_textclf.data.options import ReadOptions
from hf_textclf.data.records import Records
from hf_textclf.data.table import to_cells, to_strings
from hf_textclf.errors import UserError
from hf_textclf.evaluation.figures import all_figures, headline, slice_figures
from hf_textclf.evaluation.intervals import clusters_of
from hf_textclf.evaluation.named_metric import NamedMetric
from hf_textclf.evaluation.opening import predictor_of, rows_to_score, source_of
from hf_textclf.evaluation.outcomes import Outcomes
from hf_textclf.evaluation.report import write_report
from hf_textclf.evaluation.seen import seen_by
from hf_textclf.evaluation.withholding import best_scores
from hf_textclf.explaining.pages import check_writable
from hf_textclf.text.columns import as_list

logger = logging.getLogger(__name__)


def evaluate(
    model: Any,
    data: Any,
    labels: Any = None,
    *,
    by: Any = None,
    metric: str | None = None,
    other: str | None = None,
    report: str | os.PathLike[str] | None = None,
    min_score: float | None = None,
    defer: float | None = None,
    **reading: Any,
) -> dict[str, Any]:
    """Score a model on labelled data.

    Args:
        model: A model's folder or Hub id, a Predictor or a fitted TextClassifier.
        data: A file, folder, Hub id, Dataset or DataFrame; or texts, if `labels` is given.
        labels: The labels of those texts.
        by: Also score each slice of the rows: a column's name or position, or a value for each row.
        metric: One more metric of the evaluate library: a name, or the path of its script.
        other: The label of rows that fit no label. By default, the one that the model was trained with.
        report: An HTML file to write a report to.
        min_score: For a folder or Hub id, in place of the value that the model stores.
        defer: Likewise, the share of texts that a cascade defers.
        **reading: How to read `data`, as in `text_column="body"`.

    Returns:
        The figures that `hf-textclf evaluate --json` prints.

    Example:
        >>> evaluate("my-model", "test.csv")["accuracy"]
        0.93
    """
    page = Path(report).expanduser() if report else None
    if page:
        check_writable(page)
    predictor = predictor_of(model, min_score=min_score, defer=defer)
    source, options = source_of(data, labels, ReadOptions(**reading, keep_records=by is not None))
    if labels is None and isinstance(source, Records):
        raise UserError("The texts have no labels. Give them after the texts, as in evaluate(model, texts, labels).")
    rows, other_rows = rows_to_score(predictor, source, options, other)
    slicing = _cells_to_slice_by(rows, by)
    named_metric = NamedMetric.of(metric, predictor.labels)
    outcomes, clusters = Outcomes.of(predictor, rows, probabilities=bool(named_metric)), clusters_of(rows)
    figures = all_figures(outcomes, clusters, predictor.config.min_score, best_scores(predictor, other_rows))
    if named_metric:
        named = named_metric.figures(outcomes)
        figures = named | figures | {"metric": named}
    if (seen := seen_by(predictor.summary, rows)).any():
        unseen = None if seen.all() else headline(outcomes.select(~seen), clusters[~seen])
        figures |= {"seen_rows": int(seen.sum()), "unseen": unseen}
    if slicing:
        figures |= slice_figures(outcomes, clusters, *slicing)
    if page:
        name = Path(model).resolve().name if isinstance(model, str | os.PathLike) else "The model"
        history = predictor.summary.history if predictor.summary else ()
        write_report(page, predictor, rows, outcomes, f"{name} on {Path(rows.name).name}", history, figures)
        logger.info("Wrote %s.", page)
    return figures


def _cells_to_slice_by(rows: LabelledData, by: Any) -> tuple[str, pa.ChunkedArray] | None:
    """The column's name, and its cell for each of the rows."""
    if rows.records is None:
        return None
    if isinstance(by, str | int):
        name, cells = rows.records.column(str(by), "--by")
    elif len(values := as_list(by, "values of by")) != len(rows.records):
        raise UserError(f"There are {len(rows.records):,} rows but {len(values):,} values of by. Give one for each.")
    else:
        name = str(getattr(by, "name", None) or "slice")
        cells = pa.chunked_array([to_strings(to_cells({name: values})[0].chunk(0))])
    return name, cells.take(rows.positions)
