"""The rows that are most worth labelling next: those that the model finds hardest to decide, each unlike the others."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash

from hf_textclf.data.rows import Rows
from hf_textclf.data.table import Chunk, from_records, to_strings
from hf_textclf.errors import UserError
from hf_textclf.prediction.predictions import Predictions
from hf_textclf.prediction.predictor import Predictor
from hf_textclf.text.values import name_key

_CANDIDATES_PER_ROW = 20
_NEAR_DUPLICATE = 0.8  # the cosine of two texts' sets of four-character pieces
_SKETCH_SIZE = 512
_LABELLED = 2.0  # added to a margin, which is at most 1


def most_uncertain(predictor: Predictor, chunks: Iterable[Rows], count: int) -> tuple[pa.Table, Predictions]:
    """Up to `count` rows, least certain first. Rows with a label are left out, unless every row has one."""
    if predictor.labels.problem_type == "regression":
        raise UserError("A regression model gives no measure of doubt. Leave out --most-uncertain.")
    label_columns = predictor.summary.columns.get("label", []) if predictor.summary else []
    best: dict[str, tuple[float, Any, dict[str, Any]]] = {}  # by text: the margin, the model's input, and the row
    for rows in chunks:
        found = predictor.score(rows.inputs)
        margins = _margins(found) + _LABELLED * _is_labelled(rows.table, label_columns)
        waiting = np.flatnonzero(found.readable)
        _, distinct = np.unique(margins[waiting], return_index=True)  # in order, and without a text's exact copies
        for row in waiting[distinct[: _CANDIDATES_PER_ROW * count]].tolist():
            (given,), (record,) = (part[row : row + 1].to_pylist() for part in (rows.inputs, rows.table))
            best.setdefault(
                " ".join(given.values()) if isinstance(given, dict) else given, (margins[row], given, record)
            )
        best = dict(sorted(best.items(), key=lambda item: item[1][0])[: _CANDIDATES_PER_ROW * count])
    unlabelled = [text for text, (margin, *_) in best.items() if margin < _LABELLED]
    chosen = [best[text] for text in _unlike_each_other(unlabelled or list(best), count)]
    return from_records([record for *_, record in chosen]), predictor.score([given for _, given, _ in chosen])


def _margins(found: Predictions) -> np.ndarray:
    """How far each text is from a change of label, from 0 to 1. For multi-label, from the nearest threshold.

    A text that fits no class has a small gap between its two best scores too, but only because all its scores are low.
    So what counts is how far the runner-up stands above the classes behind it.
    """
    if found.problem_type == "multi":
        return np.abs(found.probabilities - np.asarray(found.config.label_thresholds or 0.5)).min(1)
    second, first = np.partition(found.probabilities, -2, axis=1)[:, -2:].T
    behind = (1 - first - second) / max(found.probabilities.shape[1] - 2, 1)
    return 1 - 2 * (second - behind)


def _is_labelled(table: pa.Table, label_columns: list[str]) -> np.ndarray:
    columns = (to_strings(Chunk(table, np.arange(len(table))).column(name)) for name in label_columns)
    return np.any([np.asarray(pc.match_substring_regex(cells, r"[^][\s]")) for cells in columns], axis=0)


def _unlike_each_other(texts: list[str], count: int) -> list[str]:
    chosen: list[str] = []
    sketches = np.zeros((min(count, len(texts)), _SKETCH_SIZE), np.float32)
    for text in texts:
        sketch = _sketch(text)
        if (sketches[: len(chosen)] @ sketch < _NEAR_DUPLICATE).all():
            sketches[len(chosen)] = sketch
            chosen.append(text)
            if len(chosen) == count:
                break
    return chosen


def _sketch(text: str) -> np.ndarray:
    """A unit vector: each distinct piece adds 1 or -1 at a place that its hash gives."""
    key = f" {name_key(text[:5000])}  "
    hashes = np.array(
        [xxhash.xxh32_intdigest(piece.encode()) for piece in {key[at : at + 4] for at in range(len(key) - 3)}], int
    )
    vector = np.bincount(hashes // 2 % _SKETCH_SIZE, hashes % 2 * 2 - 1, _SKETCH_SIZE)
    return (vector / max(float(np.linalg.norm(vector)), 1)).astype(np.float32)
