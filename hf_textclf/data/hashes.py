"""Sets of hashes as sorted arrays. For millions of them, sorting is many times as fast as NumPy's hash table."""

import numpy as np


def distinct(values: np.ndarray) -> np.ndarray:
    """As np.unique."""
    ordered = np.sort(values)
    return np.concatenate([ordered[:1], ordered[1:][ordered[1:] != ordered[:-1]]])


def is_among(values: np.ndarray, others: np.ndarray) -> np.ndarray:
    """As np.isin."""
    if not len(ordered := np.sort(others)):
        return np.zeros(len(values), bool)
    return ordered.take(np.searchsorted(ordered, values), mode="clip") == values
