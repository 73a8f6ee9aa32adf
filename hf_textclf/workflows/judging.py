"""A run's scores. They come from rows that the model neither trained on nor was calibrated on."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from hf_textclf.data.labelled import LabelledData
from hf_textclf.evaluation.calibration import Evidence, calibrate, fair_predictions
from hf_textclf.evaluation.intervals import intervals
from hf_textclf.evaluation.named_metric import NamedMetric
from hf_textclf.evaluation.outcomes import Outcomes
from hf_textclf.prediction.predictor import Predictor

HELD_OUT, CROSS_VALIDATION = "held-out", "cross-validation"


@dataclass(frozen=True)
class Judged:
    data: LabelledData
    outcomes: Outcomes
    method: str = HELD_OUT

    @classmethod
    def while_calibrating(
        cls, predictor: Predictor, data: LabelledData, evidence: Evidence, method: str, wanted: bool
    ) -> "Judged":
        """Calibrates the model on all of the evidence, if that is `wanted`, but no row's own score on that row."""
        config, labels = predictor.model.config, predictor.labels
        if not wanted:
            return cls(data, Outcomes.gathered(labels, evidence.targets, [evidence.predictions(config)]), method)
        rows, predictions = fair_predictions(config, evidence)
        calibrate(config, evidence)
        return cls(
            data, Outcomes.gathered(labels, evidence.targets[rows], predictions).select(np.argsort(rows)), method
        )

    def metrics(self, metric: NamedMetric | None) -> dict[str, float]:
        return self.outcomes.main_figures() | (metric.figures(self.outcomes) if metric else {})


def score_facts(predictor: Predictor, judged: Judged | None, whole: LabelledData | None) -> dict[str, Any]:
    """What stands beside a split's scores in the summary. `whole` is the split with any rows that were trained on."""
    facts: dict[str, Any] = {"rows": 0, "intervals": {}, "method": HELD_OUT, "seen_rows": 0, "whole": {}}
    if judged:
        outcomes = judged.outcomes
        found = intervals(predictor.labels.problem_type, outcomes.predicted, outcomes.true, outcomes.main_figures())
        facts |= {"rows": len(outcomes), "intervals": found, "method": judged.method}
    if whole and (seen := len(whole) - (facts["rows"] if facts["method"].startswith(HELD_OUT) else 0)):
        facts |= {"seen_rows": seen, "whole": Outcomes.of(predictor, whole).main_figures()}
    return facts
