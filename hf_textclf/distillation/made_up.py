"""Texts made up from what a model holds, which stand in for the rows that it was trained on."""

import copy
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, softmax

from hf_textclf.models.loss import MULTI, SINGLE
from hf_textclf.prediction.torch_route import path_logits
from hf_textclf.text.token_ids import TokenIds

_MOST_TOKENS = 4000


class MadeUp(NamedTuple):
    ids: TokenIds
    templates: np.ndarray  # the row that each text was made from
    paths: np.ndarray  # the model's logits, [texts, labels, paths]


def made_up_texts(model: Any, rows: TokenIds, most_kept: np.ndarray, count: int, seed: int) -> MadeUp:
    """About `count` of the rows, each with many of its tokens replaced by those that tell the model one label.

    The tokens that stay give the texts a real shape, and put them where learning the rows would change the model.
    Their share is anything up to the row's `most_kept`.
    """
    model = copy.deepcopy(model)
    tokens, frequencies = _common_tokens(model)
    model.head.evidence = None  # it corrects the logits after training, so it must not be learnt too
    draw = np.random.default_rng(seed)
    shares = (frequencies[:, None] * _topics(model, tokens)).astype(float).cumsum(0)
    # Each topic's shares rise from its own number to the next, so that one search draws for all topics.
    bounds = (shares / shares[-1] + np.arange(shares.shape[1])).T.ravel()

    templates = np.resize(draw.permutation(len(rows)), count)
    texts = rows.take(templates).compact()
    topics, kept_shares = draw.integers(shares.shape[1], size=count), draw.uniform(0, most_kept[templates])
    # A token has one fate throughout a row, so that the two texts of a pair still share what they shared.
    keys = np.repeat(np.arange(count), texts.lengths) * model.config.vocab_size + texts.flat
    distinct, places = np.unique(keys, return_inverse=True)
    text, old = np.divmod(distinct, model.config.vocab_size)
    drawn = tokens[np.searchsorted(bounds, topics[text] + draw.random(len(text))) % len(tokens)]
    new = np.where(draw.random(len(text)) < kept_shares[text], old, drawn)

    # An unchanged text would teach the very mistake that its row corrects.
    changed = np.union1d(text[new != old], np.flatnonzero(texts.lengths == 0))
    texts = replace(texts, flat=new[places].astype(np.int32)).take(changed)
    return MadeUp(texts, templates[changed], path_logits(model, texts)[0])


def _common_tokens(model: Any) -> tuple[np.ndarray, np.ndarray]:
    """The commonest tokens of the model's training texts, and their frequencies, as far as its tables show them."""
    config, frequencies = model.config, np.ones(model.config.vocab_size)
    if ngrams := model.head.ngrams:  # the log of 1 / frequency, or 0 for a token that never came
        importance = ngrams.importance.numpy(force=True)[np.arange(config.vocab_size) % config.ngram_buckets]
        frequencies *= np.exp(-importance) * (importance > 0)
    if evidence := model.head.evidence:  # it tells a token from a bigram that fell into the same bucket
        frequencies *= evidence.weight.numpy(force=True).clip(max=1) ** 2
    frequencies[[each for each in (config.pad_token_id, config.unk_token_id) if each is not None]] = 0
    tokens = np.argsort(-frequencies, kind="stable")[:_MOST_TOKENS]
    return tokens, frequencies[tokens] + 1e-12


def _topics(model: Any, tokens: np.ndarray) -> np.ndarray:
    """[tokens, topics]: how much each token alone suggests each label, or a low and a high value."""
    if model.config.text_pairs:  # their labels depend on how two texts relate
        return np.ones((len(tokens), 1))
    logits = path_logits(model, TokenIds.from_lists(tokens[:, None].tolist()))[1].astype(float)
    if model.config.problem_type == SINGLE:
        return softmax(logits, 1)
    if model.config.problem_type == MULTI:
        return expit(logits)
    return expit((logits - model.config.target_mean) / model.config.target_std * [-4, 4])
