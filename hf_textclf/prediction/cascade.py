"""The cascade of models/cascade.py, over two compiled stages."""

from collections.abc import Callable
from typing import Any

import numpy as np

from hf_textclf.models.deferral import FADE, label_boundaries, margin_threshold
from hf_textclf.prediction.compiled import CompiledModel
from hf_textclf.prediction.predictions import Predictions, problem_type
from hf_textclf.text.columns import Column, taken, to_utf8
from hf_textclf.text.token_ids import TokenIds


class CascadeEngine:
    is_compiled = True

    def __init__(self, first: CompiledModel, second: CompiledModel) -> None:
        self.first, self.second = first, second
        self.config, self.classes, self.encoder = first.config, first.classes, first.encoder

    def score(self, sides: list[Column], threads: int | None) -> Predictions:
        def ids_of(rows: np.ndarray) -> TokenIds:
            return self.encoder.encode(to_utf8([taken(side, rows) for side in sides], slice(None)), len(sides))

        return self._refined(self.first.score(sides, threads), ids_of, threads)

    def score_ids(self, ids: TokenIds, threads: int | None) -> Predictions:
        return self._refined(self.first.score_ids(ids, threads), ids.take, threads)

    def score_one(self, text: str) -> None:
        return None

    def _refined(
        self, found: Predictions, ids_of: Callable[[np.ndarray], TokenIds], threads: int | None
    ) -> Predictions:
        return with_second_stage(
            found,
            lambda rows: self.second.score_ids(framed(ids_of(rows), self.config, self.second.config), threads).logits,
        )


def with_second_stage(first: Predictions, second_logits: Callable[[np.ndarray], np.ndarray]) -> Predictions:
    """The first stage's predictions, blended with the second's logits for the rows that it defers."""
    config, logits = first.config, first.logits.copy()
    fade = ((margin_threshold(config) - margins(logits, config)) / FADE).clip(0, 1) * first.readable
    if len(rows := np.flatnonzero(fade)):
        a, b = config.stage_weights
        logits[rows] += fade[rows, None] * ((a - 1) * logits[rows] + b * second_logits(rows))
    return Predictions(logits, first.readable, config, first.cut, fade > 0)


def margins(logits: np.ndarray, config: Any) -> np.ndarray:
    """How far each text's logits are from giving other labels."""
    if problem_type(config) == "regression":
        return np.zeros(len(logits), np.float32)
    if problem_type(config) == "multi":
        return np.abs(logits - np.array(label_boundaries(config), np.float32)).min(1)
    second, best = np.partition(logits, -2, axis=1)[:, -2:].T
    return best - second


def framed(ids: TokenIds, config: Any, encoder_config: Any) -> TokenIds:
    """The texts in the second stage's vocabulary: cut to its limit, and between its prefix and its suffix."""
    prefix, frame = config.prefix_length, config.prefix_length + config.suffix_length
    texts = ids.apart().cut(encoder_config.max_tokens and encoder_config.max_tokens - frame).compact()
    places = np.repeat(np.column_stack([texts.starts, texts.starts + texts.lengths]), [prefix, frame - prefix], axis=1)
    flat = np.insert(texts.flat + frame, places.ravel(), np.tile(np.arange(frame), len(texts)))
    result = TokenIds(flat, texts.starts + frame * np.arange(len(texts)), texts.lengths + frame)
    return result if ids.first_lengths is None else result.paired()
