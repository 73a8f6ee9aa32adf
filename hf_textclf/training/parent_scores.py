"""Scores the model of --from on the rows that score the new model, which neither has trained on."""

from collections.abc import Mapping

import numpy as np

from hf_textclf.data.labelled import LabelledData
from hf_textclf.evaluation.metrics import main_figures
from hf_textclf.prediction.predictor import Predictor
from hf_textclf.training.plan import Plan


def parent_figures(plan: Plan, splits: Mapping[str, LabelledData]) -> dict[str, dict[str, float]]:
    """By split, its main figures. It is wrong on the `rows_of_new_labels`, and has no score at all in a new task."""
    parent, kind = plan.parent, plan.labels.problem_type
    if not (splits and parent and parent.is_continued_by(plan.labels)):
        return {}
    predictor = Predictor.from_model(parent.cascade or parent.model, parent.tokenizer, follow=False)
    old = len(parent.labels.names)  # its labels come first

    def figures(rows: LabelledData) -> dict[str, float]:
        true = plan.labels.encode(rows)
        decisions = np.concatenate([part.decisions for part in predictor.stream(rows.inputs)])
        if kind == "multi":
            true, decisions = true.astype(bool), np.pad(decisions, [(0, 0), (0, true.shape[1] - old)])
        is_new = true[:, old:].any(1) if kind == "multi" else (true >= old) & (kind == "single")
        return main_figures(kind, decisions, true) | {"rows_of_new_labels": int(is_new.sum())}

    return {name: figures(rows) for name, rows in splits.items()}
