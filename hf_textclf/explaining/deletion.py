"""A word's contribution is what the label loses when the word is deleted.

This needs predictions only, so it covers every family, the n-gram path and the calibration alike.
"""

import math

import numpy as np
import torch
from torch import Tensor

from hf_textclf.data.options import ProblemType
from hf_textclf.explaining.words import Words
from hf_textclf.prediction.predictor import Predictor
from hf_textclf.text.token_ids import TokenIds

# Deleting each word from the whole text would be quadratic, so a longer text is read in passages.
PASSAGE_UNITS = 128
_CONTEXT_UNITS = 4  # on each side of a passage, so that "not | good" is not cut in two


def evidence(logits: Tensor, label: int, problem_type: ProblemType) -> Tensor:
    """The label's log-odds, which unlike its probability do not saturate; for regression, the value."""
    if problem_type != "single":
        return logits[:, label]
    return logits[:, label] - torch.cat([logits[:, :label], logits[:, label + 1 :]], dim=1).logsumexp(1)


def word_contributions(predictor: Predictor, words: Words, label: int) -> np.ndarray:
    """[words]. The words of one unit share its contribution equally."""
    contributions = np.zeros(len(words.spans))
    if count := len(words.units):
        for passage in np.array_split(np.arange(count), math.ceil(count / PASSAGE_UNITS)):
            losses = _losses(predictor, words, passage, label)
            for (start, end), loss in zip(words.units[passage], losses, strict=True):
                contributions[start:end] = loss / (end - start)
    return contributions


def _losses(predictor: Predictor, words: Words, passage: np.ndarray, label: int) -> np.ndarray:
    ids, units = words.passage(passage[0] - _CONTEXT_UNITS, passage[-1] + _CONTEXT_UNITS)
    kept = np.vstack([np.ones(len(ids), bool), units != passage[:, None]])  # [whole + deletions, tokens]
    variants = TokenIds.from_offsets(np.broadcast_to(ids, kept.shape)[kept], np.r_[0, kept.sum(1).cumsum()])
    predictions = predictor.score_ids(variants)
    scores = evidence(torch.from_numpy(predictions.logits), label, predictions.problem_type).numpy()
    return scores[0] - scores[1:]
