"""Out-of-fold predictions: each row's comes from a model that did not train on it."""

import logging
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from hf_textclf.data.labelled import LabelledData
from hf_textclf.data.splitting import assign_folds

logger = logging.getLogger(__name__)

FOLDS = 5


class Fold(NamedTuple):
    train: np.ndarray  # positions of rows
    held_out: np.ndarray


def make_folds(data: LabelledData, wanted: np.ndarray | None = None, enough_rows: int | None = None) -> list[Fold]:
    """Up to five folds; none if the data is too small to divide.

    Only the `wanted` rows are scored, and no fold is added once `enough_rows` of them are.
    """
    fold_of, folds, scored = assign_folds(data, FOLDS), [], 0
    for number in range(FOLDS):
        held_out = (fold_of == number) & (True if wanted is None else wanted)
        fold = Fold(np.flatnonzero(fold_of != number), np.flatnonzero(held_out))
        if len(fold.train) and len(fold.held_out) and scored < (enough_rows or np.inf):
            folds.append(fold)
            scored += len(fold.held_out)
    return folds


def scored_rows(folds: Sequence[Fold]) -> np.ndarray:
    """The positions of the rows that the folds hold out, in ascending order."""
    return np.sort(np.concatenate([fold.held_out for fold in folds]))


def out_of_fold(
    folds: Sequence[Fold], predict: Callable[[Fold], Sequence[np.ndarray]], title: str = "", mapper: Any = map
) -> list[np.ndarray]:
    """Gather the arrays that `predict` gives for each fold's held-out rows, in the order of `scored_rows`."""
    rows, gathered = scored_rows(folds), list[np.ndarray]()
    for number, (fold, arrays) in enumerate(zip(folds, mapper(predict, folds), strict=True), 1):
        if title:
            logger.info("%s: fold %d of %d is done.", title, number, len(folds))
        gathered = gathered or [np.empty((len(rows), *each.shape[1:]), each.dtype) for each in arrays]
        for whole, part in zip(gathered, arrays, strict=True):
            whole[np.searchsorted(rows, fold.held_out)] = part
    return gathered
