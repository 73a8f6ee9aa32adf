"""Whether the model of --from rehearses what it knows while it learns the new rows, and what it keeps as it was."""

import copy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import expit, softmax

from hf_textclf.data.labelled import LabelledData
from hf_textclf.data.labels import LabelSpace
from hf_textclf.distillation.made_up import made_up_texts
from hf_textclf.evaluation.calibration import usual_path_weights
from hf_textclf.evaluation.seen import seen_by
from hf_textclf.models.loss import REGRESSION, SINGLE
from hf_textclf.text.token_ids import TokenIds
from hf_textclf.training import recipe
from hf_textclf.training.planning.model import ModelPlan
from hf_textclf.training.planning.parent import Parent
from hf_textclf.training.planning.rows import Rows
from hf_textclf.training.settings import Settings

_TEXTS_AN_ABSENT_ROW, _FEWEST_TEXTS, _MOST_TEXTS = 5, 4000, 20_000
_MOST_TOKENS, _MOST_TARGETS = 400_000, 50_000_000
_LEAST_ABSENT_SHARE = 0.1  # of the parent's rows
_ROWS_TO_OUTWEIGH = 2  # for each absent row
_LEAST_ROW_SHARE, _USUAL_REPEATS = 0.1, 5  # an epoch's new rows for each made-up text, and its repeats of each
_MOST_KEPT, _MANY_CLASSES = 0.8, 20
_ROWS_TO_CALIBRATE = 400
# A new label is favoured by this many logits, fading to none as it grows between these numbers of rows.
_FAVOUR, _FEW_AND_MANY_ROWS = 1.7, (30, 300)


@dataclass(frozen=True)
class Rehearsal:
    parent: Parent
    ids: TokenIds  # the made-up texts
    template_keys: np.ndarray  # the text key of the row that each was made from
    targets: np.ndarray  # the parent's scores for them
    absent_rows: int | None  # those that the parent trained on and the data lacks; None if that is unknown
    keeps_calibration: bool
    final_config: dict[str, Any]  # the fields that the model gets when its training ends

    def repeats(self, examples: int) -> int:
        """How often an epoch holds each of this many other examples."""
        ratio = len(self.ids) / examples
        return max(round(max(_LEAST_ROW_SHARE * ratio, min(ratio, _USUAL_REPEATS))), 1)

    def made_from(self, rows: LabelledData) -> np.ndarray:
        """The positions of the texts that a fit on these rows may use: none comes from a row that will score it."""
        return np.flatnonzero(np.isin(self.template_keys, rows.text_keys))

    def describe(self) -> str:
        absent = f"{self.absent_rows:,} of its rows are not" if self.absent_rows else "its own rows may not be"
        kept = "; it keeps its calibration" if self.keeps_calibration else ""
        return f"the starting model labels {len(self.ids):,} made-up texts, as {absent} in the data{kept}"


