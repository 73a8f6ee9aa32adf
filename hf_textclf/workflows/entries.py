"""Trains and measures one entry of a comparison."""

import pickle
import time
import timeit
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from transformers import TrainerCallback

from hf_textclf.data.labelled import LabelledData
from hf_textclf.data.labels import LabelSpace
from hf_textclf.data.loading import Splits
from hf_textclf.errors import UserError
from hf_textclf.evaluation.metrics import main_figures
from hf_textclf.prediction.predictor import Predictor
from hf_textclf.publishing.saving import save_model
from hf_textclf.training.settings import Settings
from hf_textclf.workflows.baseline import Baseline
from hf_textclf.workflows.cross_validation import folds
from hf_textclf.workflows.train import train

_TEXTS_TO_TIME = 5000
_PILOT_ROWS = 2000


@dataclass(frozen=True)
class Entry:
    keys: np.ndarray  # of the rows that were scored: their positions in the source
    predicted: np.ndarray
    true: np.ndarray
    test_figures: dict[str, float]
    training_seconds: float
    texts_per_second: float
    megabytes: float
    folder: Path | None = None


class Clock(TrainerCallback):
    """Ends an entry at the deadline, and times its first fit, which is the model's own. Any others are folds."""

    def __init__(self, deadline: float) -> None:
        self.deadline, self.started, self.seconds = deadline, time.time(), 0.0
        self.check()

    def check(self, seconds_needed: float = 0) -> None:
        if time.time() + seconds_needed > self.deadline:
            raise UserError("The time ran out. Raise --minutes.")

    def stop(self) -> None:
        self.seconds = self.seconds or time.time() - self.started

    def on_step_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        self.check()

    def on_train_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        self.stop()


def network_entry(splits: Splits, settings: Settings, folder: Path, deadline: float) -> Entry:
    """Speed and size are those of the saved model, as `predict` would load it."""
    clock = Clock(deadline)
    trained = train(splits, settings, callbacks=[clock])
    if not (judged := trained.judged.get("validation")):
        raise UserError("There are no unseen rows to score it on. Give other rows as --validation.")
    save_model(trained.predictor, trained.summary, folder)
    predictor = Predictor.from_pretrained(folder, threads=1)
    predictor.warm_up()
    speed = _texts_per_second(lambda data: predictor.score(data.inputs), splits.train)
    size = sum(path.stat().st_size for path in folder.iterdir()) / 1e6
    scored = judged.data.positions, judged.outcomes.predicted, judged.outcomes.true
    return Entry(*scored, trained.summary.metrics.get("test", {}), clock.seconds, speed, size, folder)


def baseline_entry(splits: Splits, deadline: float) -> Entry:
    data, labels = splits.train, LabelSpace.of(splits.train)
    if np.isfinite(deadline) and len(data) > 5 * _PILOT_ROWS:  # a fit cannot be interrupted, so its time is foreseen
        pilot = Clock(deadline)
        Baseline(_sample(data, _PILOT_ROWS), labels)
        pilot.check((time.time() - pilot.started) * len(data) / _PILOT_ROWS)
    clock = Clock(deadline)
    model = Baseline(data, labels)
    clock.stop()
    validation, test = (part and part.select(~np.isin(part.text_keys, data.text_keys)) for part in splits[1:])
    scored = validation or data
    predicted = model.predict(scored)
    fold_of = folds(data) if splits.validation is None else np.zeros(0)
    if not validation and len(set(fold_of)) < 2:
        raise UserError("There are no unseen rows to score it on. Give other rows as --validation.")
    for fold in set(fold_of):
        clock.check()
        predicted[fold_of == fold] = Baseline(data.select(fold_of != fold), labels).predict(
            data.select(fold_of == fold)
        )
    on_test = main_figures(labels.problem_type, model.predict(test), _truth(labels, test)) if test else {}
    speed, size = _texts_per_second(model.predict, data), len(pickle.dumps(model)) / 1e6
    return Entry(scored.positions, predicted, _truth(labels, scored), on_test, clock.seconds, speed, size)


def _truth(labels: LabelSpace, data: LabelledData) -> np.ndarray:
    return labels.encode(data).astype(bool) if labels.problem_type == "multi" else labels.encode(data)


def _sample(data: LabelledData, rows: int) -> LabelledData:
    return data.select(np.resize(np.random.default_rng(0).permutation(len(data)), rows))


def _texts_per_second(predict: Callable[[LabelledData], object], data: LabelledData) -> float:
    """The quickest of three calls. Long texts are timed on fewer rows."""
    sample = _sample(data, int(np.clip(500_000 * len(data) / data.inputs.nbytes, 50, _TEXTS_TO_TIME)))
    return len(sample) / min(timeit.repeat(lambda: predict(sample), number=1, repeat=3))
