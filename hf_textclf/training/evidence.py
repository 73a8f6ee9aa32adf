"""Fits models/evidence.py to the training texts: a token is evidence as far as it is commoner there than in noise."""

import random
import string
import unicodedata
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from tokenizers import Tokenizer

from hf_textclf.models.evidence import NOT_COUNTED, SHORT_TEXT_ALLOWANCE
from hf_textclf.models.loss import MULTI
from hf_textclf.text.token_ids import TokenIds
from hf_textclf.text.tokenizing import TextEncoder
from hf_textclf.text.vocabulary import is_letter

_SAMPLE_TOKENS = 5_000_000
# Noise is any word, each at this frequency, and the pieces of random letters and of random numbers, each at this share.
_WORD_FREQUENCY_IN_NOISE, _SHARE_OF_NOISE = 1e-4, 1 / 3
_NOISE_WORDS = 3000
# A token's frequency in the data is raised by this much, or by less if training has it only a few times.
_LEAST_FREQUENCY, _UNSEEN, _FEW_TIMES = 2.5e-5, 1.5, 5
# A text is trusted in full from this mean, or from a lower one if more than this share of the data's texts need it.
_ENOUGH, _SHARE_DOUBTED = 0.55, 0.05
_MOST_PUNCTUATION_ROWS = 0.02  # with more rows of punctuation alone, it is what the labels depend on
_USUAL_LENGTH_QUANTILE, _LEAST_USUAL_TOKENS = 0.99, 32
_FEW_LABELS = 8  # among more, a long text seldom favours one by chance, so it may be longer


def fit_evidence(model: Any, ids: TokenIds, encoder: TextEncoder, continued: bool = False) -> None:
    """Set a model's token evidence and `usual_tokens` from the ids of real texts.

    A `continued` model keeps the trust that it had.
    """
    config = model.config
    texts = ids.take(slice(None, None, int(ids.lengths.sum()) // _SAMPLE_TOKENS + 1)).apart()
    texts = texts.cut(config.max_tokens).compact()
    rows = np.repeat(np.arange(len(texts)), texts.lengths)
    counts = np.bincount(texts.flat, minlength=config.vocab_size)
    punctuation, emoji = _kinds(encoder.backend, config.vocab_size)
    lengths = np.bincount(rows, ~punctuation[texts.flat], len(texts))
    if np.mean((lengths == 0) & (texts.lengths > 0)) > _MOST_PUNCTUATION_ROWS:
        punctuation, lengths = np.zeros_like(punctuation), texts.lengths
    noise = _noise_frequencies(encoder, counts)

    def from_the_data(counts: np.ndarray) -> np.ndarray:
        """The probability that each token came from the data, and not from noise."""
        frequency = counts / max(len(rows), 1) + _LEAST_FREQUENCY * (counts + _UNSEEN) / (counts + _FEW_TIMES)
        found = np.maximum(frequency / (frequency + noise), _ENOUGH * emoji)
        return found * (np.arange(len(found)) != config.unk_token_id) * ~punctuation

    # With each count lowered by one, the training texts look as new ones will.
    totals, lengths = np.bincount(rows, from_the_data((counts - 1).clip(0))[texts.flat], len(texts)), lengths.clip(1)
    means = (totals / lengths * (1 + SHORT_TEXT_ALLOWANCE / lengths))[totals > 0]
    enough = min(_ENOUGH, np.quantile(means, _SHARE_DOUBTED)) if len(means) else _ENOUGH
    weight = torch.from_numpy(np.where(punctuation, NOT_COUNTED, from_the_data(counts) / enough)).float()
    model.head.evidence.weight.copy_(weight.maximum(model.head.evidence.weight) if continued else weight)
    if config.problem_type == MULTI:
        lengths = texts.presence(config.vocab_size) @ ~punctuation
    else:
        lengths = lengths * max(config.num_labels / _FEW_LABELS, 1)
    usual = int(np.quantile(lengths, _USUAL_LENGTH_QUANTILE))
    config.usual_tokens = max(usual, config.usual_tokens or _LEAST_USUAL_TOKENS)


@lru_cache(1)  # for the folds of a run
def _kinds(backend: Tokenizer, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Which tokens are punctuation, and which are emoji."""
    spellings = [each.strip(" #▁") for each in backend.decode_batch([[index] for index in range(size)], False)]
    emoji = np.array([len(each) == 1 and unicodedata.category(each) == "So" for each in spellings])
    return ~emoji & ~np.array([any(map(is_letter, each)) for each in spellings]), emoji


def _noise_frequencies(encoder: TextEncoder, counts: np.ndarray) -> np.ndarray:
    characters = encoder.backend.decode(np.flatnonzero(counts).tolist()).lower()
    own_letters = "".join(sorted(each for each in set(characters) if each.isalpha() and not each.isascii()))
    frequencies = np.full(len(counts), _WORD_FREQUENCY_IN_NOISE)
    for alphabet in filter(None, (string.ascii_lowercase, string.digits, own_letters)):
        tokens = encoder.encode_all(_random_words(alphabet)).flat
        frequencies += _SHARE_OF_NOISE * np.bincount(tokens, minlength=len(counts)) / max(len(tokens), 1)
    return frequencies


@lru_cache(3)
def _random_words(alphabet: str) -> list[str]:
    draw = random.Random(0)
    return ["".join(draw.choices(alphabet, k=draw.randint(1, 9))) for _ in range(_NOISE_WORDS)]
