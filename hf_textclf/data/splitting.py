"""Validation splits and cross-validation folds. Neither puts rows of one group on both sides."""

import numpy as np

from hf_textclf.data.hashes import is_among
from hf_textclf.data.labelled import LabelledData
from hf_textclf.data.labels import LabelSpace

_VALUE_BANDS = 10


def split_validation(data: LabelledData, fraction: float) -> tuple[LabelledData, LabelledData | None]:
    """Split into training and validation rows by `data.groups`, leaving every label in training.

    If the data has times, the newest groups are held out. Otherwise the split is stratified by label.
    The validation part is None if `fraction` comes to no row, or no group can be spared.
    """
    _, groups, sizes = np.unique(data.groups, return_inverse=True, return_counts=True)
    fits = sizes <= max(1, fraction * len(data))  # a larger group would be the whole split
    choose = _newest_groups if data.has_times else _stratified_groups
    held_out = is_among(groups, choose(data, groups, fits, fraction))
    if not held_out.any():
        return data, None
    validation = data.select(np.flatnonzero(held_out), name=f"the validation part of {data.name}")
    return data.select(np.flatnonzero(~held_out)), validation


def assign_folds(data: LabelledData, count: int) -> np.ndarray:
    """Return each row's fold, from 0 to `count` - 1. Each label's groups are dealt out to the folds in turn."""
    _, first_rows, groups = np.unique(data.groups, return_index=True, return_inverse=True)
    strata = LabelSpace.of(data).encode(data, sparse=True)[first_rows]
    if strata.ndim == 2:  # by a row's rarest label
        strata = np.ravel(strata.multiply(1 / strata.sum(0).clip(1)).argmax(1))  # a column in SciPy 1.13
    return np.argsort(np.argsort(strata, kind="stable"))[groups] % count


def _stratified_groups(data: LabelledData, groups: np.ndarray, fits: np.ndarray, fraction: float) -> np.ndarray:
    """Choose `fraction` of each label's groups in the order of their hashes, so a growing file keeps its choice."""
    rows, labels = _numbered_labels(data)

    # A group's stratum is its rarest label; one past the last if it has none.
    strata = np.full(len(fits), labels.max(initial=0) + 1)
    np.minimum.at(strata, groups[rows], labels)

    # Rounding the running total keeps the overall share right when there are many small classes.
    quotas = np.diff(np.floor(np.cumsum(np.bincount(strata)) * fraction + 0.5), prepend=0)
    candidates = np.setdiff1d(np.flatnonzero(fits), _last_with_each_label(groups[rows], labels), assume_unique=True)
    candidates = candidates[np.argsort(strata[candidates], kind="stable")]
    rank = np.arange(len(candidates)) - np.searchsorted(strata[candidates], strata[candidates])
    return candidates[rank < quotas[strata[candidates]]]


def _newest_groups(data: LabelledData, groups: np.ndarray, fits: np.ndarray, fraction: float) -> np.ndarray:
    """Choose the groups that began last, until they hold `fraction` of the rows."""
    began = np.full(len(fits), np.inf)
    np.minimum.at(began, groups, data.table["time"].to_numpy())
    newest_first = np.argsort(-began, kind="stable")
    spare = (fits & (began > -np.inf))[newest_first]
    if data.problem_type != "regression":
        rows, labels = _numbered_labels(data)
        spare[_last_with_each_label(np.argsort(newest_first)[groups[rows]], labels)] = False
    candidates = newest_first[spare]
    sizes = np.bincount(groups)[candidates]
    return candidates[np.cumsum(sizes) - sizes / 2 <= fraction * len(data)]


def _last_with_each_label(groups: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The highest group number of each label. These groups stay in training."""
    last = np.zeros(labels.max(initial=0) + 1, np.int64)
    np.maximum.at(last, labels, groups)
    return np.unique(last)


def _numbered_labels(data: LabelledData) -> tuple[np.ndarray, np.ndarray]:
    """The row and number of each label occurrence, rarest label first. For regression, bands of the value."""
    rows, labels = data.label_occurrences()
    if data.problem_type == "regression":
        bands = max(1, min(_VALUE_BANDS, len(data) // 10))
        return rows, np.argsort(np.argsort(labels.to_numpy(), kind="stable")) * bands // len(data)
    codes = labels.dictionary_encode().indices.to_numpy()
    return rows, np.argsort(np.argsort(np.bincount(codes), kind="stable"))[codes]
