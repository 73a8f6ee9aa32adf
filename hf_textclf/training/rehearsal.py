"""Carries out a planned rehearsal: the made-up texts join the examples, and the parent's statistics stay."""

from typing import Any

import numpy as np
import torch
from scipy.sparse import issparse
from torch import Tensor

from hf_textclf.data.labelled import LabelledData
from hf_textclf.prediction.cascade import framed
from hf_textclf.text.token_ids import TokenIds
from hf_textclf.training.batches import Examples
from hf_textclf.training.plan import Plan
from hf_textclf.training.planning.parent import Parent
from hf_textclf.training.planning.rehearsal import Rehearsal, soft_targets

_TOKENS_FOR_THE_ENCODER = 40_000  # it is slow, and its head is small


def with_made_up_texts(examples: Examples, rehearsal: Rehearsal, rows: LabelledData) -> Examples:
    """The examples of `rows`, repeated, and then the texts that were made from those rows."""
    made_up, order = rehearsal.made_from(rows), np.tile(np.arange(len(examples)), rehearsal.repeats(len(examples)))
    ids = TokenIds.stored([examples.ids.take(order), rehearsal.ids.take(made_up)])
    targets = _joined(examples.targets[order], rehearsal.targets[made_up])
    weights = examples.weights
    return Examples(ids, targets, None if weights is None else np.append(weights[order], np.ones(len(made_up), "f")))


@torch.no_grad()
def with_made_up_features(
    model: Any, plan: Plan, rows: LabelledData, features: Tensor, targets: Any, weights: np.ndarray | None
) -> tuple[Tensor, np.ndarray, np.ndarray]:
    """The same for a cascade's second stage, whose head must still be the parent's: vectors, targets and weights."""
    assert plan.rehearsal and plan.cascade
    stage, encoder, pool = model.encoder, plan.cascade.features, plan.rehearsal.ids
    affordable = np.searchsorted(pool.lengths.cumsum(), _TOKENS_FOR_THE_ENCODER) + 1
    made_up = plan.rehearsal.made_from(rows)
    ids = framed(pool.take(made_up[made_up < max(affordable, made_up[0] + 1)]), model.config, stage.config)
    extra = stage.head.features(torch.from_numpy(encoder.of(ids)))
    logits = stage.head.linear(extra)[:, : len(plan.rehearsal.parent.labels.names)].numpy()
    soft = soft_targets(logits * stage.config.target_std + stage.config.target_mean, stage.config)
    weights = np.append(np.ones(len(features)) if weights is None else weights, np.ones(len(extra)))
    return torch.cat([features, extra]), _joined(targets, soft), weights.astype(np.float32)


def keep_cascade_calibration(config: Any, parent: Parent) -> None:
    """Give a cascade's config the parent's margins, and its second stage the parent's calibration."""
    assert parent.cascade
    old: Any = parent.cascade.config
    config.margin_quantiles = old.margin_quantiles
    second = config.encoder_config
    second.update({name: getattr(old.encoder_config, name) for name in ("path_weights", "weak_lead")})
    if second.label_offsets:  # the encoder learns a new label from few rows without the TextCNN's favour
        offsets = old.encoder_config.label_offsets or []
        second.label_offsets = offsets + [0.0] * (config.num_labels - len(offsets))


def _joined(own: Any, soft: np.ndarray) -> np.ndarray:
    """The rows' targets in the shape of the soft ones, followed by those."""
    own = own.toarray() if issparse(own) else own
    return np.concatenate([own[:, None] == np.arange(soft.shape[1]) if own.ndim < soft.ndim else own, soft], dtype="f")


@torch.no_grad()
def keep_statistics(model: Any, parent: Any, ids: TokenIds) -> None:
    """Put what `build` has counted in a few rows, the `ids`, on the scale of the parent's many."""
    if model.head.ngrams:  # an n-gram that the parent never met is as rare as any that it did
        new, old = model.head.ngrams.importance, parent.head.ngrams.importance
        if (added := (new > 0) & (old == 0)).any():
            new[added] += (old.max() - new[added].max()).clamp(min=0)
    if model.head.evidence and parent.head.evidence:  # few rows would have it trust every token
        new, old = model.head.evidence.weight, parent.head.evidence.weight
        is_present = torch.from_numpy(np.bincount(ids.compact().flat, minlength=len(new)) > 0)
        new.copy_(torch.where(is_present, new.clamp(max=old.max()), old))
