"""The time and the memory of whole processes."""

import subprocess
import sys
import tempfile
import time
from typing import Any

# Linux counts a parent's memory towards its child's peak, so the parent has to be a small one.
MEASURE = """
import resource, subprocess, sys, time
started = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024)
"""


def process_seconds(command: list[object], **options: Any) -> float:
    with tempfile.TemporaryFile() as output:
        started = time.perf_counter()
        subprocess.run(list(map(str, command)), stdout=output, stderr=subprocess.DEVNULL, check=True, **options)
        return time.perf_counter() - started


def seconds_and_bytes(command: list[object]) -> tuple[float, float]:
    measured = subprocess.run([sys.executable, "-c", MEASURE, *map(str, command)], capture_output=True, check=True)
    seconds, peak = map(float, measured.stdout.split())
    return seconds, peak


def peak_memory(command: list[object]) -> str:
    return f"{seconds_and_bytes(command)[1] / 1e6:.0f} MB"
