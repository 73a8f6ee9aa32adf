"""What surrounds a run: the caller's random state is kept, and faults of the settings get one line."""

import random
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch

from hf_textclf.errors import UserError, one_line
from hf_textclf.training.settings import Settings


@contextmanager
def own_randomness() -> Iterator[None]:
    """Trainer seeds the global generators, which would make a caller's later draws repeat."""
    python, numpy = random.getstate(), np.random.get_state()
    try:
        with torch.random.fork_rng(devices=[]):
            yield
    finally:
        random.setstate(python)
        np.random.set_state(numpy)


@contextmanager
def blaming(settings: Settings) -> Iterator[None]:
    """Trainer checks many of its arguments only when it comes to use them."""
    try:
        yield
    except (ArithmeticError, AttributeError, ImportError, LookupError, RuntimeError, TypeError, ValueError) as error:
        if isinstance(error, UserError) or not settings.trainer:
            raise
        raise UserError(
            f"Training failed: {one_line(error)}. Check the Trainer settings that you gave "
            f"({', '.join(settings.trainer)}), and train again with --overwrite."
        ) from error
