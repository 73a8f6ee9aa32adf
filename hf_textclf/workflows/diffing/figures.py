"""Everything that `diff --json` prints."""

from typing import Any

import numpy as np

from hf_textclf.evaluation.figures import with_intervals
from hf_textclf.evaluation.intervals import SIGNIFICANCE, paired_p_value
from hf_textclf.evaluation.metrics import MAIN_FIGURES, Decisions, confusions, higher_is_better, label_figures
from hf_textclf.prediction.predictions import WITHHELD
from hf_textclf.workflows.diffing.answers import Contest

FEWEST_UNSEEN_ROWS = 20  # fewer could hardly show that any model is worse


def change_figures(contest: Contest) -> dict[str, Any]:
    """What needs no labels."""
    labels, changed = contest.labels, int(contest.changed.sum())
    figures: dict[str, Any] = {"problem_type": labels.space.problem_type, "rows": len(contest)}
    figures |= {"changed": changed, "changed_share": changed / len(contest)}
    if contest.tolerance is not None:
        moves = contest.new.astype(float) - contest.old
        means = {"mean_change": float(moves.mean()), "mean_absolute_change": float(abs(moves).mean())}
        return figures | {"tolerance": contest.tolerance} | means
    return figures | {
        "changes": [{"old": labels.name(old), "new": labels.name(new), "rows": n} for old, new, n in _moves(contest)],
        "added_labels": labels.added,
        "removed_labels": labels.removed,
        "without_label": {"old": _without_label(contest.old), "new": _without_label(contest.new)},
    }


def score_figures(contest: Contest, clusters: np.ndarray, seen: tuple[np.ndarray, np.ndarray]) -> dict[str, Any]:
    """What needs labels. The verdict leaves out the rows that either model has `seen`, if enough others are left."""
    kind, unseen = contest.labels.space.problem_type, ~(seen[0] | seen[1])
    figures: dict[str, Any] = {"metric": MAIN_FIGURES[kind][0]} | _comparison(contest, clusters)
    if kind != "regression":
        figures |= _gained_and_lost(contest)
    if not unseen.all():
        figures["seen_rows"] = {"old": int(seen[0].sum()), "new": int(seen[1].sum()), "either": int((~unseen).sum())}
        figures["unseen"] = None
        if unseen.sum() >= FEWEST_UNSEEN_ROWS:
            contest, clusters = contest.select(unseen), clusters[unseen]
            figures["unseen"] = _comparison(contest, clusters)
            figures |= {name: figures["unseen"][name] for name in ("p_value", "verdict")}
    if contest.labels.added or contest.labels.removed:
        figures["shared_labels"] = _on_shared_labels(contest, clusters)
    return figures


def _comparison(contest: Contest, clusters: np.ndarray) -> dict[str, Any]:
    kind = contest.labels.space.problem_type
    old, new = (with_intervals(kind, each, contest.true, clusters) for each in (contest.old, contest.new))
    metric = MAIN_FIGURES[kind][0]
    difference = new[metric] - old[metric]
    p_value = paired_p_value(kind, contest.old, contest.new, contest.true, clusters)
    leaning = "better" if higher_is_better(metric, difference) > 0 else "worse"
    return {
        "rows": len(contest),
        "clusters": int(np.count_nonzero(np.bincount(clusters))),
        "old": old,
        "new": new,
        "fixed": int((contest.gains > 0).sum()),
        "broken": int((contest.gains < 0).sum()),
        "difference": difference,
        "p_value": p_value,
        "verdict": leaning if p_value < SIGNIFICANCE and difference else "unclear",
    }


def _on_shared_labels(contest: Contest, clusters: np.ndarray) -> dict[str, Any] | None:
    """A gain on new labels may hide a loss on those that both models have."""
    shared = contest.labels.shared
    if contest.old.ndim == 2:
        return _comparison(contest.select((slice(None), np.flatnonzero(shared))), clusters)
    rows = np.append(shared, True)[contest.true]  # either model can give no label
    return _comparison(contest.select(rows), clusters[rows]) if rows.any() else None


def _moves(contest: Contest) -> list[tuple[int, int, int]]:
    """(old label, new label, rows), commonest first. For multi-label, a label comes from none or goes to none."""
    if contest.old.ndim == 1:
        return confusions(contest.new[contest.changed], contest.old[contest.changed])
    lost, gained = (contest.old > contest.new).indices, (contest.new > contest.old).indices
    before = np.append(lost, np.full(len(gained), WITHHELD))
    return confusions(np.append(np.full(len(lost), WITHHELD), gained), before)


def _without_label(decisions: Decisions) -> int:
    return int(np.count_nonzero(decisions == WITHHELD if decisions.ndim == 1 else decisions.sum(1) == 0))


def _gained_and_lost(contest: Contest) -> dict[str, list[dict[str, Any]]]:
    """Labels by their rows fixed less those broken. For multi-label, those are the decisions on that label alone."""
    true: Decisions = contest.true
    if true.ndim == 2:
        old_wrong, new_wrong = contest.old != true, contest.new != true
        found = [true.indices, (old_wrong > new_wrong).indices, (new_wrong > old_wrong).indices]
    else:
        found = [true, true[contest.gains > 0], true[contest.gains < 0]]
    count = len(contest.labels.space.names)
    rows, fixed, broken = (np.bincount(each + 1, minlength=count + 1).tolist() for each in found)  # WITHHELD first
    old_f1, new_f1 = (_f1_by_label(each, true) for each in (contest.old, contest.new))
    moved: list[dict[str, Any]] = [
        {"label": contest.labels.name(label), "rows": size, "fixed": up, "broken": down}
        | {"old_f1": old_f1.get(label), "new_f1": new_f1.get(label)}
        for label, size, up, down in zip(range(WITHHELD, count), rows, fixed, broken, strict=True)
    ]
    moved.sort(key=lambda each: -abs(each["fixed"] - each["broken"]))
    return {
        "gained": [each for each in moved if each["fixed"] > each["broken"]],
        "lost": [each for each in moved if each["fixed"] < each["broken"]],
    }


def _f1_by_label(predicted: Decisions, true: Decisions) -> dict[int, float]:
    labels, _, _, f1, _ = label_figures(predicted, true)
    return dict(zip(labels.tolist(), f1.tolist(), strict=True))
