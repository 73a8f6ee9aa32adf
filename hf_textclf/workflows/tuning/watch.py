"""Watches one trial of a search."""

import logging
import time
from typing import Any, NoReturn

from transformers import TrainerCallback

from hf_textclf.errors import import_extra
from hf_textclf.evaluation.metrics import is_error

optuna = import_extra("optuna", "tune")
logger = logging.getLogger(__name__)

_STAGES = 4  # trials differ in epochs, so they are compared at these shares of their training


class TrialWatch(TrainerCallback):
    """Ends a trial that is too large, is falling behind, or has met the deadline."""

    def __init__(self, trial: Any, deadline: float, megabytes: float | None, must_finish: bool) -> None:
        self.trial = trial
        self.deadline = deadline
        self.megabytes = megabytes
        self.must_finish = must_finish
        self.stage = 0

    def on_train_begin(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        limit = self.megabytes
        if limit and (size := folder_megabytes(kwargs["model"], kwargs["processing_class"])) > limit:
            self.stop(f"{size:.0f} MB is over the limit")

    def on_step_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        if not self.must_finish and time.time() > self.deadline:
            self.stop("the time is up")

    def on_evaluate(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        stage = _STAGES * state.global_step // state.max_steps
        if self.stage < stage < _STAGES:
            self.stage = stage
            name, value = next(iter(kwargs["metrics"].items()))
            self.trial.report(-value if is_error(name) else value, stage)
            if not self.must_finish and self.trial.should_prune():
                self.stop("it fell behind")

    def stop(self, reason: str) -> NoReturn:
        logger.warning("Trial %d stopped: %s.", self.trial.number, reason)
        raise optuna.TrialPruned


def folder_megabytes(model: Any, tokenizer: Any) -> float:
    """The folder's size, with an allowance for the code, card and config."""
    weights = sum(tensor.nbytes for tensor in model.state_dict().values())
    return (weights + len(tokenizer.backend_tokenizer.to_str(pretty=True).encode()) + 80_000) / 1e6
