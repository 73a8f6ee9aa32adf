"""Runs batches side by side, each on its own share of torch's threads.

A batch is many small operations. Splitting each of them across cores wastes time on hand-offs, and stalls badly when
another program is using one of the cores.
"""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import torch

Item = TypeVar("Item")
Result = TypeVar("Result")

# More workers than this would mostly wait for the interpreter lock.
MAX_WORKERS = 4
_setting_threads = threading.Lock()


def side_by_side(work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    with _setting_threads:
        threads = torch.get_num_threads()
    workers = min(threads, MAX_WORKERS, len(items))
    if workers <= 1:
        return [work(item) for item in items]
    ready = threading.Barrier(workers + 1)

    def take_share() -> None:
        torch.get_num_threads()  # a thread's first call into torch resets its count, so that call comes first
        torch.set_num_threads(threads // workers)
        ready.wait()

    pool = ThreadPoolExecutor(workers)
    try:
        # The count belongs to each thread, but the last value set is also the default for new threads.
        with _setting_threads:
            for _ in range(workers):
                pool.submit(take_share)
            ready.wait()
            torch.set_num_threads(threads)
        return list(pool.map(work, items))
    finally:
        ready.abort()
        pool.shutdown(cancel_futures=True)
