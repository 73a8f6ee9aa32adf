"""Trains one of several candidate models within a deadline, and measures its costs. `compare` and `tune` share it."""

import logging
import math
import time
import timeit
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from transformers import TrainerCallback

from hf_textclf.data.labelled import LabelledData
from hf_textclf.data.loading import Splits
from hf_textclf.errors import UserError
from hf_textclf.training.settings import Settings
from hf_textclf.training.train import Trained, train

_TEXTS_TO_TIME, _BYTES_TO_TIME = 5000, 500_000
_OTHER_FILES_BYTES = 80_000  # the code, the card and the config


class OutOfTime(UserError):
    pass


@dataclass(frozen=True)
class Costs:
    training_seconds: float  # of one fit, without the folds
    texts_per_second: float  # on one thread
    megabytes: float


class Clock(TrainerCallback):
    """Stops training at a deadline, which is a `time.time()`, and times the first fit. Any later fits are folds."""

    may_be_forked = True  # it records nothing of a fold

    def __init__(self, deadline: float = math.inf) -> None:
        self.deadline, self.started, self.first_fit_seconds = deadline, time.time(), 0.0
        self.check()

    def check(self, seconds_needed: float = 0) -> None:
        if time.time() + seconds_needed > self.deadline:
            raise OutOfTime("The time ran out. Raise --minutes.")

    def note_fit(self) -> None:
        self.first_fit_seconds = self.first_fit_seconds or time.time() - self.started

    def on_step_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        self.check()

    def on_train_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        self.note_fit()


def run_candidate(
    data: Splits, settings: Settings, deadline: float, callbacks: Sequence[TrainerCallback] = ()
) -> tuple[Trained, Costs]:
    """Train in memory, showing warnings only. The result always has a validation score."""
    clock = Clock(deadline)
    with _warnings_only():
        trained = train(data, settings, callbacks=[clock, *callbacks])
    if "validation" not in trained.scored:
        raise UserError("There are no unseen rows to score it on. Give other rows as --validation.")
    predictor = trained.predictor
    predictor.threads = 1
    speed = texts_per_second(lambda rows: predictor.score(rows.inputs), data.train)
    predictor.threads = None
    return trained, Costs(clock.first_fit_seconds, speed, folder_megabytes(predictor.source.model, predictor.tokenizer))


def texts_per_second(predict: Callable[[LabelledData], object], data: LabelledData) -> float:
    """The speed of the quickest of three calls. Long texts are timed on fewer rows."""
    sample = sample_rows(data, int(np.clip(_BYTES_TO_TIME * len(data) / data.inputs.nbytes, 50, _TEXTS_TO_TIME)))
    return len(sample) / min(timeit.repeat(lambda: predict(sample), number=1, repeat=3))


def sample_rows(data: LabelledData, count: int) -> LabelledData:
    """Random rows, repeated if the data has too few."""
    return data.select(np.resize(np.random.default_rng(0).permutation(len(data)), count))


def folder_megabytes(model: Any, tokenizer: Any) -> float:
    """The size of the folder that the model would be saved as."""
    weights = sum(tensor.nbytes for tensor in model.state_dict().values())
    return (weights + len(tokenizer.backend_tokenizer.to_str(pretty=True).encode()) + _OTHER_FILES_BYTES) / 1e6


@contextmanager
def _warnings_only() -> Iterator[None]:
    """Hide the notes of one run among many, which would all be alike."""
    package = logging.getLogger("hf_textclf")
    before = package.level
    package.setLevel(max(before, logging.WARNING))
    try:
        yield
    finally:
        package.setLevel(before)
