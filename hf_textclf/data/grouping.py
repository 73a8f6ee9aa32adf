"""Decides which rows must stay on one side of a split."""

import numpy as np
import pyarrow as pa

from hf_textclf.data.near_copies import connected, near_copy_clusters

NO_GROUP = 0  # the key of a row whose cell in the group column is empty
# Near-copies that pass both limits are a template, which new texts will follow too, and are not kept together.
_TEMPLATE_ROWS = 20
_TEMPLATE_SHARE = 0.1


def group_rows(sides: list[pa.ChunkedArray], text_keys: np.ndarray, given: np.ndarray | None = None) -> np.ndarray:
    """Return each row's group: its copies, its near-copies, and the rows with the same `given` key.

    `sides` holds the texts, or the first and the second texts of pairs, which are near-copies only if both are.
    A group is known by the key of its first text, which stays the same when rows are appended.
    """
    count = len(text_keys)
    if not count:
        return text_keys
    near_copy_of = _first_near_copies(sides)
    is_template = np.bincount(near_copy_of)[near_copy_of] > max(_TEMPLATE_ROWS, _TEMPLATE_SHARE * count)
    return text_keys[_first_equal(_joined(np.where(is_template, np.arange(count), near_copy_of), text_keys, given))]


def dependent_rows(
    sides: list[pa.ChunkedArray], text_keys: np.ndarray, given: np.ndarray | None, searched: np.ndarray
) -> np.ndarray:
    """Number the rows from 0, alike for those that count as one piece of evidence.

    They are those of `group_rows`, and the rows of a template too. Near-copies are sought among the rows `searched`.
    """
    near_copy_of = np.arange(len(text_keys))
    if len(searched):
        near_copy_of[searched] = searched[_first_near_copies([texts.take(searched) for texts in sides])]
    return _joined(near_copy_of, text_keys, given)


def _first_near_copies(sides: list[pa.ChunkedArray]) -> np.ndarray:
    count = len(sides[0])
    clusters = np.zeros(count, np.int64)
    for texts in sides:
        clusters = clusters * count + near_copy_clusters(texts)
    return _first_equal(clusters)


def _joined(near_copy_of: np.ndarray, text_keys: np.ndarray, given: np.ndarray | None) -> np.ndarray:
    rows, links = np.arange(len(text_keys)), [_first_equal(text_keys), near_copy_of]
    if given is not None:
        links.append(np.where(given == NO_GROUP, rows, _first_equal(given)))
    return connected(len(rows), np.tile(rows, len(links)), np.concatenate(links))


def _first_equal(values: np.ndarray) -> np.ndarray:
    """For each value, the index at which it first occurs."""
    _, first, inverse = np.unique(values, return_index=True, return_inverse=True)
    return first[inverse]
