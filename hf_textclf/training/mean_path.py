"""The mean path: a ridge regression on the mean of a text's pretrained vectors, folded into one row for each token."""

from typing import Any

import numpy as np
import torch
from scipy.sparse import csr_array

from hf_textclf.text.token_ids import TokenIds

_PENALTY = 2.0  # times the rows' mean squared distance from their centre
_SMOOTHING = 0.1


@torch.no_grad()
def fit_mean_path(model: Any, ids: TokenIds, targets: np.ndarray, weights: np.ndarray | None = None) -> None:
    """Fit the mean path. Call it before training, which moves only the vectors of the words that it sees."""
    from sklearn.linear_model import Ridge  # slow to import, and only few rows need it

    table, labels = model.get_input_embeddings().weight.numpy(force=True), model.config.num_labels
    tokens = np.concatenate([ids[row] for row in range(len(ids))])
    shares = np.repeat(1 / ids.lengths.clip(1), ids.lengths).astype(np.float32)
    means = csr_array((shares, tokens, np.append(0, ids.lengths.cumsum())), (len(ids), len(table))) @ table
    probabilities = targets if targets.ndim == 2 else targets[:, None] == np.arange(labels)
    logits = np.log((1 - _SMOOTHING) * probabilities + _SMOOTHING / labels, dtype=np.float32)
    if offsets := model.config.label_offsets:  # least squares leans to common classes more than the network does
        balance = probabilities @ np.exp(-2 * np.array(offsets, np.float32))
        weights = balance / balance.mean() * (1 if weights is None else weights)
    ridge = Ridge(_PENALTY * means.var(0).sum() + 1e-9).fit(means, logits - logits.mean(1, keepdims=True), weights)
    model.head.token_scores.weight.copy_(torch.from_numpy(ridge.predict(table)))
