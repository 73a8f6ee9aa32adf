"""Whether a new model is safe to ship: what it changes on the same rows, and whether it is really worse."""

import logging
import os
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from hf_textclf.data.messages import counted, listed_quoted
from hf_textclf.data.options import ReadOptions
from hf_textclf.data.writing import check_output, write_tables
from hf_textclf.errors import UserError
from hf_textclf.evaluation.intervals import clusters_of
from hf_textclf.evaluation.opening import other_label, predictor_of, source_of
from hf_textclf.prediction.predictor import Predictor
from hf_textclf.storage.ownership import RESULTS, check_replaceable, record_results
from hf_textclf.workflows.diffing.answers import Answers, Contest
from hf_textclf.workflows.diffing.figures import change_figures, score_figures
from hf_textclf.workflows.diffing.labels import JointLabels
from hf_textclf.workflows.diffing.rows import DiffRows, read_rows

logger = logging.getLogger(__name__)


def diff(
    old: Any,
    new: Any,
    data: Any,
    labels: Any = None,
    *,
    output: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    other: str | None = None,
    min_score: float | None = None,
    **reading: Any,
) -> dict[str, Any]:
    """Compare two models' answers for the same rows.

    Args:
        old: The model in use: a folder or Hub id, a Predictor or a fitted TextClassifier.
        new: The model that is to replace it.
        data: A file, folder, Hub id, Dataset or DataFrame, with labels or without; or texts.
        labels: The labels of those texts, if there are any.
        output: A .jsonl, .csv, .xlsx or .parquet file for the broken rows, or without labels for the changed ones.
        overwrite: Let `output` replace any file.
        other: The label of rows that fit no label. By default, the one that either model was trained with.
        min_score: For folders or Hub ids, in place of the values that the two models store.
        **reading: How to read `data`, as in `group_column="customer"`.

    Returns:
        The figures that `hf-textclf diff --json` prints. `verdict` is "better", "worse", "unclear" or, without
        labels, None.

    Example:
        >>> found = diff("my-model", "new-model", "test.csv")
        >>> found["fixed"], found["broken"], found["verdict"]
        (41, 12, 'better')
    """
    if path := check_output(output) if output else None:
        check_replaceable(path, overwrite, RESULTS, str(data) if isinstance(data, str | os.PathLike) else None)
    old, new = (predictor_of(each, min_score=min_score) for each in (old, new))
    joint = _joint_labels(old, new, other)
    options = ReadOptions(**reading, is_label=joint.recogniser(), keep_records=bool(path))
    rows = read_rows(*source_of(data, labels, options), old, new)
    if rows.labelled and not joint.shared.any():
        names = f"{listed_quoted(old.labels.names)} and {listed_quoted(new.labels.names)}"
        raise UserError(f"The models share no label: they have {names}. Give two models of one task.")
    true = joint.targets(rows.labelled) if rows.labelled else None

    answers = {"old": Answers.of(old, rows.old, joint), "new": Answers.of(new, rows.new, joint)}
    contest = Contest.of(joint, answers["old"].decisions, answers["new"].decisions, true)
    figures = change_figures(contest) | {"fixed": None, "broken": None, "verdict": None}
    if rows.labelled:
        figures |= score_figures(contest, clusters_of(rows.labelled, contest.changed), rows.seen(old, new))
    if path:
        listed = np.flatnonzero(contest.gains < 0 if rows.labelled else contest.changed)
        write_tables(path, _listing(rows, listed, answers, joint))
        record_results(path)
        logger.info("Wrote %s to %s.", counted(len(listed), "broken row" if rows.labelled else "changed row"), output)
    return figures


def _joint_labels(old: Predictor, new: Predictor, other: str | None) -> JointLabels:
    if (kinds := [each.labels.problem_type for each in (old, new)])[0] != kinds[1]:
        raise UserError(f"The old model is of type {kinds[0]}, and the new one of {kinds[1]}. Give two of one type.")
    if other and kinds[0] == "regression":
        raise UserError("--other names a label, and a regression has none. Leave it out.")
    others = [other] if other else filter(None, map(other_label, (old, new)))
    return JointLabels(old.labels, new.labels, tuple(dict.fromkeys(map(str, others))))


def _listing(rows: DiffRows, listed: np.ndarray, answers: dict[str, Answers], joint: JointLabels) -> Iterator[pa.Table]:
    """The listed rows with their own columns, and then their line and both answers."""
    assert rows.records
    start = 0
    for chunk in rows.records.take(rows.positions[listed], rows.text_column):
        part, start = listed[start : start + len(chunk.cells)], start + len(chunk.cells)
        ours = {"line": chunk.lines}
        for side, each in answers.items():
            ours |= {f"{side}_{name}": cells for name, cells in each.columns(part, joint).items()}
        yield pa.table([*chunk.cells.columns, *ours.values()], [*chunk.cells.column_names, *ours])
