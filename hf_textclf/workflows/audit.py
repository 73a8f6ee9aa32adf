"""Finds wrong labels. Every row is scored by a model that did not train on it."""

import logging
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hf_textclf.data.inspection import conflicting_rows
from hf_textclf.data.labelled import LabelledData, from_lists
from hf_textclf.data.labels import likely_typos
from hf_textclf.data.loading import Splits, load_with_records
from hf_textclf.data.messages import counted, listed_quoted, quoted
from hf_textclf.errors import UserError
from hf_textclf.evaluation.folds import make_folds
from hf_textclf.evaluation.metrics import confusions
from hf_textclf.evaluation.mistakes import SUSPECT, Mistakes
from hf_textclf.evaluation.outcomes import Outcomes
from hf_textclf.models.configuration import TextClfConfig
from hf_textclf.prediction.predictions import label_fields
from hf_textclf.training.global_state import preserve_global_state
from hf_textclf.training.plan import make_plan
from hf_textclf.training.planning.cascade import first_stage_settings
from hf_textclf.training.score import cross_validate
from hf_textclf.training.settings import Settings
from hf_textclf.workflows.ensemble import ensemble_logits

logger = logging.getLogger(__name__)

_MOST_CONFLICTS_SHOWN = 10
# A label's rows can be checked if it has this many, or if the model finds this many of them.
_ROWS_TO_LEARN_A_LABEL, _FOUND_ROWS_THAT_SHOW_IT = 20, 4


@dataclass(frozen=True)
class Audit:
    """What `audit` found.

    Attributes:
        rows: The suspects, likeliest mistake first.
        confused: Pairs of classes that the model cannot tell apart.
        checked: The number of rows read.
        unchecked_labels: Labels with too few rows for the model to learn them, and so to judge their rows.
    """

    rows: list[dict[str, Any]]
    confused: list[dict[str, Any]]
    checked: int
    unchecked_labels: list[str]


@preserve_global_state()
def audit(data: Any, labels: Any = None, **settings: Any) -> Audit:
    """Find the rows whose labels are probably wrong.

    Args:
        data: A file, folder, Hub id, Dataset or DataFrame; or texts, if `labels` is given.
        labels: The labels of those texts.
        **settings: Settings of `hf-textclf train`.

    Returns:
        The suspect rows, and the classes that are taken for each other.

    Example:
        >>> first = audit("tickets.csv").rows[0]
        >>> first["line"], first["label"], first["suggested_label"]
        (212, 'billing', 'delivery')
    """
    chosen = Settings.of(settings)
    if chosen.start_from:
        raise UserError("A model given with --from may have learnt the very labels to be checked. Leave it out.")
    if labels is None:
        rows = load_with_records(data, chosen.reading)
    else:
        rows = from_lists(data, labels, chosen.reading.problem_type)
    outcomes = _out_of_fold_outcomes(rows, chosen)
    unchecked = _unlearnt_labels(outcomes, rows)
    scores = _suspicion(outcomes, unchecked)
    conflicts = {row: group for group in conflicting_rows(rows) for row in group.tolist()}
    order = sorted({*scores, *conflicts}, key=lambda row: (-scores.get(row, 0), row))

    lines, suspects = rows.lines, []
    for row, cells in zip(order, rows.select(order).table.to_pylist(), strict=True):
        others = conflicts.get(row, np.zeros(0, int))[: _MOST_CONFLICTS_SHOWN + 1]
        ours = {name: cells[name] for name in ("line", "text", "text_pair", "label") if name in cells} | {
            "suggested_label": _suggestion(outcomes, row),
            "score": round(scores.get(row, 0.0), 6),
            "conflicts_with": lines[others[others != row]].tolist(),
        }
        suspects.append(ours | _own_columns(rows.records.record(cells["row"]) if rows.records else {}, ours, rows))
    names = [outcomes.labels.names[label] for label in np.flatnonzero(unchecked)]
    result = Audit(suspects, _confused(outcomes, unchecked), len(rows), names)
    _report(result, len(conflicts))
    return result


