"""Scores for the training rows themselves, each from a model that did not train on it."""

import logging
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
from transformers import TrainerCallback

from hf_textclf.data.labelled import LabelledData
from hf_textclf.data.labels import LabelSpace
from hf_textclf.data.loading import Splits
from hf_textclf.evaluation.calibration import Evidence
from hf_textclf.training.building import settled
from hf_textclf.training.guest import as_guest
from hf_textclf.training.run_folder import RunFolder
from hf_textclf.training.settings import Settings
from hf_textclf.workflows.fitting import Fit, examples_of

FOLDS = 5
_NOT_FOR_FOLDS = ("report_to", "save_strategy", "save_steps")


@as_guest()
def cross_validate(
    data: LabelledData,
    settings: Settings,
    wanted: np.ndarray | None = None,
    enough_rows: int | None = None,
    callbacks: Sequence[TrainerCallback] = (),
) -> tuple[np.ndarray, Evidence] | None:
    """The rows that were scored, in order, and the evidence on them. None if the data is too small to divide.

    Only the `wanted` rows are scored, and no new fold is begun once `enough_rows` of them have been.
    """
    if data.problem_type != "regression":
        data = replace(data, declared_names=data.label_names)  # a fold may lack a rare label
    trainer = {name: value for name, value in settings.trainer.items() if name not in _NOT_FOR_FOLDS}
    settings = replace(settled(settings, data), trainer=trainer, metric=None)
    fold_of = folds(data)
    parts = [np.flatnonzero((fold_of == fold) & (True if wanted is None else wanted)) for fold in range(FOLDS)]
    parts = [rows for rows in parts if 0 < len(rows) < len(data)]
    if enough_rows:
        parts = parts[: np.searchsorted(np.cumsum([len(rows) for rows in parts]), enough_rows) + 1]
    evidence = []
    for number, rows in enumerate(parts, 1):
        splits = Splits(data.select(np.flatnonzero(fold_of != fold_of[rows[0]])), test=data.select(rows))
        with tempfile.TemporaryDirectory() as scratch, logging_only(logging.ERROR):
            fit = Fit.prepare(splits, settings, RunFolder(scratch), callbacks, title=f"Fold {number} of {len(parts)}")
            fit.run()
        assert splits.test
        examples = examples_of(fit.predictor, splits.test)
        evidence.append(Evidence.of(fit.predictor, examples.ids, examples.targets))
    if not parts:
        return None
    rows = np.concatenate(parts)
    return np.sort(rows), Evidence.joined(evidence).select(np.argsort(rows))


def folds(data: LabelledData) -> np.ndarray:
    """Each row's fold. Copies of a text share one, and each label's texts are dealt out in turn."""
    _, first_rows, groups = np.unique(data.text_keys, return_index=True, return_inverse=True)
    strata = LabelSpace.of(data).encode(data)[first_rows]
    if strata.ndim == 2:  # by a row's rarest label
        strata = np.where(strata > 0, strata.sum(0), np.inf).argmin(1)
    return np.argsort(np.argsort(strata, kind="stable"))[groups] % FOLDS


@contextmanager
def logging_only(level: int) -> Iterator[None]:
    """For one of many fits, whose notes would all be the same."""
    package = logging.getLogger("hf_textclf")
    before = package.level
    package.setLevel(max(before, level))
    try:
        yield
    finally:
        package.setLevel(before)
