"""--from: a trained model, made ready for the same or new labels."""

import logging
from typing import Any

import pyarrow as pa
import torch
from torch import Tensor

from hf_textclf.data.labelled import LabelledData
from hf_textclf.data.labels import LabelSpace
from hf_textclf.data.loading import Splits
from hf_textclf.data.messages import listed_quoted
from hf_textclf.errors import UserError, explained
from hf_textclf.models import FAMILIES, family_of
from hf_textclf.models.classification import TextClfForSequenceClassification
from hf_textclf.prediction.predictor import Predictor
from hf_textclf.training.settings import Settings, config_keys
from hf_textclf.training.start import Start, family_config, ngram_importance, start_from_label_rates, target_fields

logger = logging.getLogger(__name__)

_TUNED, _STATIC = "model.embeddings.weight", "model.embeddings.static"
_MEAN_PATH = "head.token_scores.weight"
_LABEL_AXES = {"head.linear.weight": 0, "head.linear.bias": 0, "head.ngrams.weight": 1}


def typed_as_before(splits: Splits, settings: Settings, old: LabelSpace) -> Splits:
    """Whole numbers, or one label a row, read as classes. The old model may show that they are not."""
    if settings.reading.problem_type or splits.train.problem_type != "single":
        return splits
    names = splits.train.label_names
    if old.problem_type == "regression" and all(name.removeprefix("-").isdecimal() for name in names):
        retyped = _as_values
    elif old.problem_type == "multi" and any(position is not None for position in old.find(names)):
        retyped = _as_lists
    else:
        return splits
    logger.info(
        "The problem type stays %s, as in %s. --problem-type changes it.", old.problem_type, settings.start_from
    )
    with explained("A held-out label is not a number", "Correct it, or give --problem-type single"):
        return Splits(retyped(splits.train), *(data and retyped(data) for data in splits[1:]))  # type: ignore[arg-type]


def _as_values(data: LabelledData) -> LabelledData:
    return data.with_labels(data.labels.cast(pa.float64()), problem_type="regression", declared_names=None)


def _as_lists(data: LabelledData) -> LabelledData:
    lists = pa.ListArray.from_arrays(range(len(data) + 1), data.labels.combine_chunks())
    return data.with_labels(lists, problem_type="multi")


def continued(data: LabelledData, inputs: Any, settings: Settings) -> Start:
    assert settings.start_from
    old = Predictor.from_pretrained(settings.start_from)
    family = family_of(old.model)
    if settings.model not in (None, family) or settings.embeddings != "auto":
        raise UserError(
            f"--from keeps its model's family ({family}) and embeddings. Leave out --model and --embeddings."
        )
    if data.has_pairs != old.config.text_pairs:
        raise UserError(f"Either {settings.start_from} or the data has pairs of texts, but not both. Leave out --from.")
    labels = LabelSpace.of(data)
    same_type = labels.problem_type == old.labels.problem_type
    if same_type and None not in old.labels.find(labels.names):
        labels = old.labels
    known = [position if same_type else None for position in old.labels.find(labels.names)]
    if new := [name for name, position in zip(labels.names, known, strict=True) if position is None]:
        logger.info("These labels are new to %s, and start afresh: %s.", settings.start_from, listed_quoted(new))

    targets = labels.encode(data)
    fields = _kept_fields(old.model, settings) | target_fields(labels, targets, settings)
    model = FAMILIES[family](family_config(family, fields, settings))
    start_from_label_rates(model, targets)
    with explained(f"The settings change the shape of {settings.start_from}", "Leave them out, or leave out --from"):
        model.load_state_dict(_carried_over(old.model.state_dict(), model.state_dict(), known))
    ids = old.encoder.encode_all(inputs)
    if ngrams := model.head.ngrams:
        ngrams.importance.copy_(torch.where(ngrams.importance > 0, ngrams.importance, ngram_importance(model, ids)))
    return Start(Predictor.from_model(model, old.tokenizer), ids, targets)


def _kept_fields(old: TextClfForSequenceClassification, settings: Settings) -> dict[str, Any]:
    config = old.config
    fields = {key: getattr(config, key) for key in config_keys(family_of(old))}
    fields |= {"path_weights": None, "label_thresholds": None, "mean_path": False}  # it would know the old rows alone
    fields |= {"label_type": "str", "label_offsets": None, "target_mean": 0.0, "target_std": 1.0}
    if settings.embedding_mode == "multichannel" != config.embedding_mode:
        fields["embedding_scale"] /= 2  # the two copies are summed
    return fields if settings.ngrams else fields | {"ngram_buckets": 0}


def _carried_over(state: dict[str, Tensor], fresh: dict[str, Tensor], known: list[int | None]) -> dict[str, Tensor]:
    """The old weights in the new model's shape. `known` has each label's place in the old model, if any."""
    if _STATIC in fresh:
        state.setdefault(_STATIC, state[_TUNED])
    elif _STATIC in state:
        state[_TUNED] = state[_TUNED] + state.pop(_STATIC)
    state = {name: weights for name, weights in state.items() if name != _MEAN_PATH}
    state |= {name: weights for name, weights in fresh.items() if name == _MEAN_PATH}
    if "head.ngrams.weight" not in fresh:
        state = {name: weights for name, weights in state.items() if not name.startswith("head.ngrams.")}
    pairs = [(new, position) for new, position in enumerate(known) if position is not None]
    new_rows, old_rows = torch.tensor(pairs, dtype=torch.long).view(-1, 2).T
    for name in _LABEL_AXES.keys() & state.keys():
        axis = _LABEL_AXES[name]
        state[name] = fresh[name].index_copy(axis, new_rows, state[name].index_select(axis, old_rows))
    return state
