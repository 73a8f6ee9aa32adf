"""A validation split for data that comes without one."""

from dataclasses import replace

import numpy as np

from hf_textclf.data.labelled import LabelledData

_VALUE_BANDS = 10


def split_validation(data: LabelledData, fraction: float) -> tuple[LabelledData, LabelledData | None]:
    """A stratified split that keeps copies of a text together and leaves every label in training.

    Each label's texts are taken in the order of their hashes, so a file that grows keeps its held-out texts.
    The validation part is None if the share comes to no row, or none can be spared.
    """
    _, groups, sizes = np.unique(data.text_keys, return_inverse=True, return_counts=True)
    rows, labels = _numbered_labels(data)

    # A group's stratum is its rarest label; one past the last if it has none.
    strata = np.full(len(sizes), labels.max(initial=0) + 1)
    np.minimum.at(strata, groups[rows], labels)

    last_with_label = np.zeros(labels.max(initial=0) + 1, np.int64)
    np.maximum.at(last_with_label, labels, groups[rows])
    spare = sizes <= max(1, fraction * len(data))  # a text repeated more often would be the whole split
    spare[last_with_label] = False

    # Rounding the running total keeps the overall share right when there are many small classes.
    quotas = np.diff(np.floor(np.cumsum(np.bincount(strata)) * fraction + 0.5), prepend=0)
    candidates = np.flatnonzero(spare)
    candidates = candidates[np.argsort(strata[candidates], kind="stable")]
    rank = np.arange(len(candidates)) - np.searchsorted(strata[candidates], strata[candidates])
    held_out = np.isin(groups, candidates[rank < quotas[strata[candidates]]])
    if not held_out.any():
        return data, None
    validation = replace(data.select(np.flatnonzero(held_out)), name=f"the validation part of {data.name}")
    return data.select(np.flatnonzero(~held_out)), validation


def _numbered_labels(data: LabelledData) -> tuple[np.ndarray, np.ndarray]:
    """The row and number of each label occurrence, rarest label first. For regression, bands of the value."""
    rows, labels = data.label_occurrences()
    if data.problem_type == "regression":
        bands = max(1, min(_VALUE_BANDS, len(data) // 10))
        return rows, np.argsort(np.argsort(labels.to_numpy(), kind="stable")) * bands // len(data)
    codes = labels.dictionary_encode().indices.to_numpy()
    return rows, np.argsort(np.argsort(np.bincount(codes), kind="stable"))[codes]
