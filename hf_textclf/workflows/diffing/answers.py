"""What the two models answer for the same rows, and which rows that changes, fixes and breaks."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from hf_textclf.evaluation.metrics import Decisions, as_sparse, rows_right
from hf_textclf.evaluation.outcomes import stacked
from hf_textclf.prediction.predictions import WITHHELD
from hf_textclf.prediction.predictor import Predictor
from hf_textclf.workflows.diffing.labels import JointLabels

_TOLERANCE = 0.1  # standard deviations of the predicted values, within which a value counts as unchanged


class Answers(NamedTuple):
    """One model's answers as its users get them, and so under its min_score."""

    decisions: Decisions  # among the joint labels
    scores: np.ndarray | None  # of the best class, for single-label

    @classmethod
    def of(cls, predictor: Predictor, inputs: pa.Table, labels: JointLabels) -> "Answers":
        decisions, scores = [], []
        for part in predictor.stream(inputs if inputs.num_columns > 1 else inputs["text"]):
            decisions.append(as_sparse(part.answers()))
            if part.problem_type == "single":
                scores.append(part.probabilities[np.arange(len(part.logits)), part.decisions])
        return cls(labels.renumbered(stacked(decisions), predictor.labels), stacked(scores) if scores else None)

    def columns(self, rows: np.ndarray, labels: JointLabels) -> dict[str, Any]:
        """The answers for some rows, under the names that `predict` gives them."""
        names, decisions = pa.array(labels.space.names), self.decisions[rows]
        if decisions.ndim == 2:
            return {"labels": pa.ListArray.from_arrays(decisions.indptr, names.take(decisions.indices))}
        if self.scores is None:
            return {"value": decisions}
        return {"label": names.take(pa.array(decisions, mask=decisions == WITHHELD)), "score": self.scores[rows]}


@dataclass(frozen=True)
class Contest:
    """Two models' decisions for the same rows, with the true ones if there are any."""

    labels: JointLabels
    old: Decisions
    new: Decisions
    true: Decisions | None
    tolerance: float | None  # for regression

    @classmethod
    def of(cls, labels: JointLabels, old: Decisions, new: Decisions, true: Decisions | None) -> "Contest":
        is_regression = labels.space.problem_type == "regression"
        return cls(labels, old, new, true, _TOLERANCE * float(np.std([old, new])) if is_regression else None)

    def __len__(self) -> int:
        return self.old.shape[0]

    def select(self, index: Any) -> "Contest":
        """Some rows, or with a pair of indices, some labels of multi-label rows."""
        true = None if self.true is None else self.true[index]
        return replace(self, old=self.old[index], new=self.new[index], true=true)

    @cached_property
    def changed(self) -> np.ndarray:
        return ~rows_right(self.old, self.new) if self.tolerance is None else abs(self.new - self.old) > self.tolerance

    @cached_property
    def gains(self) -> np.ndarray:
        """1 for a row that the new model fixes, -1 for one that it breaks, and else 0."""
        if self.tolerance is None:
            return rows_right(self.new, self.true).astype(int) - rows_right(self.old, self.true)
        closer = abs(self.old - self.true) - abs(self.new - self.true)
        return np.sign(closer).astype(int) * (abs(closer) > self.tolerance)
