"""From a model's logits to labels, scores and result rows."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import torch

from hf_textclf.data.labels import LabelSpace
from hf_textclf.data.options import ProblemType
from hf_textclf.errors import UserError
from hf_textclf.models.configuration import TextClfConfig
from hf_textclf.models.loss import MULTI, REGRESSION, SINGLE, problem_type

CONFIG_PROBLEM_TYPES: dict[ProblemType, str] = {"single": SINGLE, "multi": MULTI, "regression": REGRESSION}
_SHORT_NAMES = {long: short for short, long in CONFIG_PROBLEM_TYPES.items()}


def label_space(config: TextClfConfig) -> LabelSpace:
    names = tuple(str(name) for _, name in sorted((config.id2label or {}).items()))
    return LabelSpace(names, _SHORT_NAMES[problem_type(config)])


def label_fields(labels: LabelSpace) -> dict[str, Any]:
    """The config fields that `label_space` reads."""
    return {
        "id2label": dict(enumerate(labels.names)),
        "label2id": {name: index for index, name in enumerate(labels.names)},
        "problem_type": CONFIG_PROBLEM_TYPES[labels.problem_type],
    }


@dataclass(frozen=True)
class Predictions:
    logits: np.ndarray  # [texts, labels]
    readable: np.ndarray  # [texts]: False for a text that is empty or has no known token
    config: TextClfConfig

    @classmethod
    def joined(cls, parts: list["Predictions"], config: TextClfConfig) -> "Predictions":
        if len(parts) == 1:
            return parts[0]
        logits = np.concatenate([np.zeros((0, config.num_labels), np.float32), *(part.logits for part in parts)])
        return cls(logits, np.concatenate([np.zeros(0, bool), *(part.readable for part in parts)]), config)

    @cached_property
    def problem_type(self) -> ProblemType:
        return _SHORT_NAMES[problem_type(self.config)]

    @cached_property
    def probabilities(self) -> np.ndarray:
        if self.problem_type == "regression":
            raise UserError("A regression model predicts values, not probabilities. Use predict.")
        logits = torch.from_numpy(self.logits)
        return (logits.sigmoid() if self.problem_type == "multi" else logits.softmax(1)).numpy()

    @cached_property
    def decisions(self) -> np.ndarray:
        """Shaped like `LabelSpace.encode`'s targets: a class index, a row of booleans or a value for each text."""
        if self.problem_type == "single":
            return self.logits.argmax(1)
        if self.problem_type == "regression":
            return self.logits[:, 0]
        return self.probabilities >= np.asarray(self.config.label_thresholds or 0.5, np.float32)

    def table(self, top_k: int | None = None, min_score: float | None = None) -> pa.Table:
        """A result row for each text. Labels that score below `min_score` are withheld."""
        if self.problem_type == "regression":
            if top_k or min_score is not None:
                raise UserError("A regression model has no scores. Leave out --top-k and --min-score.")
            columns = {"value": pa.array(self.decisions)}
        elif self.problem_type == "multi":
            columns = self._ranked(True if top_k else self.decisions, top_k, min_score)
        else:
            scores = self.probabilities[np.arange(len(self.logits)), self.decisions]
            withheld = scores < min_score if min_score else None
            columns = {"label": self._names(pa.array(self.decisions, mask=withheld)), "score": pa.array(scores)}
            if top_k:
                columns |= self._ranked(True, top_k, min_score)
        return pa.table(columns | {"unreadable": pa.array(~self.readable)})

    def _ranked(self, allowed: np.ndarray | bool, top_k: int | None, min_score: float | None) -> dict[str, pa.Array]:
        order = np.argsort(-self.probabilities, axis=1, kind="stable")[:, :top_k]
        kept = np.take_along_axis(allowed & (self.probabilities >= (min_score or 0)), order, 1)
        offsets = np.concatenate([[0], np.cumsum(kept.sum(1))]).astype(np.int32)
        return {
            "labels": pa.ListArray.from_arrays(offsets, self._names(order[kept])),
            "scores": pa.ListArray.from_arrays(offsets, np.take_along_axis(self.probabilities, order, 1)[kept]),
        }

    def _names(self, indices: np.ndarray | pa.Array) -> pa.Array:
        return pa.array(label_space(self.config).names).take(indices)
