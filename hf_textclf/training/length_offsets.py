"""Fits a multi-label model's `length_offsets`, so that a long text keeps its labels.

In a long text, max pooling finds some sign of every label. Each of those counts against the other labels, so all the
logits sink as the text grows. An offset for each label makes up for it.
"""

from itertools import cycle
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy.sparse import csr_array
from scipy.special import logit

from hf_textclf.prediction.torch_route import path_logits
from hf_textclf.text.token_ids import TokenIds
from hf_textclf.training import recipe
from hf_textclf.training.batches import Examples

_LENGTHS = (3, 6, 12, 24)  # of the joined texts, as multiples of `usual_tokens`
_LEAST_TOKENS, _MOST_TOKENS, _TEXTS_A_LABEL = 20_000, 400_000, 16  # between these, as many tokens as an epoch has
_MARGIN = 1.0  # the model has trained on these rows, so new ones will give their own label a lower logit
_OFFSETS = np.linspace(0, 4, 81)


class JoinedRows(NamedTuple):
    texts: TokenIds
    truth: np.ndarray  # [texts, labels]: whether most of a text's rows have the label


def fit_length_offsets(model: Any, joined: JoinedRows) -> list[float]:
    """Each label's offset that best tells its joined texts from the others. The model must be calibrated already."""
    texts, truth = joined
    offsets = np.zeros(model.config.num_labels)
    if len(texts):
        logits = path_logits(model, texts)[1] - logit(model.config.label_thresholds or 0.5)
        counted = texts.presence(model.config.vocab_size) @ (model.head.evidence.weight >= 0).numpy(force=True)
        excess = model.head.evidence.excess(torch.from_numpy(counted)).log().numpy()
        for label in np.flatnonzero(truth.any(0) & ~truth.all(0)):
            shifted, has = logits[:, label] + _OFFSETS[:, None] * excess, truth[:, label]
            loss = np.logaddexp(0, _MARGIN - shifted[:, has]).mean(1) + np.logaddexp(0, shifted[:, ~has]).mean(1)
            offsets[label] = _OFFSETS[loss.argmin()]
    return offsets.round(2).tolist()


def joined_by_label(examples: Examples, config: Any, seed: int) -> JoinedRows:
    """Long texts, each made of rows that share a label."""
    ids, has, draw = examples.ids, csr_array(examples.targets > 0.5), np.random.default_rng(seed)
    labels, by_label = draw.permutation(np.unique(has.indices)), has.tocsc()
    rows_of = np.split(by_label.indices, by_label.indptr[1:-1])
    budget, limit = np.clip(ids.lengths.sum(), _LEAST_TOKENS, _MOST_TOKENS), recipe.training_length(config)
    tokens_a_row = ids.lengths.mean() + 1
    parts: list[np.ndarray] = []
    for _, label in zip(range(_TEXTS_A_LABEL * len(labels)), cycle(labels)):
        length = min(draw.choice(_LENGTHS) * config.usual_tokens, limit)
        parts.append(draw.choice(rows_of[label], int(length / tokens_a_row) + 1))
        if (budget := budget - length) <= 0:
            break
    if not parts:
        return JoinedRows(TokenIds.from_lists([]), has[:0].toarray())
    texts = ids.take(np.concatenate(parts)).joined(np.array([len(rows) for rows in parts])).cut(limit)
    return JoinedRows(texts, np.array([has[rows].mean(0) > 0.5 for rows in parts]))
