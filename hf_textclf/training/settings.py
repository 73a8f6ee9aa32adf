"""What a training run can be told: one flat namespace for flags, YAML files and Python."""

import os
import re
from collections.abc import Mapping
from copy import copy
from dataclasses import Field, dataclass, field, fields
from enum import Enum
from pathlib import Path
from types import MappingProxyType
from typing import Any, Literal

import numpy as np
import torch
from transformers import TrainingArguments

from hf_textclf.data.options import ReadOptions
from hf_textclf.errors import UserError, explained
from hf_textclf.flags import checked, nearest, parse_yaml
from hf_textclf.models import FAMILIES, MODELS
from hf_textclf.text.values import cell_text
from hf_textclf.training.trainer_settings import HONOURED, check_trainer_setting

CASCADE = "cascade"
# Other names for a setting, mostly TrainingArguments'.
ALIASES = {
    "from": "start_from",
    "lr": "learning_rate",
    "num_train_epochs": "epochs",
    "per_device_train_batch_size": "batch_size",
    "label_smoothing_factor": "label_smoothing",
}
_FIXED = {
    **dict.fromkeys(["vocab_size", "pad_token_id", "unk_token_id"], "the tokenizer fixes it (see max_vocabulary)"),
    **dict.fromkeys(["id2label", "label2id"], "the labels come from the data"),
}


def _setting(default: Any, help: str) -> Any:
    return field(default=default, metadata={"help": help})


@dataclass(frozen=True)
class Settings:
    """What the user asked for. None leaves the choice to `make_plan`."""

    model: str | None = _setting(None, f"{', '.join(MODELS)} (default: cnn)")
    embeddings: str = _setting("auto", "auto, random, word2vec, a vector file, or an encoder's Hub id or folder")
    embedding_mode: Literal["finetune", "static", "multichannel"] | None = _setting(None, "default: finetune")
    epochs: int | None = _setting(None, "run exactly this many epochs (default: chosen from the data)")
    batch_size: int | None = _setting(None, "texts in a step, over all processes (default: chosen from the data)")
    seed: int = _setting(0, "the same seed gives the same model (default: 0)")
    start_from: str | None = _setting(None, "or --from: go on from this model, with the same or new labels")
    rehearse: bool = _setting(True, "with --from, keep what the model knows and the data lacks (default: true)")
    unlabelled: Any = _setting(None, "more texts to learn from, without labels")  # noqa: RUF009
    labels: Any = _setting(None, "a YAML file of label names or descriptions; DATA then needs no labels")  # noqa: RUF009
    teacher: str | None = _setting(None, "learn from this sequence classifier or encoder")
    teacher_labels: str | None = _setting(None, "the data's name for each of the teacher's: LABEL_0=bad,LABEL_1=good")
    augment: int | None = _setting(None, "augmented copies of each text for the teacher or encoder to label")
    ngrams: bool = _setting(True, "add the n-gram path (default: true)")
    pretrained_layers: bool | None = _setting(None, "start the attention family from the encoder's first layers")
    max_vocabulary: int | None = _setting(None, "the most tokens in the vocabulary")
    validation_fraction: float | None = _setting(None, "share of rows to hold out; 0 for no scores at all")
    embedding_learning_rate: float | None = _setting(None, "length of a step of the embedding table")
    label_balance: float | None = _setting(None, "favour rare labels: 0 not at all, 1 fully")
    class_weight: Any = _setting(None, "balanced, or a weight for each label: '{spam: 3}'")  # noqa: RUF009
    metric: str | None = _setting(None, "also report this metric of the evaluate library: a name or a path")
    calibrate: bool = _setting(True, "fit scores and thresholds on the validation rows (default: true)")

    defer: float | None = _setting(None, "share of texts that a cascade asks its encoder about (default: chosen)")
    min_score: float | None = _setting(None, "store in the model: withhold labels that score below this")
    target_accuracy: float | None = _setting(None, "choose min_score so that this share of the labels given is right")
    other: str | None = _setting(None, "the label of rows that fit no label; the model learns to be unsure of them")
    reading: ReadOptions = field(default_factory=ReadOptions)
    config: dict[str, Any] = field(default_factory=dict)  # fields of the model's config
    trainer: dict[str, Any] = field(default_factory=dict)  # fields of TrainingArguments

    def __post_init__(self) -> None:
        if self.model is not None and self.model not in MODELS:
            raise UserError(f"There is no model {self.model!r}. Choose from {', '.join(MODELS)}.")
        for name, least in (("epochs", 1), ("batch_size", 1), ("max_vocabulary", 10), ("seed", 0), ("augment", 0)):
            if (value := getattr(self, name)) is not None and not least <= value < 2**32:
                raise UserError(f"{name} is {value}. Give a whole number from {least} up.")
        for name in sorted(_FIXED.keys() & self.config.keys()):
            raise UserError(f"{name} cannot be set: {_FIXED[name]}. Leave it out.")
        if not 0 <= (self.validation_fraction or 0) < 1:
            raise UserError(f"validation_fraction is {self.validation_fraction}. Give a share from 0 to below 1.")
        if self.target_accuracy is not None and not 0 < self.target_accuracy < 1:
            raise UserError(f"target_accuracy is {self.target_accuracy}. Give a share between 0 and 1, such as 0.98.")
        if self.target_accuracy is not None and self.min_score is not None:
            raise UserError("target_accuracy chooses min_score. Give only one of them.")
        if not 0 <= (self.defer or 0) <= 1:
            raise UserError(f"defer is {self.defer}. Give a share from 0 to 1.")
        if self.class_weight not in (None, "balanced") and not isinstance(self.class_weight, dict):
            raise UserError(f"class_weight is {self.class_weight!r}. Give balanced, or a weight for each label.")

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> "Settings":
        """Sorts flat keys into our own, the reader's, the model config's and TrainingArguments', and checks them."""
        groups = setting_fields()
        values: dict[str, dict[str, Any]] = {group: {} for group in groups}
        for spelled, value in given.items():
            key = canonical_key(spelled)
            group = next((group for group, known in groups.items() if key in known), None)
            if group is None:
                names = [*ALIASES, *(name for known in groups.values() for name in known)]
                raise UserError(f"There is no setting {spelled!r}. Did you mean {nearest(key, names)!r}?")
            if value is not None:
                values[group][key] = _value_of(groups[group][key], _plain(value))
        for name, value in values["trainer"].items():
            check_trainer_setting(name, value, getattr(TrainingArguments, name, None))
        trainer = {name: value for name, value in values["trainer"].items() if name in HONOURED}
        return cls(**values["own"], reading=ReadOptions(**values["reading"]), config=values["config"], trainer=trainer)

    @property
    def device(self) -> str:
        """Where a teacher runs, and by default the model too: "cpu" or "cuda"."""
        return "cpu" if self.trainer.get("use_cpu", not torch.cuda.is_available()) else "cuda"

    def flat(self) -> dict[str, Any]:
        """The settings that differ from the defaults, as `of` takes them."""
        chosen = {
            each.name: getattr(holder, each.name)
            for holder in (self, self.reading)
            for each in fields(holder)
            if each.metadata and not _is_default(getattr(holder, each.name), each.default)
        }
        return chosen | self.config | self.trainer


