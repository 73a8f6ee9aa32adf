"""Trainer changes seeds, log levels and accelerate's state for the whole process. A run restores them."""

import gc
import os
import random
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import numpy as np
import torch
import transformers
from accelerate.state import AcceleratorState, GradientState, PartialState

# What full_determinism sets.
_VARIABLES = (
    "CUDA_LAUNCH_BLOCKING",
    "CUBLAS_WORKSPACE_CONFIG",
    "ASCEND_LAUNCH_BLOCKING",
    "HCCL_DETERMINISTIC",
    "FLASH_ATTENTION_DETERMINISTIC",
)


@contextmanager
def preserve_global_state() -> Iterator[None]:
    """Run with gradients on and a fresh accelerate state, and restore the caller's global state afterwards."""
    with ExitStack() as undo:
        undo.callback(random.setstate, random.getstate())
        undo.callback(np.random.set_state, np.random.get_state())
        undo.callback(transformers.logging.set_verbosity, transformers.logging.get_verbosity())
        undo.callback(_set_variables, {name: os.environ.get(name) for name in _VARIABLES})
        undo.callback(torch.set_deterministic_debug_mode, torch.get_deterministic_debug_mode())
        for switch in ("deterministic", "benchmark"):
            undo.callback(setattr, torch.backends.cudnn, switch, getattr(torch.backends.cudnn, switch))
        undo.callback(setattr, torch.backends, "fp32_precision", torch.backends.fp32_precision)  # type: ignore[attr-defined]
        # Making TrainingArguments empties these, which breaks the caller's Accelerator. No public hook reaches them.
        for kind in (PartialState, AcceleratorState, GradientState):
            undo.callback(_refill, kind._shared_state, dict(kind._shared_state))
            kind._shared_state.clear()
        if not gc.get_freeze_count():  # Trainer collects garbage, and would look through all that the imports made
            gc.freeze()
            undo.callback(gc.unfreeze)
        gpus = range(torch.cuda.device_count()) if torch.cuda.is_initialized() else []
        with torch.random.fork_rng(gpus), torch.inference_mode(False), torch.enable_grad():
            yield


def _refill(state: dict, entries: dict) -> None:
    state.clear()
    state.update(entries)


def _set_variables(values: dict[str, str | None]) -> None:
    for name, value in values.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
