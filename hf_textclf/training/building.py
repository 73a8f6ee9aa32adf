"""Builds the planned model, with the weights that training starts from."""

import copy
from typing import Any

import numpy as np
import torch
from torch import Tensor

from hf_textclf.embeddings.initial import Embeddings
from hf_textclf.errors import explained
from hf_textclf.models import FAMILIES
from hf_textclf.models.classification import TextClfForSequenceClassification
from hf_textclf.models.loss import MULTI
from hf_textclf.prediction.predictions import label_space
from hf_textclf.text.token_ids import TokenIds
from hf_textclf.training.batches import Examples
from hf_textclf.training.evidence import fit_evidence
from hf_textclf.training.mean_path import fit_mean_path
from hf_textclf.training.planning.model import ModelPlan
from hf_textclf.training.planning.parent import Parent

_TUNED, _STATIC = "model.embeddings.weight", "model.embeddings.static"
_FITTED_TABLES = ("head.token_scores.weight", "head.evidence.weight")
_LABEL_AXES = {"head.linear.weight": 0, "head.linear.bias": 0, "head.ngrams.weight": 1}


def build(
    plan: ModelPlan, examples: Examples, seed: int, real_texts: TokenIds | None = None
) -> TextClfForSequenceClassification:
    """A new model, or a copy of the parent, with the statistics of the examples that it will train on.

    `real_texts` are those that people wrote, if the examples also have a teacher's copies.
    """
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        model = FAMILIES[plan.family](copy.deepcopy(plan.config))
    if plan.config.problem_type == MULTI:
        _start_from_label_rates(model, examples.targets)
    if isinstance(plan.start, Parent):
        _inherit_weights(model, plan.start)
    else:
        _load_embeddings(model, plan.start)
    if ngrams := model.head.ngrams:
        inherited = (ngrams.importance > 0) & isinstance(plan.start, Parent)
        ngrams.importance.copy_(torch.where(inherited, ngrams.importance, _ngram_importance(model, examples)))
    if model.config.mean_path and not (isinstance(plan.start, Parent) and plan.start.model.config.mean_path):
        fit_mean_path(model, examples.ids, examples.targets, examples.weights)
    if model.head.evidence:
        continued = isinstance(plan.start, Parent) and plan.start.model.config.token_evidence
        fit_evidence(model, real_texts or examples.ids, plan.encoder, continued)
    return model


def _load_embeddings(model: TextClfForSequenceClassification, embeddings: Embeddings) -> None:
    table: Any = model.get_input_embeddings()
    vectors = embeddings.vectors
    if vectors is None:  # random, but for the unknown token
        vectors = table.weight.detach().index_fill(0, torch.tensor([model.config.unk_token_id]), 0)
    table.load_vectors(vectors)
    model.model.load_state_dict(embeddings.layers, strict=False)


def _inherit_weights(model: TextClfForSequenceClassification, parent: Parent) -> None:
    """Copy in the parent's weights. Its labels keep their rows of the head, and new labels keep their fresh ones."""
    state: dict[str, Tensor] = parent.model.state_dict()
    fresh = model.state_dict()
    if _STATIC in fresh:
        state.setdefault(_STATIC, state[_TUNED])
    elif _STATIC in state:
        state[_TUNED] = state[_TUNED] + state.pop(_STATIC)
    state = {name: weights for name, weights in state.items() if name in fresh or not name.startswith("head.")}
    state = {name: fresh[name] for name in _FITTED_TABLES if name in fresh} | state

    positions = parent.positions_of(label_space(model.config))
    pairs = [(new, old) for new, old in enumerate(positions) if old is not None]
    new_rows, old_rows = torch.tensor(pairs, dtype=torch.long).view(-1, 2).T
    with explained(f"The settings change the shape of {parent.name}", "Leave them out, or leave out --from"):
        for name in _LABEL_AXES.keys() & state.keys():
            axis = _LABEL_AXES[name]
            state[name] = fresh[name].index_copy(axis, new_rows, state[name].index_select(axis, old_rows))
        model.load_state_dict(state)


def _start_from_label_rates(model: TextClfForSequenceClassification, targets: Any) -> None:
    """Start each label's bias at its log-odds, or the first steps would be spent on learning those."""
    rates = torch.from_numpy((targets.sum(0) + 0.5) / (targets.shape[0] + 1))
    model.head.linear.bias.detach().copy_(rates.logit())


def _ngram_importance(model: TextClfForSequenceClassification, examples: Examples) -> Tensor:
    """Each bucket's inverse document frequency; zero for one that no training text reaches."""
    assert model.head.ngrams
    ids = examples.ids.apart()
    frequency = torch.zeros(model.config.ngram_buckets + 1)
    for rows in ids.rows_by_length(2**17):
        tokens, mask = map(torch.from_numpy, ids.padded(rows).values())
        buckets = np.sort((model.head.ngrams.buckets(tokens) + 1) * mask.repeat(1, 2))  # 0 is padding
        once = torch.from_numpy(buckets[np.diff(buckets, prepend=0) > 0])
        frequency.index_add_(0, once, torch.ones(len(once)))
    return (((1 + len(ids)) / (1 + frequency[1:])).log() + 1) * (frequency[1:] > 0)
