"""The figures in words and rounded numbers, so that the terminal and the report say the same."""

from collections.abc import Callable
from typing import Any, NamedTuple

from hf_textclf.evaluation.metrics import MAIN_FIGURES

MOST_CLASSES = 100
_CLASSES_IN_OWN_ORDER = 12
NAMES = {
    "accuracy": "Accuracy",
    "macro_f1": "Macro F1",
    "micro_f1": "Micro F1",
    "hamming_loss": "Hamming loss",
    "expected_calibration_error": "Calibration error",
    "rmse": "RMSE",
    "mae": "MAE",
    "r2": "R²",
    "pearson": "Pearson",
    "spearman": "Spearman",
}


class Figure(NamedTuple):
    name: str
    value: str
    remark: str


class Table(NamedTuple):
    title: str
    note: str
    headings: list[str]
    rows: list[list[str]]
    text_columns: int  # the columns after these are numbers


def overview(figures: dict[str, Any]) -> list[Figure]:
    shown = [_figure(figures, key) for key in NAMES if key in figures]
    shown += [Figure(name, _number(value), "") for name, value in figures.get("metric", {}).items()]
    flaws = [f"{figures['unreadable']:,} unreadable"]
    if figures["truncated"]:
        flaws.append(f"{figures['truncated']:,} cut at max_tokens")
    shown.append(Figure("Rows", f"{figures['rows']:,}", ", ".join(flaws)))
    if figures.get("seen_rows"):
        shown.append(Figure("Seen in training", f"{figures['seen_rows']:,}", "these rows flatter the figures above"))
    if unseen := figures.get("unseen"):
        name, value, remark = _figure(unseen, MAIN_FIGURES[figures["problem_type"]][0])
        shown.append(Figure(f"{name}, unseen", value, f"{unseen['rows']:,} rows; {remark}"))
    return shown


def _figure(figures: dict[str, Any], key: str) -> Figure:
    spelt = _percent if key == "accuracy" else _number
    remarks = ["expected, in 10 bins"] if key == "expected_calibration_error" else []
    if key == "accuracy" and figures.get("problem_type") == "multi":
        remarks.append("all labels right")
    if interval := figures.get(f"{key}_interval"):
        remarks.append("95% interval {} to {}".format(*map(spelt, interval)))
    return Figure(NAMES[key], spelt(figures[key]), "; ".join(remarks))


def tables(figures: dict[str, Any]) -> dict[str, Table]:
    """By the key of the figures that each one shows."""
    makers: dict[str, Callable[[Any], Table]] = {
        "per_class": _per_class,
        "most_confused": _most_confused,
        "coverage": _coverage,
    }
    return {key: make(figures[key]) for key, make in makers.items() if figures.get(key)}


def _per_class(classes: dict[str, dict[str, float]]) -> Table:
    names, note = list(classes), ""
    if len(names) > _CLASSES_IN_OWN_ORDER:
        names = sorted(names, key=lambda name: classes[name]["f1"])[:MOST_CLASSES]
        note = f"{len(names)} of {len(classes):,}, weakest first."
    rows = [
        [name, *(_number(classes[name][key]) for key in ("precision", "recall", "f1")), f"{classes[name]['rows']:,}"]
        for name in names
    ]
    return Table("Scores by class", note, ["Label", "Precision", "Recall", "F1", "Rows"], rows, 1)


def _most_confused(pairs: list[dict[str, Any]]) -> Table:
    rows = [[pair["label"], pair["predicted"], f"{pair['rows']:,}"] for pair in pairs]
    return Table("Most confused", "", ["Label", "Predicted", "Rows"], rows, 2)


def _coverage(steps: list[dict[str, Any]]) -> Table:
    measure = "accuracy" if "accuracy" in steps[0] else "precision"
    # A step that withholds nothing more says nothing new.
    rows = [
        [f"{step['min_score']:.2f}", _percent(step["coverage"]), _percent(step[measure])]
        for before, step in zip([None, *steps], steps, strict=False)
        if not before or (before["coverage"], before[measure]) != (step["coverage"], step[measure])
    ]
    note = "What predict --min-score would give."
    return Table(f"{measure.title()} against coverage", note, ["Min score", "Coverage", measure.title()], rows, 1)


def _percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"


def _number(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:.2g}" if 0 < abs(value) < 0.001 else f"{value:,.{3 if abs(value) < 1000 else 0}f}"
