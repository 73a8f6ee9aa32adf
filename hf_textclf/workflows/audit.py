"""Which labels are wrong? Every row is scored by a model that did not train on it."""

import logging
from dataclasses import dataclass
from typing import Any

import numpy as np

from hf_textclf.data.inspection import conflicting_rows
from hf_textclf.data.labelled import LabelledData, from_lists
from hf_textclf.data.labels import LabelSpace
from hf_textclf.data.loading import check_trainable, load_with_records
from hf_textclf.data.messages import counted, quoted
from hf_textclf.errors import UserError
from hf_textclf.evaluation.calibration import Evidence, calibrate
from hf_textclf.evaluation.metrics import confusions
from hf_textclf.evaluation.mistakes import Mistakes
from hf_textclf.evaluation.outcomes import Outcomes
from hf_textclf.models.configuration import TextClfConfig
from hf_textclf.prediction.predictions import label_fields
from hf_textclf.training.settings import Settings
from hf_textclf.workflows.cross_validation import cross_validate
from hf_textclf.workflows.opinions import SHARE_OF_SLIPS, pooled_logits

logger = logging.getLogger(__name__)

_MOST_CONFLICTS_SHOWN = 10


@dataclass(frozen=True)
class Audit:
    rows: list[dict[str, Any]]  # the suspects, likeliest mistake first
    confused: list[dict[str, Any]]  # pairs of classes that the model cannot tell apart
    checked: int


def audit(data: Any, labels: Any = None, **settings: Any) -> Audit:
    """`data` is a file, folder, Hub id, Dataset or DataFrame, or texts with `labels`. Settings are those of `train`."""
    chosen = Settings.of(settings)
    if chosen.start_from:
        raise UserError("A model given with --from may have learnt the very labels to be checked. Leave it out.")
    if labels is None:
        rows, records = load_with_records(data, chosen.reading)
    else:
        rows, records = from_lists(data, labels, chosen.reading.problem_type), lambda row: {}
    check_trainable(rows)
    if not (found := cross_validate(rows, chosen)):
        raise UserError(f"{rows.name} has too few different texts to check one against the others. Add rows.")
    outcomes = _outcomes(rows, chosen, found[1])
    scores, is_doubted = _doubts(outcomes)
    conflicts = {row: group for group in conflicting_rows(rows) for row in group.tolist()}
    is_doubted[list(conflicts)] = True
    order = [row for row in np.argsort(-scores, kind="stable").tolist() if is_doubted[row]]
    lines, suspects = rows.lines, []
    for row, cells in zip(order, rows.select(order).table.to_pylist(), strict=True):
        others = conflicts.get(row, np.zeros(0, int))[: _MOST_CONFLICTS_SHOWN + 1]
        ours = {name: cells[name] for name in ("line", "text", "text_pair", "label") if name in cells} | {
            "suggested_label": _suggestion(outcomes, row),
            "score": round(float(scores[row]), 6),
            "conflicts_with": lines[others[others != row]].tolist(),
        }
        suspects.append(ours | _own_columns(records(cells["row"]), ours, rows))
    result = Audit(suspects, _confused(outcomes), len(rows))
    _report(result, len(conflicts))
    return result


def _outcomes(data: LabelledData, settings: Settings, evidence: Evidence) -> Outcomes:
    labels = LabelSpace.of(data)
    config = TextClfConfig(**label_fields(labels))
    if labels.problem_type == "single":
        evidence = evidence._replace(logits=pooled_logits(data, settings, evidence))
    elif labels.problem_type == "multi":
        calibrate(config, evidence)
    return Outcomes.gathered(labels, evidence.targets, [evidence.predictions(config)])


def _doubts(outcomes: Outcomes) -> tuple[np.ndarray, np.ndarray]:
    """A score from 0 to 1 for each row, and whether the model disagrees with its label."""
    mistakes, kind = Mistakes.of(outcomes), outcomes.labels.problem_type
    scores, is_doubted = np.zeros(len(outcomes)), np.zeros(len(outcomes), bool)
    is_doubted[mistakes.rows[mistakes.suspects()] if kind == "regression" else mistakes.rows] = True
    if kind == "single":
        scores = _chance_of_a_slip(outcomes) * outcomes.readable
    elif kind == "multi":  # rows that pass confident learning's test come first
        scores[mistakes.rows] = (mistakes.severity + (mistakes.suspicion > 0)) / 2
    else:
        scores[mistakes.rows] = mistakes.suspicion.clip(0) / mistakes.severity
    return scores, is_doubted


def _chance_of_a_slip(outcomes: Outcomes) -> np.ndarray:
    """By Bayes' rule, if a slip gives any other class alike.

    A model is too sure between classes that resemble each other. So a label's probability is averaged with that of the
    classes which share rows with it.
    """
    assert outcomes.probabilities is not None
    probabilities = outcomes.probabilities
    together = probabilities.T @ probabilities  # [classes, classes]
    together /= together.sum(1, keepdims=True).clip(1e-30)
    by_neighbours = np.einsum("rc,rc->r", probabilities, together.T[outcomes.true])
    support = np.sqrt(outcomes.true_scores.astype(float) * by_neighbours)
    slip = SHARE_OF_SLIPS * (1 - support) / (probabilities.shape[1] - 1)
    return slip / (slip + (1 - SHARE_OF_SLIPS) * support)


def _suggestion(outcomes: Outcomes, row: int) -> Any:
    predicted, names = outcomes.predicted[row], outcomes.labels.names
    if outcomes.labels.problem_type == "regression":
        return float(str(predicted))
    return [names[index] for index in np.flatnonzero(predicted)] if predicted.ndim else names[predicted]


def _own_columns(record: dict[str, Any], ours: dict[str, Any], data: LabelledData) -> dict[str, Any]:
    """One that has a name of ours, and is not that very column, is called input_NAME."""
    shown = {role for role, names in data.reading.choices().items() if names == [role]}
    return {f"input_{name}" if name in ours else name: cell for name, cell in record.items() if name not in shown}


def _confused(outcomes: Outcomes) -> list[dict[str, Any]]:
    """Pairs where most rows of one class, or a third of the rows of both, are taken for the other."""
    if outcomes.labels.problem_type != "single":
        return []
    names, sizes = outcomes.labels.names, np.bincount(outcomes.true, minlength=len(outcomes.labels.names))
    taken = {(given, found): rows for given, found, rows in confusions(outcomes.predicted, outcomes.true)}
    pairs: dict[frozenset[int], dict[str, Any]] = {}
    for (given, found), rows in taken.items():
        both, size = rows + taken.get((found, given), 0), int(sizes[given] + sizes[found])
        if given != found and both >= 3 and (2 * rows > sizes[given] or 3 * both >= size):
            pair = {"labels": [names[given], names[found]], "confused_rows": both, "rows": size}
            pairs.setdefault(frozenset((given, found)), pair)
    return sorted(pairs.values(), key=lambda pair: -pair["confused_rows"] / pair["rows"])


def _report(result: Audit, conflicts: int) -> None:
    sure = sum(row["score"] >= 0.5 for row in result.rows)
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
    for pair in result.confused:
        facts = (*map(quoted, pair["labels"]), pair["confused_rows"], pair["rows"])
        logger.info("%s and %s are taken for each other in %d of their %d rows. Are they one class?", *facts)
