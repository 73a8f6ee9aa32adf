"""--metric: any metric of the evaluate library, by its name on the Hub or the path of its script."""

import inspect
import tempfile
from numbers import Real
from pathlib import Path
from typing import Any

from hf_textclf.data.labels import LabelSpace
from hf_textclf.errors import explained
from hf_textclf.evaluation.metrics import MAIN_FIGURES
from hf_textclf.evaluation.outcomes import Outcomes


class NamedMetric:
    """Classes are given to it as their positions among the model's labels. Of two, the second is the positive one."""

    def __init__(self, source: str, labels: LabelSpace) -> None:
        import evaluate  # it takes a second to import

        self.source = source
        self.many_classes = labels.problem_type == "single" and len(labels.names) > 2
        self.multi = labels.problem_type == "multi"
        # The library's own metrics shape their inputs by these two names.
        shape = "multilabel" if self.multi else "multiclass" if self.many_classes else None
        remedy = "Give the path of a metric's script, or a metric's name if the Hub is in reach"
        with explained(f"The metric {source} cannot be loaded", remedy), tempfile.TemporaryDirectory() as scratch:
            self.metric = evaluate.load(str(Path(source).expanduser()), shape, cache_dir=scratch, keep_in_memory=True)

    @classmethod
    def of(cls, source: str | None, labels: LabelSpace) -> "NamedMetric | None":
        """None for a figure that is reported in any case."""
        return cls(source, labels) if source and source not in MAIN_FIGURES[labels.problem_type] else None

    def figures(self, outcomes: Outcomes) -> dict[str, float]:
        """Those of its results that are single numbers. The outcomes need their `probabilities`."""
        with explained(f"The metric {self.source} cannot score these rows", "Choose one for this type of problem"):
            results = self.metric.compute(**self._inputs(outcomes))
        return {name: float(value) for name, value in results.items() if isinstance(value, Real)}

    def _inputs(self, outcomes: Outcomes) -> dict[str, Any]:
        true, predicted = (each.toarray() if self.multi else each for each in (outcomes.true, outcomes.predicted))
        inputs: dict[str, Any] = {"references": true * 1, "predictions": predicted * 1}  # booleans as 0 and 1
        taken = inspect.signature(self.metric._compute).parameters
        scored = "prediction_scores" in taken or self.metric.name == "brier_score"
        if scored and (scores := outcomes.probabilities) is not None:
            del inputs["predictions"]
            name = "prediction_scores" if "prediction_scores" in taken else "predictions"
            inputs[name] = scores if self.multi or self.many_classes else scores[:, 1]
        options = {"average": "macro", "multi_class": "ovr"} if self.multi or self.many_classes else {}
        return inputs | {name: value for name, value in options.items() if name in taken}
