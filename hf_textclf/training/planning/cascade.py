"""A cascade's second stage: its encoder, the layers that its head reads, and how that head is regularised."""

import dataclasses
from dataclasses import dataclass, replace
from typing import Any

from hf_textclf.data.labels import LabelSpace
from hf_textclf.embeddings.initial import Embeddings
from hf_textclf.embeddings.pretrained import load_encoder
from hf_textclf.embeddings.sources import MOST_LABELS_FOR_A_GENERAL_ENCODER
from hf_textclf.embeddings.whole_encoder import WholeEncoder, check_whole_encoder, whole_encoder
from hf_textclf.errors import UserError
from hf_textclf.models.attention import TextAttentionConfig
from hf_textclf.models.configuration import TextClfConfig
from hf_textclf.training.encoder_features import EncoderFeatures
from hf_textclf.training.planning.encoder import EncoderChoice
from hf_textclf.training.planning.model import ModelPlan
from hf_textclf.training.planning.parent import Parent
from hf_textclf.training.planning.rehearsal import Rehearsal
from hf_textclf.training.planning.rows import Rows
from hf_textclf.training.settings import CASCADE, Settings, config_keys

MOST_TOKENS = 256  # of a text, with the encoder's own
# The last layer is tuned to tell similar sentences apart. Coarser labels, such as sentiment, show more below it.
DEPTHS_FOR_FEW_LABELS = (2 / 3, 5 / 6, 1)
_ROWS_AT_HALF_WEIGHT = 500  # with few rows, the TextCNN knows little beside the encoder


@dataclass(frozen=True)
class CascadePlan:
    name: str
    features: EncoderFeatures  # the frozen stage, which reads each text once for all the fits of a run
    inverse_penalty: float  # scikit-learn's C
    stage_weights: list[float]  # until they are calibrated
    defer: float | None  # None leaves it to the validation rows

    def describe(self) -> str:
        layers = self.features.config.num_hidden_layers
        share = "as few texts as the validation rows allow" if self.defer is None else f"{self.defer:.0%} of the texts"
        return f"all {layers} layers of {self.name}, frozen, read {share}"


def is_cascade(parent: Parent | None, settings: Settings) -> bool:
    cascade = bool(parent.cascade) if parent else settings.model == CASCADE
    if settings.defer is not None and not cascade:
        raise UserError("defer is a setting of the cascade. Leave it out, or use --model cascade.")
    return cascade


def first_stage_settings(settings: Settings) -> Settings:
    """A cascade's first stage is planned and trained as any TextCNN."""
    return replace(settings, model="cnn") if settings.model == CASCADE else settings


def check_encoder(encoder: EncoderChoice | None, parent: Parent | None) -> None:
    if encoder:
        check_whole_encoder(load_encoder(encoder.name))
    elif not parent:
        raise UserError("The cascade needs a pretrained encoder. Leave out --embeddings, or give it an encoder.")


def choose_cascade(
    rows: Rows,
    labels: LabelSpace,
    model: ModelPlan,
    encoder: EncoderChoice | None,
    rehearsal: Rehearsal | None,
    settings: Settings,
) -> CascadePlan:
    few_labels = len(labels.names) <= MOST_LABELS_FOR_A_GENERAL_ENCODER
    if isinstance(model.start, Embeddings):
        assert encoder
        whole = whole_encoder(load_encoder(encoder.name), model.start.parts)
        whole = replace(whole, fields=whole.fields | _reading_fields(whole.fields, few_labels))
    else:
        whole = _inherited_encoder(model.start)
    config = TextAttentionConfig(**whole.fields, vocab_size=len(whole.weights["embeddings.weight"]))
    first_weight = round(0.05 + 0.35 * len(rows.train) / (len(rows.train) + _ROWS_AT_HALF_WEIGHT), 2)
    stage_weights, defer = [first_weight, round(1 - first_weight, 2)], _choose_defer(rows, labels, settings)
    if rehearsal and (old := rehearsal.parent.cascade):
        stage_weights = list(old.config.stage_weights)
        defer = old.config.defer if rehearsal.keeps_calibration and settings.defer is None else defer
    return CascadePlan(
        name=config.embedding_source,
        features=EncoderFeatures(config, whole, model.encoder, rows.train.has_pairs, settings.device),
        inverse_penalty=30 if not few_labels else 10 if len(rows.train) < 1000 else 5,
        stage_weights=stage_weights,
        defer=defer,
    )


def _reading_fields(fields: dict[str, Any], few_labels: bool) -> dict[str, Any]:
    layers = fields["num_hidden_layers"]
    depths = sorted({max(round(share * layers), 1) for share in DEPTHS_FOR_FEW_LABELS}) if few_labels else None
    limit = min(MOST_TOKENS, fields["max_position_embeddings"])
    return {"pooled_layers": depths, "max_tokens": limit, "classifier_dropout": 0, "hidden_dropout": 0}


def _inherited_encoder(parent: Parent) -> WholeEncoder:
    assert parent.cascade
    config, stage = parent.cascade.config, parent.cascade.encoder
    own_names = config_keys("attention") - {each.name for each in dataclasses.fields(TextClfConfig)}
    names = {*own_names, "embedding_dim", "embedding_source", "max_tokens", "classifier_dropout"}
    fields = {name: getattr(stage.config, name) for name in names}
    return WholeEncoder(fields, stage.model.state_dict(), config.prefix_length, config.suffix_length)


def _choose_defer(rows: Rows, labels: LabelSpace, settings: Settings) -> float | None:
    """A share between none and all is a quantile of the TextCNN's margins, so it needs margins and rows to measure."""
    regression, is_scored = labels.problem_type == "regression", bool(rows.validation or rows.folds)
    if settings.defer not in (None, 0, 1) and (regression or not is_scored):
        cause = "A regression has no margin to defer by" if regression else "There are no validation rows to find it on"
        raise UserError(f"defer is {settings.defer}. {cause}. Give 0 or 1, or leave it out.")
    return 1.0 if settings.defer is None and (regression or not is_scored) else settings.defer
