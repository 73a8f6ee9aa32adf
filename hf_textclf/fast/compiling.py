from collections.abc import Callable
from contextlib import suppress
from typing import Any

from numba import njit


def compiled(function: Callable[..., Any]) -> Any:
    """Machine code, made at the first call and kept on disk."""
    kernel = njit(nogil=True, error_model="numpy")(function)
    with suppress(RuntimeError):  # where no folder can be written, each process compiles for itself
        kernel.enable_caching()
    return kernel
