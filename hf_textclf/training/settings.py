"""What a training run can be told: one flat namespace for flags, YAML files and Python."""

import difflib
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, Literal

import numpy as np
import yaml
from huggingface_hub.dataclasses import strict

from hf_textclf.data.options import ReadOptions
from hf_textclf.errors import UserError, explained
from hf_textclf.models import FAMILIES

_NOT_SETTABLE = {
    **dict.fromkeys(
        ["vocab_size", "pad_token_id", "unk_token_id"], "it follows from the tokenizer (see max_vocabulary)"
    ),
    **dict.fromkeys(["id2label", "label2id"], "the labels come from the data"),
    **dict.fromkeys(["gradient_checkpointing", "neftune_noise_alpha"], "these models do not support it"),
}


def _setting(default: Any, help: str) -> Any:
    return field(default=default, metadata={"help": help})


@strict
@dataclass(frozen=True)
class Settings:
    """None leaves the choice to the recipe."""

    model: str | None = _setting(None, f"model family: {', '.join(FAMILIES)} (default: cnn)")
    embeddings: str = _setting("auto", "auto, random, word2vec, a vector file, or an encoder's Hub id or folder")
    embedding_mode: Literal["finetune", "static", "multichannel"] | None = _setting(None, "default: finetune")
    epochs: int | None = _setting(None, "run exactly this many epochs (default: chosen from the data)")
    batch_size: int | None = _setting(None, "texts in a step, over all processes (default: chosen from the data)")
    seed: int = _setting(0, "the same seed gives the same model (default: 0)")
    start_from: str | None = _setting(None, "go on from this trained model, with the same or new labels")
    unlabelled: Any = _setting(None, "more texts, for word2vec or for the teacher to label")  # noqa: RUF009
    teacher: str | None = _setting(None, "learn from this sequence classifier, or from this encoder once fine-tuned")
    teacher_labels: str | None = _setting(None, "the data's name for each of the teacher's: LABEL_0=bad,LABEL_1=good")
    augment: int | None = _setting(None, "altered copies of each training text for the teacher to label")
    ngrams: bool = _setting(True, "add the n-gram path (default: true)")
    pretrained_layers: bool | None = _setting(None, "start the attention family from the encoder's first layers")
    max_vocabulary: int | None = _setting(None, "the most tokens in the vocabulary")
    validation_fraction: float | int | None = _setting(None, "share of rows to hold out if there is no validation set")
    embedding_learning_rate: float | int | None = _setting(None, "length of a step of the embedding table")
    label_balance: float | int | None = _setting(None, "favour rare labels: 0 not at all, 1 fully (default: 0.5)")
    calibrate: bool = _setting(True, "fit scores and thresholds on the validation rows (default: true)")

    reading: ReadOptions = field(default_factory=ReadOptions)
    config: dict[str, Any] = field(default_factory=dict)  # fields of the model's config
    trainer: dict[str, Any] = field(default_factory=dict)  # fields of TrainingArguments

    def __post_init__(self) -> None:
        if self.model is not None and self.model not in FAMILIES:
            raise UserError(f"There is no model {self.model!r}. Choose from {', '.join(FAMILIES)}.")
        for name, least in (("epochs", 1), ("batch_size", 1), ("max_vocabulary", 10), ("seed", 0), ("augment", 0)):
            if (value := getattr(self, name)) is not None and not least <= value < 2**32:
                raise UserError(f"{name} is {value}. Give a whole number from {least} up.")
        for name, value in (self.config | self.trainer).items():
            if name in _NOT_SETTABLE and value:
                raise UserError(f"{name} cannot be set: {_NOT_SETTABLE[name]}. Leave it out.")
        for name in ("gradient_accumulation_steps", "per_device_eval_batch_size"):
            if self.trainer.get(name, 1) < 1:
                raise UserError(f"{name} is {self.trainer[name]}. Give a whole number from 1 up.")
        if self.unlabelled is not None and not self.teacher and self.embeddings != "word2vec":
            raise UserError("Nothing would use --unlabelled. Add --teacher MODEL or --embeddings word2vec.")
        if not 0 <= (self.validation_fraction or 0) < 1:
            raise UserError(f"validation_fraction is {self.validation_fraction}. Give a share from 0 to below 1.")

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> "Settings":
        """Sorts flat keys into our own, the reader's, the model config's and TrainingArguments'."""
        groups = _groups()
        values: dict[str, dict[str, Any]] = {group: {} for group in groups}
        for spelled, value in given.items():
            key = canonical_key(spelled)
            group = next((group for group, keys in groups.items() if key in keys), None)
            if group is None:
                known = [*ALIASES, *(key for keys in groups.values() for key in keys)]
                nearest = difflib.get_close_matches(key, sorted(known), n=1, cutoff=0)[0]
                raise UserError(f"There is no setting {spelled!r}. Did you mean {nearest!r}?")
            if value is not None:
                values[group][key] = _plain(value)
        own = values.pop("own")
        values["trainer"] = {key: _trainer_value(key, value) for key, value in values["trainer"].items()}
        with explained("A setting is wrong", "Correct it"):
            return cls(
                **own, reading=ReadOptions(**values["reading"]), config=values["config"], trainer=values["trainer"]
            )

    def flat(self) -> dict[str, Any]:
        """The settings that differ from the defaults, as `of` takes them."""
        chosen = {
            each.name: getattr(holder, each.name)
            for holder in (self, self.reading)
            for each in fields(holder)
            if each.metadata and not _is_default(getattr(holder, each.name), each.default)
        }
        return chosen | self.config | self.trainer