def _out_of_fold_outcomes(rows: LabelledData, settings: Settings) -> Outcomes:
    unscored = replace(settings, validation_fraction=0, metric=None, other=None, target_accuracy=None, defer=None)
    plan = make_plan(Splits(rows), first_stage_settings(unscored))  # the ensemble has the encoder in any case
    if not (folds := make_folds(rows)):
        raise UserError(f"{rows.name} has too few different texts to check one against the others. Add rows.")
    (logits,), config = cross_validate(plan, folds), TextClfConfig(**label_fields(plan.labels))
    if plan.labels.problem_type == "single":
        encoder = (
            plan.encoder.name if plan.encoder and settings.embeddings == "auto" else None
        )  # one that the user names may be slow
        logits = logits._replace(paths=np.empty(0), logits=ensemble_logits(plan, folds, logits, encoder))
    elif plan.labels.problem_type == "multi":
        logits.calibrate(config)
    return Outcomes.gathered(plan.labels, logits.targets, [logits.predictions(config)], probabilities=True)


def _unlearnt_labels(outcomes: Outcomes, rows: LabelledData) -> np.ndarray:
    """Which labels the model misses for want of rows, be those right or wrong. A mistyped label is still checked."""
    names, true, predicted = outcomes.labels.names, outcomes.true, outcomes.predicted
    if outcomes.labels.problem_type == "regression":
        return np.zeros(1, bool)
    found = (true * predicted).sum(0) if true.ndim == 2 else np.bincount(true[true == predicted], minlength=len(names))
    sizes = np.array([rows.label_counts.get(name, 0) for name in names])
    unlearnt = (found < _FOUND_ROWS_THAT_SHOW_IT) & (sizes < _ROWS_TO_LEARN_A_LABEL)
    return unlearnt & ~np.isin(names, list(likely_typos(rows.label_counts)))


def _suspicion(outcomes: Outcomes, unchecked: np.ndarray) -> dict[int, float]:
    """A score from 0 to 1 for each row that is to be listed."""
    mistakes, kind = Mistakes.of(outcomes), outcomes.labels.problem_type
    if kind == "single":
        listed = ~unchecked[outcomes.true[mistakes.rows]]
    elif kind == "multi":
        listed = ~unchecked[mistakes.labels]
    else:  # every value is somewhat off
        listed = mistakes.suspicion >= SUSPECT
    return dict(zip(mistakes.rows[listed].tolist(), mistakes.suspicion[listed].tolist(), strict=True))


def _suggestion(outcomes: Outcomes, row: int) -> Any:
    predicted, names = outcomes.predicted, outcomes.labels.names
    if outcomes.labels.problem_type == "regression":
        return float(str(predicted[row]))
    return [names[index] for index in predicted[[row]].indices] if predicted.ndim == 2 else names[predicted[row]]


def _own_columns(record: dict[str, Any], ours: dict[str, Any], data: LabelledData) -> dict[str, Any]:
    """The row's other columns. One that has the name of a field of ours is called input_NAME."""
    shown = {role for role, names in data.reading.choices().items() if names == [role]}
    return {f"input_{name}" if name in ours else name: cell for name, cell in record.items() if name not in shown}


def _confused(outcomes: Outcomes, unchecked: np.ndarray) -> list[dict[str, Any]]:
    """Pairs where most rows of one class, or a third of the rows of both, are taken for the other."""
    if outcomes.labels.problem_type != "single":
        return []
    names, sizes = outcomes.labels.names, np.bincount(outcomes.true, minlength=len(outcomes.labels.names))
    taken = {(given, found): rows for given, found, rows in confusions(outcomes.predicted, outcomes.true)}
    pairs: dict[frozenset[int], dict[str, Any]] = {}
    for (given, found), rows in taken.items():
        both, size = rows + taken.get((found, given), 0), int(sizes[given] + sizes[found])
        if given != found and not unchecked[given] and both >= 3 and (2 * rows > sizes[given] or 3 * both >= size):
            pair = {"labels": [names[given], names[found]], "confused_rows": both, "rows": size}
            pairs.setdefault(frozenset((given, found)), pair)
    return sorted(pairs.values(), key=lambda pair: -pair["confused_rows"] / pair["rows"])


def _report(result: Audit, conflicts: int) -> None:
    sure = sum(row["score"] >= SUSPECT for row in result.rows)
    logger.info(
        "Checked %s: %d are suspect, %d with a score from 0.5 up.",
        counted(result.checked, "row"),
        len(result.rows),
        sure,
    )
    if conflicts:
        logger.info(
            "%s have a text that also occurs with another label: see conflicts_with.", counted(conflicts, "row")
        )
    if result.unchecked_labels:
        logger.info("These labels have too few rows to check them: %s.", listed_quoted(result.unchecked_labels))
    for pair in result.confused:
        facts = (*map(quoted, pair["labels"]), pair["confused_rows"], pair["rows"])
        logger.info("%s and %s are taken for each other in %d of their %d rows. Are they one class?", *facts)