def choose_rehearsal(
    rows: Rows, labels: LabelSpace, model: ModelPlan, is_validation_given: bool, settings: Settings
) -> tuple[Rehearsal | None, ModelPlan]:
    """The rehearsal, if the parent would forget without one, and the model as it then trains."""
    parent, train = model.start, rows.train
    if not (settings.rehearse and isinstance(parent, Parent) and parent.is_continued_by(labels)):
        return None, model
    known = parent.rows_trained_on or _MOST_TEXTS
    absent = known - len(np.unique(train.text_keys[seen_by(parent.summary, train)]))
    has_every_label = labels.problem_type == "regression" or len(train.label_counts) >= len(labels.names)
    if absent < _LEAST_ABSENT_SHARE * known or (has_every_label and len(train) >= _ROWS_TO_OUTWEIGH * absent):
        return None, model

    config = copy.deepcopy(model.config)
    # Noise and smoothing would move the model even on texts whose targets are its own scores.
    noises = [name for name in vars(config) if name.endswith(("_dropout", "_smoothing"))]
    gentle = {name: 0 for name in noises if name not in settings.config} | {"text_augmentation": False}
    blend, calibration = _inherited_calibration(parent, config)
    final_config = {name: getattr(config, name) for name in gentle} | calibration
    config.update(gentle)
    if config.label_offsets and settings.label_balance is None:
        config.label_offsets = _label_offsets(parent, train, labels)

    ids = model.encoder.encode_all(train.inputs).cut(recipe.training_length(config))
    wanted = min(max(_TEXTS_AN_ABSENT_ROW * absent, _FEWEST_TEXTS), _MOST_TEXTS)
    count = int(min(wanted, _MOST_TOKENS / max(ids.lengths.mean(), 1), _MOST_TARGETS / len(labels.names)))
    texts, templates, paths = made_up_texts(parent.model, ids, _most_kept(parent, train, labels), count, settings.seed)
    # The data's own rows are mostly the parent's mistakes and new labels, which would make it far too unsure.
    can_calibrate = is_validation_given and len(rows.validation or ()) >= _ROWS_TO_CALIBRATE
    rehearsal = Rehearsal(
        parent=parent,
        ids=texts,
        template_keys=train.text_keys[templates],
        targets=soft_targets(paths @ blend, config),
        absent_rows=None if parent.lacks_row_hashes else absent,
        keeps_calibration=not can_calibrate,
        final_config=final_config,
    )
    return rehearsal, replace(model, config=config)


def soft_targets(logits: np.ndarray, config: Any) -> np.ndarray:
    """The targets that lead a model of this config to the parent's logits, and to none of the labels that are new."""
    if config.problem_type == REGRESSION:
        return logits[:, 0]
    logits = np.pad(logits, [(0, 0), (0, config.num_labels - logits.shape[1])], constant_values=-np.inf)
    logits += np.array(config.label_offsets or 0, np.float32)  # as the loss will
    return softmax(logits, 1) if config.problem_type == SINGLE else expit(logits)


def _most_kept(parent: Parent, train: LabelledData, labels: LabelSpace) -> np.ndarray:
    """The largest share of each row's tokens that stays in a text made from it.

    The parent gives old labels to what stays of a new label's row. That holds the new label back, which only its close
    neighbours among many classes need.
    """
    is_crowded = labels.problem_type == "single" and len(labels.names) >= _MANY_CLASSES
    return _MOST_KEPT * (is_crowded | ~parent.lacks_label_of(train, labels))


def _inherited_calibration(parent: Parent, config: Any) -> tuple[np.ndarray, dict[str, Any]]:
    """The blend of the parent's paths that each trained path learns, and the fields that then give the old scores."""
    old, usual = parent.model.config, usual_path_weights(config)
    paths = len(usual_path_weights(old))
    weights = blend = np.array(old.path_weights or [1 / paths] * paths)
    if len(usual) != paths:
        weights = np.multiply(usual, weights.sum())
    elif config.mean_path:  # it stays as it is, and adds its own share
        blend = np.append(weights[:-1], 0)
    fields = {"path_weights": weights.round(6).tolist(), "weak_lead": old.weak_lead}
    for name in ("label_thresholds", "length_offsets"):
        values = getattr(old, name)
        fields[name] = values and np.pad(values, (0, config.num_labels - len(values)), "median").tolist()
    return (blend / blend.sum()).astype(np.float32), fields


def _label_offsets(parent: Parent, train: LabelledData, labels: LabelSpace) -> list[float]:
    """The parent's, and a favour for each new label that has few rows to set against all the made-up texts."""
    old = len(parent.labels.names)
    counts = np.bincount(labels.encode(train), minlength=len(labels.names))[old:]
    new = np.interp(np.log(counts.clip(1)), np.log(_FEW_AND_MANY_ROWS), (-_FAVOUR, 0))
    return [*(parent.model.config.label_offsets or [0.0] * old), *new.round(4).tolist()]
