"""A diff's figures in words and rounded numbers."""

from typing import Any

from hf_textclf.data.messages import counted, listed
from hf_textclf.evaluation.tables import NAMES, Figure, Table, figure, number, percent, speller

_MOST_ROWS = 10
_VERDICTS = {"better": "the new model is better", "worse": "the new model is worse", "unclear": "no clear difference"}
_NO_LABEL = "(no label)"


def overview(figures: dict[str, Any]) -> list[Figure]:
    rows, clusters = figures["rows"], figures.get("clusters", figures["rows"])
    shown = [Figure("Rows", f"{rows:,}", f"in {clusters:,} independent clusters" if clusters < rows else "")]
    moved = f" move by more than {number(figures['tolerance'])}" if "tolerance" in figures else ""
    shown.append(Figure("Changed", percent(figures["changed_share"]), counted(figures["changed"], "row") + moved))
    if "mean_change" in figures:
        either_way = f"{number(figures['mean_absolute_change'])} either way"
        shown.append(Figure("Mean change", number(figures["mean_change"]), either_way))
    for key in ("added_labels", "removed_labels"):
        if names := figures.get(key):
            shown.append(Figure(key.replace("_", " ").capitalize(), f"{len(names):,}", listed(names)))
    if any((without := figures.get("without_label", {})).values()):
        remark = "wrong, unless no label fits" if figures["verdict"] else ""
        shown.append(Figure("Given no label", f"{without['old']:,} to {without['new']:,}", remark))
    return shown + _scores(figures) if figures["verdict"] else shown


def _scores(figures: dict[str, Any]) -> list[Figure]:
    metric = figures["metric"]
    shown = [figure(figures[side], metric)._replace(name=f"{NAMES[metric]}, {side}") for side in ("old", "new")]
    shown += [Figure(key.capitalize(), counted(figures[key], "row"), "") for key in ("fixed", "broken")]

    def part(name: str, found: dict[str, Any], remark: str) -> Figure:
        scores = " to ".join(speller(metric)(found[side][metric]) for side in ("old", "new"))
        return Figure(name, scores, f"{counted(found['rows'], 'row')}; {remark}")

    judged = ""
    if seen := figures.get("seen_rows"):
        remark = f"{seen['old']:,} by the old model, {seen['new']:,} by the new"
        shown.append(Figure("Seen in training", f"{seen['either']:,}", remark))
        judged = ", on rows that flatter a model which trained on them: give others"
    if unseen := figures.get("unseen"):
        shown.append(part("On unseen rows", unseen, f"{unseen['fixed']:,} fixed, {unseen['broken']:,} broken"))
        judged = ", on the unseen rows"
    if shared := figures.get("shared_labels"):
        shown.append(part("On shared labels", shared, f"{_VERDICTS[shared['verdict']]}, {_p_value(shared)}"))
    return [*shown, Figure("Verdict", _VERDICTS[figures["verdict"]].capitalize(), _p_value(figures) + judged)]


def _p_value(figures: dict[str, Any]) -> str:
    return "p < 0.001" if figures["p_value"] < 0.001 else f"p = {figures['p_value']:.3f}"


def tables(figures: dict[str, Any]) -> list[Table]:
    found = [_labels(f"Labels that {key} most", figures[key]) for key in ("lost", "gained") if figures.get(key)]
    if changes := figures.get("changes"):
        rows = [[each["old"] or _NO_LABEL, each["new"] or _NO_LABEL, f"{each['rows']:,}"] for each in changes]
        found.append(Table("Commonest changes", _cut(rows), ["Old", "New", "Rows"], rows[:_MOST_ROWS], 2))
    return found


def _labels(title: str, labels: list[dict[str, Any]]) -> Table:
    rows = [
        [
            each["label"] or _NO_LABEL,
            *(f"{each[key]:,}" for key in ("rows", "fixed", "broken")),
            *(number(each[key]) for key in ("old_f1", "new_f1")),
        ]
        for each in labels[:_MOST_ROWS]
    ]
    return Table(title, _cut(labels), ["Label", "Rows", "Fixed", "Broken", "Old F1", "New F1"], rows, 1)


def _cut(rows: list[Any]) -> str:
    return f"{_MOST_ROWS} of {len(rows):,}." if len(rows) > _MOST_ROWS else ""