def setting_fields() -> dict[str, dict[str, Field]]:
    """Every setting, by group. A name stands in one group only."""
    groups = {
        "own": [each for each in fields(Settings) if each.metadata],
        "reading": [each for each in fields(ReadOptions) if each.metadata],
        # A config checks its own values, and a field's type can differ between families.
        "config": [_bare(each, False) for family in FAMILIES.values() for each in fields(family.config_class)],
        "trainer": [_bare(each, each.name in HONOURED) for each in fields(TrainingArguments)],
    }
    taken, distinct = {"output_dir", *ALIASES}, {}
    for group, members in groups.items():
        distinct[group] = {each.name: each for each in members if each.name not in taken}
        taken |= distinct[group].keys()
    return distinct


def canonical_key(spelled: object) -> str:
    key = str(spelled).replace("-", "_")
    return ALIASES.get(key, key)


def config_keys(family: str) -> set[str]:
    return {each.name for each in fields(MODELS[family].config_class)}


def read_yaml(path: str | os.PathLike[str]) -> dict[str, Any]:
    with explained(f"The settings in {path} cannot be read", "Give a YAML file of key: value lines"):
        values = parse_yaml(Path(path).expanduser().read_text("utf-8-sig")) or {}
        return {canonical_key(key): value for key, value in values.items()}


def _bare(original: Field, typed: bool) -> Field:
    """A copy of a field without its help text, of which there would be hundreds of lines."""
    bare = copy(original)
    bare.metadata = MappingProxyType({})
    if not typed and original.type not in (bool, bool | None):  # a switch needs no value
        bare.type = Any
    return bare


def _value_of(setting: Field, value: Any) -> Any:
    if setting.name == "kernel_sizes" and isinstance(value, str) and re.fullmatch(r"\d+(,\d+)+", value):
        return [int(size) for size in value.split(",")]
    if setting.name.endswith("_strategy") and value is False:  # YAML reads `no` as false
        return "no"
    if setting.name == "other":  # a label may be a number
        return cell_text(value)
    by_position = setting.name.endswith("_column") or setting.name == "sheet"
    return value if setting.type is Any or by_position else _plain(checked(setting, value))


def _plain(value: Any) -> Any:
    """The value in types that JSON can hold."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, np.generic):  # as from a parameter grid
        return value.item()
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, dict):
        return {_plain(key): _plain(each) for key, each in value.items()}
    return list(value) if isinstance(value, tuple) else value


def _is_default(value: Any, default: Any) -> bool:
    return type(value) is type(default) and value == default
