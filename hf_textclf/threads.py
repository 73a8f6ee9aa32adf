"""Parallel work on threads that end with the call. Unlike a lasting pool, they are safe across `fork`."""

import math
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

# Each holds a container's CPU time and the period that it is for: in cgroup version 2, and in version 1.
QUOTA_FILES = (["/sys/fs/cgroup/cpu.max"], [f"/sys/fs/cgroup/cpu/cpu.cfs_{name}_us" for name in ("quota", "period")])


def usable_cpus() -> int:
    """The least of the CPUs that the process may run on, its container's quota, and OMP_NUM_THREADS."""
    limits = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1]
    for files in QUOTA_FILES:
        with suppress(OSError, ValueError):  # no limit is "max", or -1
            quota, period = map(int, " ".join(Path(file).read_text() for file in files).split())
            limits.append(math.ceil(quota / period))
    with suppress(ValueError):  # Ray and Spark give each task its share in this way
        limits.append(int(os.environ.get("OMP_NUM_THREADS", "")))
    return min(limit for limit in limits if limit > 0)


def parallel_map(work: Callable[[Item], Result], items: Sequence[Item], threads: int | None) -> list[Result]:
    """`list(map(work, items))` on up to `threads` threads."""
    workers = min(threads or usable_cpus(), len(items)) if len(items) > 1 else 1
    if workers == 1:
        return list(map(work, items))
    results, waiting = {}, iter(range(len(items)))

    def work_through_items() -> None:
        try:
            for index in waiting:
                results[index] = work(items[index])
        finally:
            list(waiting)  # after an error or Ctrl-C, the others start nothing more

    # The caller works too. If it waited for each result, it would keep taking the GIL from the others.
    with ThreadPoolExecutor(workers - 1) as pool:
        others = [pool.submit(work_through_items) for _ in range(workers - 1)]
        work_through_items()
    for other in others:
        other.result()
    return [results[index] for index in range(len(items))]


def prefetched(items: Iterator[Item]) -> Iterator[Item]:
    """Yield the items, while another thread produces the next one. No item may be None."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(lambda: next(items, None))
        while (item := coming.result()) is not None:
            coming = pool.submit(lambda: next(items, None))
            yield item
