"""The defaults: one recipe for all data, scaled by the data's size."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from hf_textclf.data.labels import LabelSpace
from hf_textclf.models.configuration import TextClfConfig

PRETRAINED_WIDTH = 384
LEARNT_WIDTH = 128
REGULARISATION = {"embedding_dropout": 0.4, "word_dropout": 0.15, "classifier_dropout": 0.4, "label_smoothing": 0.1}
# Pretrained layers expect their inputs whole.
PRETRAINED_LAYERS_REGULARISATION = REGULARISATION | {"embedding_dropout": 0.1, "classifier_dropout": 0.1}
# A teacher's soft scores over many texts regularise by themselves.
STUDENT_REGULARISATION = {"embedding_dropout": 0.1, "word_dropout": 0, "classifier_dropout": 0.1, "label_smoothing": 0}
TRAINER_DEFAULTS = {"warmup_steps": 0.1, "max_grad_norm": 5.0}
USUAL_BATCH_SIZE = 64
EMBEDDING_STEP = 0.3
RANDOM_EMBEDDING_STEP = 1.5
NGRAM_STEP = 0.6
LABEL_BALANCE = 0.5
# On more text than this, pretrained layers take many minutes on a CPU.
MAX_BYTES_FOR_PRETRAINED_LAYERS = 1_500_000

MAX_FOLDER_BYTES = 59_000_000
MIN_NGRAM_BYTES = 8_000_000
MAX_NGRAM_BUCKETS = 2**20


@dataclass(frozen=True)
class Pace:
    learning_rate: float
    weight_decay: float
    epochs: int  # on data of a usual size
    tokens: int  # epochs are cut so that about this many tokens are read in all


PACES = {
    "textclf_cnn": Pace(4e-3, 0.2, 12, 30_000_000),
    "textclf_lstm": Pace(3e-3, 0.1, 8, 8_000_000),
    "textclf_rcnn": Pace(3e-3, 0.1, 8, 8_000_000),
    "textclf_attention": Pace(1e-3, 0.1, 8, 8_000_000),
}
PRETRAINED_LAYERS_PACE = Pace(3e-4, 0.01, 4, 2_000_000)
FEWEST_STEPS = 300


def pace(config: TextClfConfig) -> Pace:
    return PRETRAINED_LAYERS_PACE if getattr(config, "layers_pretrained", False) else PACES[config.model_type]


def batch_size(rows: int, tokens: int) -> int:
    """Small data needs many steps, and long texts give enough signal in fewer rows."""
    size = 16 if rows < 1000 else 32 if rows < 4000 else 64 if rows < 50_000 else 128
    return min(size, 32) if tokens > 128 * rows else size


def epochs(pace: Pace, rows: int, tokens: int, batch: int) -> int:
    for_enough_steps = min(math.ceil(FEWEST_STEPS / math.ceil(rows / batch)), 30)
    affordable = max(round(pace.tokens / max(tokens, 1)), 1)
    return min(max(pace.epochs, for_enough_steps), affordable)


def validation_fraction(rows: int) -> float:
    """Validation rows only fit a few numbers, so a few hundred are enough and the rest are better spent on training."""
    if rows < 100:
        return 0.1
    return min(0.1, max(400 / rows, 0.05), 5000 / rows)


def ngram_buckets(tokens: int, labels: int, other_bytes: int) -> int:
    """Room for the data's n-grams, as far as the folder's size allows."""
    affordable = max(MAX_FOLDER_BYTES - other_bytes, MIN_NGRAM_BYTES) / (4 * (labels + 1))
    wanted = min(max(4 * tokens, 2**15), MAX_NGRAM_BUCKETS)
    return 2 ** min(math.ceil(math.log2(wanted)), max(math.floor(math.log2(affordable)), 4))


def target_statistics(targets: np.ndarray, labels: LabelSpace, balance: float) -> dict[str, Any]:
    """The config fields that follow from the training labels."""
    if labels.problem_type == "regression":
        return {"target_mean": float(targets.mean(dtype=float)), "target_std": float(targets.std(dtype=float)) or 1.0}
    if labels.problem_type == "multi" or not balance:
        return {}
    counts = np.log(np.bincount(targets, minlength=len(labels.names)) + 1)
    return {"label_offsets": (balance * (counts - counts.mean())).round(4).tolist()}
