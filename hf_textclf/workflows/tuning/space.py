"""The settings that a search varies. Whatever the user set stays as set."""

from typing import Any

from hf_textclf.models import FAMILIES
from hf_textclf.training.settings import config_keys

SMALLEST = {"embedding_dim": 32, "max_vocabulary": 10_000, "ngram_buckets": 2**14}
_WINDOWS = {"1-2": [1, 2], "1-3": [1, 2, 3], "1-5": [1, 2, 3, 4, 5]}
_LEARNING_RATES = {"cnn": (2e-3, 1.5e-2), "lstm": (1e-3, 8e-3), "rcnn": (1e-3, 8e-3), "attention": (1e-4, 1e-3)}


def suggest(trial: Any, given: dict[str, Any], family: str | None, small: bool) -> dict[str, Any]:
    """`family` is given if it cannot change. With `small`, the settings that decide the size are searched too."""
    family = family or trial.suggest_categorical("model", list(FAMILIES))
    values = {
        "model": family,
        "learning_rate": trial.suggest_float(
            f"{family} learning_rate", *_LEARNING_RATES.get(family, (1e-3, 1e-2)), log=True
        ),
        "embedding_dropout": trial.suggest_float(
            f"{family} embedding_dropout", 0, 0.3 if family == "attention" else 0.6
        ),
        "word_dropout": trial.suggest_float("word_dropout", 0, 0.25),
        "classifier_dropout": trial.suggest_float("classifier_dropout", 0, 0.6),
    }
    if "start_from" not in given:  # a trained model's shape is fixed
        values |= _shape(trial, family, small)
    return {key: float(f"{value:.2g}") if isinstance(value, float) else value for key, value in values.items()}


def _shape(trial: Any, family: str, small: bool) -> dict[str, Any]:
    values = {"embedding_mode": trial.suggest_categorical("embedding_mode", ["finetune", "static", "multichannel"])}
    if family in ("cnn", "cascade"):
        values["kernel_sizes"] = _WINDOWS[trial.suggest_categorical("kernel_sizes", list(_WINDOWS))]
        values["num_filters"] = 2 ** trial.suggest_int("log2 num_filters", 6, 8)
    elif family != "attention" and "hidden_size" in config_keys(family):
        values["hidden_size"] = 2 ** trial.suggest_int("log2 hidden_size", 6, 8)
    if small:
        values["embedding_dim"] = 2 ** trial.suggest_int("log2 embedding_dim", 4, 8)
        values["max_vocabulary"] = trial.suggest_categorical("max_vocabulary", [5000, 10_000, 29_000])
        values["ngram_buckets"] = 2 ** trial.suggest_int("log2 ngram_buckets", 12, 18)
    return values
