"""Makes a cascade of a trained TextCNN, by fitting a linear head on the frozen encoder's vectors."""

import copy
from typing import Any

import numpy as np
import torch
from torch import Tensor

from hf_textclf.data.labelled import LabelledData
from hf_textclf.evaluation.calibration import HeldOutLogits
from hf_textclf.models.cascade import TextCascadeConfig, TextCascadeForSequenceClassification
from hf_textclf.models.classification import TextClfForSequenceClassification
from hf_textclf.models.evidence import NOT_COUNTED
from hf_textclf.models.layout import Layout
from hf_textclf.models.loss import SINGLE, classification_loss
from hf_textclf.training.other_rows import with_other_rows
from hf_textclf.training.plan import Plan
from hf_textclf.training.planning.cascade import MOST_TOKENS, CascadePlan
from hf_textclf.training.rehearsal import keep_cascade_calibration, with_made_up_features
from hf_textclf.training.settings import config_keys
from hf_textclf.training.weights import row_weights

# A linear head gains little from more, and the encoder is slow.
_MOST_ROWS, _MOST_BYTES = 20_000, 4_000_000
_BYTES_A_TOKEN = 4
_ITERATIONS = 100
_ROWS_AT_ONCE = 512


def with_encoder_stage(
    first: TextClfForSequenceClassification, plan: Plan, rows: LabelledData
) -> TextCascadeForSequenceClassification:
    """The cascade whose first stage is `first`, with a second stage fitted on the same rows."""
    assert plan.cascade
    model = assemble(first.cpu(), plan.cascade)
    count = min(_MOST_ROWS, _MOST_BYTES * len(rows) // max(_bytes_read(rows), 1))
    sample = rows.select(np.sort(np.random.default_rng(plan.seed).permutation(len(rows))[:count]))
    weights = row_weights(sample, plan.labels, plan.class_weight)
    inputs, targets, weights = with_other_rows(plan, sample.inputs, plan.labels.encode(sample), weights, count)
    pooled = plan.cascade.features.of(plan.cascade.features.ids_of(inputs))
    features = model.encoder.head.features(torch.from_numpy(pooled))
    _start_from_parent(model, plan)
    if plan.rehearsal:
        keep_cascade_calibration(model.config, plan.rehearsal.parent)
        features, targets, weights = with_made_up_features(model, plan, rows, features, targets, weights)
    _fit_head(model.encoder, features, targets, weights, plan.cascade.inverse_penalty)
    return model.eval().to(plan.cascade.features.device)  # type: ignore[arg-type]


def _bytes_read(rows: LabelledData) -> int:
    """About how much of the rows' text the encoder reads."""
    return min(rows.inputs.nbytes, _BYTES_A_TOKEN * MOST_TOKENS * len(rows))


def assemble(first: TextClfForSequenceClassification, cascade: CascadePlan) -> TextCascadeForSequenceClassification:
    """The TextCNN and the pretrained encoder as one model. The encoder's head is zero."""
    whole, second = cascade.features.encoder, copy.deepcopy(cascade.features.config)
    second.update({name: getattr(first.config, name) for name in ("token_evidence", "usual_tokens", "label_offsets")})
    second.path_weights = [1.0]
    config = TextCascadeConfig(
        **{key: getattr(first.config, key) for key in config_keys("cnn")},
        encoder_config=second,
        prefix_length=whole.prefix_length,
        suffix_length=whole.suffix_length,
        stage_weights=cascade.stage_weights,
        defer=1.0 if cascade.defer is None else cascade.defer,
    )
    with torch.device("meta"):  # every weight is replaced, and drawing random ones is slow
        model = TextCascadeForSequenceClassification(config).to_empty(device="cpu")
    state = first.state_dict() | {f"encoder.model.{name}": weights for name, weights in whole.weights.items()}
    for name, each in model.encoder.head.linear.state_dict().items():
        state[f"encoder.head.linear.{name}"] = torch.zeros_like(each)
    if first.head.evidence:  # or the encoder would be sure of the very texts that the TextCNN has no evidence on
        frame = torch.full((model.frame,), NOT_COUNTED)
        state["encoder.head.evidence.weight"] = torch.cat([frame, first.head.evidence.weight])
    model.load_state_dict(state)
    return model


@torch.no_grad()
def second_stage_logits(model: Any, cascade: CascadePlan, rows: LabelledData, targets: np.ndarray) -> HeldOutLogits:
    """The encoder's logits for held-out rows, from the vectors that the run has cached."""
    ids, stage, parts = cascade.features.ids_of(rows.inputs), model.encoder, []
    pooled = torch.from_numpy(cascade.features.of(ids)).to(model.device)
    for batch in np.array_split(np.arange(len(ids)), len(ids) // _ROWS_AT_ONCE + 1):
        tokens, *masks = (torch.from_numpy(each).to(model.device) for each in ids.padded(batch).values())
        layout = Layout.of(stage.config, tokens, *masks)
        scores = stage.head(pooled[batch], layout.arrange(tokens), layout.is_token)
        parts.append((torch.stack(scores.paths, 2), scores.logits, scores.readable))
    paths, logits, readable = (torch.cat(each).numpy(force=True) for each in zip(*parts, strict=True))
    return HeldOutLogits(paths, logits, readable, targets)


@torch.no_grad()
def _start_from_parent(model: Any, plan: Plan) -> None:
    """The parent's labels start from, and are drawn towards, the weights that they had."""
    if plan.parent and plan.parent.cascade:
        old, new = plan.parent.cascade.encoder.head.linear, model.encoder.head.linear
        for label, position in enumerate(plan.parent.positions_of(plan.labels)):
            if position is not None:
                new.weight[label], new.bias[label] = old.weight[position], old.bias[position]


@torch.enable_grad()
def _fit_head(stage: Any, features: Tensor, targets: np.ndarray, weights: np.ndarray | None, c: float) -> None:
    """Logistic or ridge regression by L-BFGS. It finds a change to the head, on features of zero mean and length 1."""
    linear, config = stage.head.linear, stage.config
    centre = features.mean(0)
    # Each pooled layer gets the same length.
    lengths = (features - centre).unflatten(1, (-1, config.hidden_size)).norm(dim=2).mean(0).clamp(min=1e-6)
    scale = 1 / (lengths * len(lengths) ** 0.5).repeat_interleave(config.hidden_size)
    standard, start = (features - centre) * scale, linear(features).detach()
    labels, row_weights = torch.from_numpy(targets), None if weights is None else torch.from_numpy(weights)
    weight, bias = (torch.zeros_like(each, requires_grad=True) for each in (linear.weight, linear.bias))
    terms = len(features) * (1 if config.problem_type == SINGLE else config.num_labels)
    penalty = 1 / (2 * c * terms) if config.num_labels > 1 else 1 / terms
    optimizer = torch.optim.LBFGS(
        [weight, bias], max_iter=_ITERATIONS, history_size=10, tolerance_grad=1e-9, line_search_fn="strong_wolfe"
    )

    def objective() -> Tensor:
        optimizer.zero_grad()
        logits = (start + standard @ weight.T + bias) * config.target_std + config.target_mean
        loss = classification_loss(logits, labels, config, True, row_weights)
        # The bias has a slight penalty too, or that of a label without rows would fall for ever.
        loss = terms * (loss + penalty * (weight.square().sum() + 0.01 * bias.square().sum()))
        loss.backward()
        return loss

    optimizer.step(objective)
    with torch.no_grad():
        linear.weight += weight * scale
        linear.bias += bias - (weight * scale) @ centre
