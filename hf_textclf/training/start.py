"""What a new model and a continued one both need before training."""

import logging
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from hf_textclf.data.labels import LabelSpace
from hf_textclf.errors import UserError, explained
from hf_textclf.models import FAMILIES
from hf_textclf.models.classification import TextClfForSequenceClassification
from hf_textclf.models.configuration import TextClfConfig
from hf_textclf.prediction.predictions import label_fields
from hf_textclf.prediction.predictor import Predictor
from hf_textclf.text.token_ids import TokenIds
from hf_textclf.training import recipe
from hf_textclf.training.settings import Settings, config_keys

logger = logging.getLogger(__name__)

_MOST_UNKNOWN_SHARE = 0.3
_TOKENS_TO_SAMPLE = 1_000_000


@dataclass(frozen=True)
class Start:
    """An untrained model, and its training rows as it reads them."""

    predictor: Predictor
    ids: TokenIds  # not yet cut to the length limit
    targets: np.ndarray

    @property
    def rows_cut(self) -> int:
        return int(self.ids.longer_than(self.predictor.config.max_tokens).sum())

    @property
    def ids_to_learn_from(self) -> TokenIds:
        return self.ids.cut(_length_to_learn_from(self.predictor.config))


def _length_to_learn_from(config: Any) -> int:
    return config.max_tokens or recipe.MOST_TOKENS_TO_LEARN_FROM


def warn_of_unknown_tokens(predictor: Predictor, splits: dict[str, TokenIds]) -> None:
    """As when the vectors, or the model of --from, are of another language."""
    for name, ids in splits.items():
        sample = ids.flat[:: len(ids.flat) // _TOKENS_TO_SAMPLE + 1]
        share = np.count_nonzero(sample == predictor.tokenizer.unk_token_id) / max(len(sample), 1)
        if share > _MOST_UNKNOWN_SHARE:
            logger.warning(
                "The model does not know %.0f%% of the tokens in the %s rows. "
                "A new model with --embeddings auto would know more.",
                *(100 * share, name),
            )
            return


def family_config(family: str, fields: dict[str, Any], settings: Settings) -> TextClfConfig:
    if foreign := settings.config.keys() - config_keys(family):
        owners = " or ".join(name for name in FAMILIES if min(foreign) in config_keys(name))
        raise UserError(f"{min(foreign)} is not a setting of --model {family}. Leave it out, or use --model {owners}.")
    mode = {"embedding_mode": settings.embedding_mode} if settings.embedding_mode else {}
    with explained("A model setting is wrong", "Correct it"):
        return FAMILIES[family].config_class(**fields | mode | settings.config)


def label_balance(settings: Settings) -> float:
    if settings.label_balance is not None:
        return settings.label_balance
    return 0 if settings.teacher or settings.class_weight else recipe.LABEL_BALANCE


def target_fields(labels: LabelSpace, targets: np.ndarray, settings: Settings) -> dict[str, Any]:
    balance = label_balance(settings)
    fields = label_fields(labels) | recipe.target_statistics(targets, labels, balance)
    return fields | recipe.STUDENT_REGULARISATION if settings.teacher else fields


def start_from_label_rates(model: TextClfForSequenceClassification, targets: np.ndarray) -> None:
    """For multi-label, start each label at its own odds; the first steps would otherwise go on learning those."""
    if targets.ndim == 2:
        rates = torch.from_numpy((targets.sum(0) + 0.5) / (len(targets) + 1))
        model.head.linear.bias.detach().copy_(rates.logit())


def ngram_importance(model: TextClfForSequenceClassification, ids: TokenIds) -> torch.Tensor:
    """Each bucket's inverse document frequency; zero for one that no training text reaches."""
    assert model.head.ngrams
    ids = ids.apart().cut(_length_to_learn_from(model.config))
    frequency = torch.zeros(model.config.ngram_buckets + 1)
    for rows in ids.rows_by_length(2**17):
        tokens, mask = map(torch.from_numpy, ids.padded(rows).values())
        buckets = np.sort((model.head.ngrams.buckets(tokens) + 1) * mask.repeat(1, 2))  # 0 is padding
        once = torch.from_numpy(buckets[np.diff(buckets, prepend=0) > 0])
        frequency.index_add_(0, once, torch.ones(len(once)))
    return (((1 + len(ids)) / (1 + frequency[1:])).log() + 1) * (frequency[1:] > 0)
