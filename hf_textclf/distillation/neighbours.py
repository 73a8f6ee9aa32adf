"""Smoothing over a graph of nearest neighbours, as in label propagation (Zhou et al. 2004)."""

import numpy as np

from hf_textclf.distillation.sentence_vectors import unit_rows

_NEIGHBOURS = 10
_TEXTS_A_LABEL_FOR_EACH_NEIGHBOUR = 4  # in a small class, further neighbours would be of other classes
_STEPS = 8


def smoothed(values: np.ndarray, vectors: np.ndarray, share: float, labels: int) -> np.ndarray:
    """Mix each text's `values` with those of the texts whose `vectors` are nearest, which get `share` of the weight."""
    neighbours = min(_NEIGHBOURS, len(vectors) // (_TEXTS_A_LABEL_FOR_EACH_NEIGHBOUR * labels))
    if not neighbours:
        return values
    from sklearn.neighbors import kneighbors_graph  # slow to import, and only few rows need it

    nearest = kneighbors_graph(unit_rows(vectors), neighbours).astype(np.float32)
    links, mixed = nearest + nearest.T, values
    totals = links @ np.ones((len(values), 1), np.float32)
    for _ in range(_STEPS):
        mixed = share * (links @ mixed) / totals + (1 - share) * values
    return mixed
