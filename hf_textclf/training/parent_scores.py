"""Scores the model of --from on the rows that score the new model, which neither has trained on."""

from collections.abc import Mapping

from hf_textclf.data.labelled import LabelledData
from hf_textclf.evaluation.metrics import as_sparse, main_figures
from hf_textclf.evaluation.outcomes import stacked
from hf_textclf.prediction.predictor import Predictor
from hf_textclf.training.plan import Plan


def parent_figures(plan: Plan, splits: Mapping[str, LabelledData]) -> dict[str, dict[str, float]]:
    """By split, its main figures. It is wrong on the `rows_of_new_labels`, and has no score at all in a new task."""
    parent, kind = plan.parent, plan.labels.problem_type
    if not (splits and parent and parent.is_continued_by(plan.labels)):
        return {}
    predictor = Predictor.from_model(parent.cascade or parent.model, parent.tokenizer, follow=False)

    def figures(rows: LabelledData) -> dict[str, float]:
        true = as_sparse(plan.labels.encode(rows, sparse=True))
        decisions = stacked([as_sparse(part.decisions) for part in predictor.stream(rows.inputs)])
        if kind == "multi":  # its labels come first
            decisions.resize(true.shape)
        lacked = int(parent.lacks_label_of(rows, plan.labels).sum())
        return main_figures(kind, decisions, true) | {"rows_of_new_labels": lacked}

    return {name: figures(rows) for name, rows in splits.items()}
