"""One self-contained HTML page about a model on labelled rows. Its size does not grow with the rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from hf_textclf.data.labelled import LabelledData
from hf_textclf.evaluation.charts import cascade_plot, learning_curves, reliability_plot, value_plot
from hf_textclf.evaluation.figures import all_figures
from hf_textclf.evaluation.intervals import clusters_of
from hf_textclf.evaluation.metrics import Decisions, confusions
from hf_textclf.evaluation.mistakes import SUSPECT, Mistakes
from hf_textclf.evaluation.outcomes import Outcomes
from hf_textclf.evaluation.tables import MOST_CLASSES, overview, tables
from hf_textclf.explaining.explanation import Explanation, explain
from hf_textclf.explaining.pages import render, write_page
from hf_textclf.prediction.predictor import Predictor

REPORT_NAME = "report.html"
MOST_MISTAKES = 12
MOST_SUSPECTS = 30
MOST_CHARACTERS = 600


class Matrix(NamedTuple):
    names: list[str]
    counts: list[list[int]]  # [given, predicted]
    totals: list[int]  # by given class, with the rows whose predicted class is left out
    left_out: int


@dataclass(frozen=True)
class Example:
    sides: tuple[str, ...]  # one text, or the two of a pair
    cut: bool
    given: str
    predicted: str
    label: str | None  # the one at issue
    score: float | None
    suspect: bool

    @property
    def text(self) -> str:
        return "\n".join(self.sides)

    def explanation(self, predictor: Predictor) -> Explanation:
        return explain(predictor, self.sides if len(self.sides) > 1 else self.text, self.label, words_only=True)


def write_report(
    path: Path,
    predictor: Predictor,
    data: LabelledData,
    outcomes: Outcomes,
    title: str,
    history: Sequence[dict[str, float]] = (),
    figures: dict[str, Any] | None = None,
) -> None:
    figures, kind = (
        figures or all_figures(outcomes, clusters_of(data), predictor.config.min_score),
        outcomes.labels.problem_type,
    )
    mistakes = Mistakes.of(outcomes)
    worst, suspects = mistakes.worst(MOST_MISTAKES), mistakes.suspects()
    unlisted = suspects[~np.isin(suspects, worst)]

    def examples(picked: np.ndarray) -> list[Example]:
        return [_example(data, outcomes, mistakes, each) for each in picked]

    fit = value_plot(outcomes) if kind == "regression" else reliability_plot(figures["reliability"])
    page = render(
        "evaluation/templates/report.jinja",
        title=title,
        model=predictor.config.model_type,
        kind=kind,
        overview=overview(figures),
        tables=tables(figures),
        charts=[*learning_curves(history), fit, *cascade_plot(predictor.summary.cascade if predictor.summary else {})],
        bins=figures.get("reliability", []),
        matrix=_matrix(outcomes) if kind == "single" else None,
        mistakes=[(each, each.explanation(predictor)) for each in examples(worst)],
        suspects=examples(unlisted[:MOST_SUSPECTS]),
        suspects_above=len(suspects) - len(unlisted),
        suspect_count=len(suspects),
    )
    write_page(path, page)


def _matrix(outcomes: Outcomes) -> Matrix:
    """Of too many classes, those with the most errors are kept."""
    cells = {(given, said): rows for given, said, rows in confusions(outcomes.predicted, outcomes.true)}
    both, wrong = np.stack([outcomes.true, outcomes.predicted]), outcomes.true != outcomes.predicted
    present, count = np.unique(both), len(outcomes.labels.names)
    errors = np.bincount(both[:, wrong].ravel(), minlength=count)[present]
    shown = np.sort(present[np.argsort(-errors, kind="stable")[:MOST_CLASSES]]).tolist()
    return Matrix(
        names=[outcomes.labels.names[label] for label in shown],
        counts=[[cells.get((given, said), 0) for said in shown] for given in shown],
        totals=np.bincount(outcomes.true, minlength=count)[shown].tolist(),
        left_out=len(present) - len(shown),
    )


def _example(data: LabelledData, outcomes: Outcomes, mistakes: Mistakes, item: int) -> Example:
    row, label = int(mistakes.rows[item]), int(mistakes.labels[item])
    names, kind = outcomes.labels.names, outcomes.labels.problem_type
    sides = [column[row].as_py() for column in data.sides]

    def spelt(decisions: Decisions) -> str:
        if kind == "multi":
            return ", ".join(names[each] for each in decisions[[row]].indices) or "(none)"
        return f"{decisions[row]:.4g}" if kind == "regression" else names[decisions[row]]

    return Example(
        sides=tuple(side[:MOST_CHARACTERS] for side in sides),
        cut=max(map(len, sides)) > MOST_CHARACTERS,
        given=spelt(outcomes.true),
        predicted=spelt(outcomes.predicted),
        label=None if kind == "regression" else names[label],
        score=None if kind == "regression" else float(outcomes.scores[(row, label) if kind == "multi" else row]),
        suspect=bool(mistakes.suspicion[item] >= SUSPECT),
    )
