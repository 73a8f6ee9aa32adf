"""Writes every label's probability as JSON. For 77 labels, Python objects would take longer than the TextCNN does.

Text is copied in whole vectors. What that writes past its end, the next part writes over.
"""

import json
from collections.abc import Sequence
from itertools import count, pairwise
from typing import NamedTuple

import numpy as np

from hf_textclf.kernels.compiling import jit_inline, machine_code
from hf_textclf.kernels.lanes import load, store

_FRACTION_BITS, _BIAS = 23, 127  # of a float32
_DIGITS = 18  # enough for a reader of doubles to get the float32's exact value
_ZERO, _POINT, _OPEN, _CLOSE = b"0.[]"
_VECTOR_BYTES = 64  # which is also room for the longest number
_NULL = np.frombuffer(b"null", np.uint8)
_ZEROS = np.full(_VECTOR_BYTES, _ZERO, np.uint8)
_DIGIT_PAIRS = np.frombuffer(b"".join(b"%02d" % number for number in range(100)), np.uint8)


def _scale(exponent: int) -> tuple[int, int, int]:
    """The decimal places for this exponent, and the factor from significand to digits: whole, and in 2^-32."""
    halvings = _BIAS - max(exponent, 1)
    places = next(places for places in count() if 2 * 10 ** (places + 1) > 10**_DIGITS << halvings)
    whole, fraction = divmod(10**places << 32 >> (halvings + _FRACTION_BITS), 2**32)
    return places, whole, fraction


_SCALES = np.array([_scale(exponent) for exponent in range(_BIAS + 1)], np.int64)


class _Parts(NamedTuple):
    padded: np.ndarray  # uint8 [parts, width]
    lengths: np.ndarray

    @classmethod
    def of(cls, texts: list[str]) -> "_Parts":
        parts = [text.encode() for text in texts]
        width = (max(map(len, parts)) // _VECTOR_BYTES + 1) * _VECTOR_BYTES
        return cls(np.array(parts, f"S{width}").view(np.uint8).reshape(-1, width), np.array(list(map(len, parts))))


class ScoresWriter:
    """Writes a list of {"label", "score"} for each text. Each entry closes with one of `endings`, such as "}"."""

    def __init__(self, labels: Sequence[str], endings: Sequence[str]) -> None:
        starts = _Parts.of([f'{{"label":{json.dumps(label, ensure_ascii=False)},"score":' for label in labels])
        ends = _Parts.of([f"{ending}," for ending in endings])
        self._parts = *starts, *ends
        self._room = 1 + len(labels) * (starts.padded.shape[1] + _VECTOR_BYTES + ends.padded.shape[1])
        numbers, matrix = np.zeros(0, np.int64), np.zeros((0, 0), np.int64)
        examples = matrix.astype(np.uint32), matrix, numbers, numbers.astype(np.uint8), numbers
        self._write = machine_code(_write_lists, *self._parts, *examples)

    def __call__(self, probabilities: np.ndarray, order: np.ndarray, endings: np.ndarray) -> list[memoryview]:
        """`order` is [texts, labels], and `endings` has the index of each text's ending."""
        bits = np.ascontiguousarray(probabilities, np.float32).view(np.uint32)
        order, endings = np.ascontiguousarray(order, np.int64), np.ascontiguousarray(endings, np.int64)
        output, offsets = np.empty(len(order) * self._room, np.uint8), np.zeros(len(order) + 1, np.int64)
        self._write(*self._parts, bits, order, endings, output, offsets)
        written = output.data
        return [written[start:end] for start, end in pairwise(offsets.tolist())]


def _write_lists(
    starts: np.ndarray,
    start_lengths: np.ndarray,
    ends: np.ndarray,
    end_lengths: np.ndarray,
    bits: np.ndarray,
    order: np.ndarray,
    endings: np.ndarray,
    output: np.ndarray,
    offsets: np.ndarray,
) -> None:
    at = 0
    for text, ending in enumerate(endings):
        output[at] = _OPEN
        at += 1
        for label in order[text]:
            _copy(starts, label, output, at)
            at += start_lengths[label]
            at = _write_probability(np.int64(bits[text, label]), output, at)
            _copy(ends, ending, output, at)
            at += end_lengths[ending]
        output[at - 1] = _CLOSE  # over the last comma
        offsets[text + 1] = at


@jit_inline
def _copy(parts: np.ndarray, index: int, output: np.ndarray, at: int) -> None:
    for start in range(0, parts.shape[1], _VECTOR_BYTES):
        store(output, at + start, load(parts, index * parts.shape[1] + start, _VECTOR_BYTES))


@jit_inline
def _write_probability(bits: int, output: np.ndarray, at: int) -> int:
    exponent, significand = bits >> _FRACTION_BITS, bits & (2**_FRACTION_BITS - 1)
    if exponent > _BIAS:  # not a number
        store(output, at, load(_NULL, 0, 4))
        return at + 4
    significand += 2**_FRACTION_BITS if exponent else 0
    digits = np.uint64(significand * _SCALES[exponent, 1] + (significand * _SCALES[exponent, 2] >> 32))
    end = at + 2 + _SCALES[exponent, 0]
    store(output, at, load(_ZEROS, 0, _VECTOR_BYTES))
    for done in range(2, _DIGITS + 1, 2):
        pair, digits = np.int64(digits % np.uint64(100)), digits // np.uint64(100)
        store(output, end - done, load(_DIGIT_PAIRS, 2 * pair, 2))
    output[at], output[at + 1] = _ZERO + (exponent == _BIAS), _POINT
    while end > at + 3 and output[end - 1] == _ZERO:
        end -= 1
    return end
