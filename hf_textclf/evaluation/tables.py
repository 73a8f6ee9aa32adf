"""The figures in words and rounded numbers, so that the terminal and the report say the same."""

from collections.abc import Callable
from typing import Any, NamedTuple

from hf_textclf.evaluation.metrics import MAIN_FIGURES, higher_is_better

MOST_CLASSES = 100
_CLASSES_IN_OWN_ORDER = 12
_LONGEST_VALUE = 100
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
    shown = [figure(figures, key) for key in NAMES if key in figures]
    shown += [Figure(name, number(value), "") for name, value in figures.get("metric", {}).items()]
    flaws = [f"{figures['unreadable']:,} unreadable"]
    if figures["truncated"]:
        flaws.append(f"{figures['truncated']:,} cut at max_tokens")
    if figures["clusters"] < figures["rows"]:
        flaws.append(f"in {figures['clusters']:,} independent clusters")
    shown.append(Figure("Rows", f"{figures['rows']:,}", ", ".join(flaws)))
    if others := figures.get("other_rows"):
        shown.append(Figure("Other rows", f"{others:,}", "they fit no label, and count only as caught or not"))
    if (min_score := figures.get("min_score")) is not None:
        step = next(step for step in figures["coverage"] if step["min_score"] == min_score)
        shown.append(Figure("Min score", f"{min_score:.4g}", withholding_text(step)))
    if figures.get("seen_rows"):
        shown.append(Figure("Seen in training", f"{figures['seen_rows']:,}", "these rows flatter the figures above"))
    if unseen := figures.get("unseen"):
        name, value, remark = figure(unseen, MAIN_FIGURES[figures["problem_type"]][0])
        shown.append(Figure(f"{name}, unseen", value, f"{unseen['rows']:,} rows; {remark}"))
    return shown


def withholding_text(step: dict[str, Any]) -> str:
    """One of `coverage`'s steps, in words."""
    right = percent(step.get("accuracy", step.get("precision")))
    caught = f"; {percent(step['other_caught'])} of other rows get none" if "other_caught" in step else ""
    return f"{percent(step['coverage'])} of rows get a label, {right} of them right{caught}"


def figure(figures: dict[str, Any], key: str) -> Figure:
    spelt = speller(key)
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
    found = {key: make(figures[key]) for key, make in makers.items() if figures.get(key)}
    return ({"slices": _slices(figures)} if "slices" in figures else {}) | found


def _slices(figures: dict[str, Any]) -> Table:
    slices, (main, second, _) = figures["slices"], MAIN_FIGURES[figures["problem_type"]]
    count, notes = len(slices) + figures["slices_left_out"], []
    if period := figures["by_period"]:
        notes.append(f"Each slice is a {period}.")
    elif count > _CLASSES_IN_OWN_ORDER:
        slices = sorted(slices, key=lambda each: -each["rows"])[:MOST_CLASSES]
        slices = sorted(slices, key=lambda each: higher_is_better(main, each[main]))
        notes.append(
            f"The largest {len(slices)} of {count:,}, weakest first." if count > len(slices) else "Weakest first."
        )
    rows = [
        [
            "(empty)" if each["value"] is None else each["value"][:_LONGEST_VALUE],
            speller(main)(each[main]),
            " to ".join(map(speller(main), each[f"{main}_interval"] or [None])),
            number(each[second]),
            f"{each['rows']:,}",
        ]
        for each in slices
    ]
    headings = [figures["by"], NAMES[main], "95% interval", NAMES[second], "Rows"]
    return Table(f"Scores by {figures['by']}", " ".join(notes), headings, rows, 1)


def _per_class(classes: dict[str, dict[str, float]]) -> Table:
    names, note = list(classes), ""
    if len(names) > _CLASSES_IN_OWN_ORDER:
        names = sorted(names, key=lambda name: classes[name]["f1"])[:MOST_CLASSES]
        note = f"{len(names)} of {len(classes):,}, weakest first."
    rows = [
        [name, *(number(classes[name][key]) for key in ("precision", "recall", "f1")), f"{classes[name]['rows']:,}"]
        for name in names
    ]
    return Table("Scores by class", note, ["Label", "Precision", "Recall", "F1", "Rows"], rows, 1)


def _most_confused(pairs: list[dict[str, Any]]) -> Table:
    counts = ("rows", "reverse_rows", "both_ways")
    rows = [[pair["label"], pair["predicted"], *(f"{pair[key]:,}" for key in counts)] for pair in pairs]
    note = "Rows of A that were taken for B, and the reverse."
    return Table("Most confused", note, ["A", "B", "A as B", "B as A", "Both"], rows, 2)


def _coverage(steps: list[dict[str, Any]]) -> Table:
    names = [name for name in steps[0] if name != "min_score"]
    shares = [[percent(step[name]) for name in names] for step in steps]
    # A step that withholds nothing more says nothing new.
    rows = [
        [f"{step['min_score']:.4g}", *cells]
        for step, cells, before in zip(steps, shares, [None, *shares], strict=False)
        if cells != before
    ]
    headings = [name.replace("_", " ").capitalize() for name in ("min_score", *names)]
    return Table(f"{headings[2]} against coverage", "What --min-score would give.", headings, rows, 1)


def speller(key: str) -> Callable[[float | None], str]:
    return percent if key == "accuracy" else number


def percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"


def number(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:.2g}" if 0 < abs(value) < 0.001 else f"{value:,.{3 if abs(value) < 1000 else 0}f}"
