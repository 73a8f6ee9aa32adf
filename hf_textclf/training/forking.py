"""Runs fits side by side in forked processes. Threads would queue for the GIL, and new processes import for seconds."""

import gc
import multiprocessing
import os
import signal
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import torch
from threadpoolctl import threadpool_limits
from tqdm import TMonitor

from hf_textclf.errors import UserError
from hf_textclf.threads import usable_cpus

Item = TypeVar("Item")
Result = TypeVar("Result")

_MOST_LOOKS = 200
_work: Callable[[Any], Any]  # set in each forked process, since a closure cannot be sent to one


def forked_map(work: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """`map(work, items)`, on several CPUs where forking is safe. Whatever `work` changes may be lost."""
    cpus = min(usable_cpus(), torch.get_num_threads())
    if min(cpus, len(items)) < 2 or not can_fork():
        yield from map(work, items)
        return
    # With one process to spare, no CPU is idle while the last item is worked on.
    processes, lifeline = min(cpus + 1, len(items)), os.pipe()
    with ProcessPoolExecutor(processes, multiprocessing.get_context("fork"), _start, (work, *lifeline)) as pool:
        try:
            with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # of libraries' idle threads
                futures = [pool.submit(_run, item) for item in items]
            yield from (future.result() for future in futures)
        except BrokenProcessPool:
            raise UserError("A fold's process was killed. If memory ran out, set OMP_NUM_THREADS=1.") from None
        finally:
            for end in lifeline:
                os.close(end)


def can_fork() -> bool:
    """Another thread may hold a lock that the copy would never see released. CUDA and macOS do not survive a fork."""
    alone = all(each is threading.current_thread() or isinstance(each, TMonitor) for each in threading.enumerate())
    shared = multiprocessing.current_process().daemon or torch.distributed.is_initialized()
    return sys.platform == "linux" and alone and not shared and not torch.accelerator.is_available() and _at_rest()


def _at_rest() -> bool:
    """Wait until the libraries' own threads sleep. One that is just ending may hold the lock of MKL's allocator."""
    before = None
    for _ in range(_MOST_LOOKS):
        with suppress(OSError):  # a thread ended while it was looked at
            tasks = [task for task in Path("/proc/self/task").iterdir() if int(task.name) != threading.get_native_id()]
            states = {task: (task / "stat").read_bytes().rpartition(b")")[2].split()[0] for task in tasks}
            if states == before and set(states.values()) <= {b"S"}:
                return True
            before = states
        time.sleep(0.005)
    return False


def _start(work: Callable[[Any], Any], listening: int, held_by_parent: int) -> None:
    global _work
    _work = work
    gc.freeze()  # or each collection would visit, and so copy, the pages that it shares with the parent
    torch.set_num_threads(1)
    threadpool_limits(1)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent reports it
    os.close(held_by_parent)
    threading.Thread(target=_end_with_parent, args=[listening], daemon=True).start()


def _end_with_parent(listening: int) -> None:
    """The pipe closes when the parent is done, fails or is killed."""
    os.read(listening, 1)
    os._exit(0)


def _run(item: Any) -> Any:
    return _work(item)
