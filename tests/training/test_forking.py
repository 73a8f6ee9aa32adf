"""Folds run side by side in forked processes. Each test has a process of its own, since pytest's may have threads."""

import hashlib
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import psutil
import pytest
import torch

from hf_textclf.training.forking import _at_rest, can_fork

pytestmark = pytest.mark.skipif(sys.platform != "linux" or torch.accelerator.is_available(), reason="it never forks")

SCRIPT = """
import os, signal, threading, time
import numpy as np, pytest, torch
from samples import reviews
from hf_textclf import UserError
from hf_textclf.data.labelled import from_lists
from hf_textclf.data.loading import Splits
from hf_textclf.training import forking
from hf_textclf.training.plan import make_plan
from hf_textclf.training.score import cross_validate
from hf_textclf.training.settings import Settings
from hf_textclf.workflows.candidates import Clock, OutOfTime
from transformers import TrainerCallback

forking.usable_cpus = lambda: 2
torch.set_num_threads(2)
torch.ones(500, 500) @ torch.ones(500, 500)  # OpenMP's threads now exist, and will be missing from the copies
parent = os.getpid()
found = list(forking.forked_map(lambda item: (item, os.getpid()), range(5)))
assert [item for item, _ in found] == list(range(5)) and parent not in dict(found).values()

def fail(item):
    if item:
        time.sleep(600)
    raise UserError("No good.")

with pytest.raises(UserError, match="No good"):
    list(forking.forked_map(fail, range(5)))
with pytest.raises(UserError, match="was killed"):
    list(forking.forked_map(lambda _: os.kill(os.getpid(), signal.SIGKILL), range(2)))

settings = Settings.of({"embeddings": "random", "embedding_dim": 16, "epochs": 2})
plan = make_plan(Splits(from_lists(*reviews(60))), settings)
assert forking.can_fork()
(side_by_side,) = cross_validate(plan, plan.rows.folds)
torch.set_num_threads(1)
(in_turn,) = cross_validate(plan, plan.rows.folds)
np.testing.assert_array_equal(side_by_side.logits, in_turn.logits)

torch.set_num_threads(2)
class Counter(TrainerCallback):
    fits = 0
    def on_train_end(self, *args, **kwargs):
        self.fits += 1

cross_validate(plan, plan.rows.folds, [counter := Counter(), Clock()])
assert counter.fits == len(plan.rows.folds)
cross_validate(plan, plan.rows.folds, [clock := Clock()])
assert not clock.first_fit_seconds  # it ran in the copies
clock.deadline = 0
with pytest.raises(OutOfTime):
    cross_validate(plan, plan.rows.folds, [clock])

list(forking.forked_map(lambda _: (os.write(1, b"working\\n"), time.sleep(600)), range(2)))
"""


def test_forked_folds_give_the_same_results_and_end_with_their_parent():
    paths = os.pathsep.join([str(Path(__file__).parents[1]), *sys.path])
    with subprocess.Popen(
        [sys.executable, "-c", SCRIPT], stdout=subprocess.PIPE, env=os.environ | {"PYTHONPATH": paths}
    ) as process:
        assert [process.stdout.readline(), process.stdout.readline()] == [b"working\n"] * 2
        assert len(psutil.Process(process.pid).children()) == 2
        process.send_signal(signal.SIGKILL)
        assert process.communicate(timeout=30)[0] == b""  # the pipe closes only when the copies have ended too


def test_it_does_not_fork_beside_another_thread():
    found = []
    (thread := threading.Thread(target=lambda: found.append(can_fork()))).start()
    thread.join()
    assert found == [False]


def test_it_waits_for_a_thread_that_runs_native_code(monkeypatch):
    monkeypatch.setattr("hf_textclf.training.forking._MOST_LOOKS", 5)
    busy = threading.Thread(target=hashlib.pbkdf2_hmac, args=("sha256", b"a", b"b", 5_000_000))
    busy.start()
    time.sleep(0.02)
    assert not _at_rest() and busy.is_alive()
    busy.join()