# Other names for our own settings, mostly TrainingArguments'.
ALIASES = {
    "from": "start_from",
    "lr": "learning_rate",
    "num_train_epochs": "epochs",
    "per_device_train_batch_size": "batch_size",
}


def canonical_key(spelled: object) -> str:
    key = str(spelled).replace("-", "_")
    return ALIASES.get(key, key)


def config_keys(family: str) -> set[str]:
    return {each.name for each in fields(FAMILIES[family].config_class)}


def _groups() -> dict[str, set[str]]:
    from transformers import TrainingArguments

    return {
        "own": {each.name for each in fields(Settings) if each.metadata},
        "reading": {each.name for each in fields(ReadOptions) if each.metadata},
        "config": set().union(*map(config_keys, FAMILIES)),
        "trainer": {each.name for each in fields(TrainingArguments) if each.init} - {"output_dir"},
    }


def _trainer_value(key: str, value: Any) -> Any:
    """TrainingArguments checks no types, so a wrong one would surface deep in a run."""
    from transformers import TrainingArguments

    default = getattr(TrainingArguments, key, None)
    if key.endswith("_strategy") and value is False:  # YAML reads `no` as false
        return "no"
    if isinstance(default, bool) and not isinstance(value, bool):
        raise UserError(f"{key} is {value!r}. Give true or false.")
    if type(default) in (int, float) and not (type(value) in (int, float) and value >= min(default, 0)):  # type: ignore[type-var]
        raise UserError(f"{key} is {value!r}. Give a number from 0 up.")
    return value


def _plain(value: Any) -> Any:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, np.generic):  # as from a parameter grid
        return value.item()
    return list(value) if isinstance(value, tuple) else value


def _is_default(value: Any, default: Any) -> bool:
    return type(value) is type(default) and value == default


class _Loader(yaml.SafeLoader):
    """YAML 1.1, which PyYAML follows, would read 1e-3 as a string."""


_Loader.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"^[-+]?[\d.]+[eE][-+]?\d+$"), list("-+.0123456789")
)


def parse_yaml(text: str | bytes) -> Any:
    return yaml.load(text, _Loader)


def read_yaml(path: str | os.PathLike[str]) -> dict[str, Any]:
    with explained(f"The settings in {path} cannot be read", "Give a YAML file of key: value lines"):
        values = parse_yaml(Path(path).expanduser().read_bytes()) or {}
        return {canonical_key(key): value for key, value in values.items()}
