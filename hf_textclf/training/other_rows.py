"""Rows that fit no label, as examples whose target is to be unsure (outlier exposure, Hendrycks et al. 2019)."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import softmax

from hf_textclf.data.inputs import concatenated
from hf_textclf.training.plan import Plan


def with_other_rows(
    plan: Plan, inputs: Any, targets: Any, weights: np.ndarray | None, most: int | None = None
) -> tuple[Any, Any, np.ndarray | None]:
    """The examples, followed by up to `most` of the plan's other rows, with equal scores or no labels as targets."""
    if (other := plan.withholding.other.train) is None:
        return inputs, targets, weights
    extra, count = other.inputs[:most], len(plan.labels.names)
    unsure = np.zeros(count)
    if plan.labels.problem_type == "single":
        unsure = softmax(plan.model.config.label_offsets or unsure)  # training adds the offsets to equal logits
        targets = targets if targets.ndim == 2 else targets[:, None] == np.arange(count)
    inputs = concatenated([inputs, extra])
    if sparse.issparse(targets):
        targets = sparse.vstack([targets, sparse.csr_array((len(extra), count), dtype=np.float32)], "csr")
    else:
        targets = np.concatenate([targets, np.broadcast_to(unsure, (len(extra), count))], dtype=np.float32)
    return inputs, targets, None if weights is None else np.pad(weights, (0, len(extra)), constant_values=1)
