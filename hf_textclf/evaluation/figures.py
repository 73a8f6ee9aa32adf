"""Everything that `evaluate --json` prints."""

from typing import Any

from hf_textclf.evaluation.confidence import calibration_error, coverage, reliability
from hf_textclf.evaluation.metrics import LabelCounts, confusions, correlations, main_figures, wilson_interval
from hf_textclf.evaluation.outcomes import Outcomes

MOST_CONFUSED = 10


def all_figures(outcomes: Outcomes) -> dict[str, Any]:
    kind, predicted, true = outcomes.labels.problem_type, outcomes.predicted, outcomes.true
    figures: dict[str, Any] = {"rows": len(outcomes), "problem_type": kind, **main_figures(kind, predicted, true)}
    figures["unreadable"] = int((~outcomes.readable).sum())
    if kind == "regression":
        return figures | correlations(predicted, true)
    bins = reliability(outcomes)
    figures |= {
        "accuracy_interval": wilson_interval(figures["accuracy"], len(outcomes)),
        "expected_calibration_error": calibration_error(bins),
        "per_class": _per_class(outcomes),
        "coverage": coverage(outcomes),
        "reliability": bins,
    }
    if kind == "multi":
        return figures | {"hamming_loss": float((predicted != true).mean())}
    names = outcomes.labels.names
    mixed_up = [pair for pair in confusions(predicted, true) if pair[0] != pair[1]][:MOST_CONFUSED]
    return figures | {
        "most_confused": [{"label": names[given], "predicted": names[said], "rows": n} for given, said, n in mixed_up]
    }


def _per_class(outcomes: Outcomes) -> dict[str, dict[str, float]]:
    counts = LabelCounts.of(outcomes.predicted, outcomes.true)
    columns = {"precision": counts.precision, "recall": counts.recall, "f1": counts.f1, "rows": counts.true}
    return {
        outcomes.labels.names[label]: {name: column[label].item() for name, column in columns.items()}
        for label in counts.present
    }
