"""The model's family, tokenizer and shape, and where its weights start from."""

import logging
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import torch
from transformers import PreTrainedTokenizerFast
from transformers.tokenization_utils_base import VERY_LARGE_INTEGER

from hf_textclf.data.labelled import LabelledData
from hf_textclf.data.labels import LabelSpace
from hf_textclf.data.messages import listed_quoted
from hf_textclf.embeddings.encoders import WIDEST_DEFAULT_LAYERS
from hf_textclf.embeddings.initial import Embeddings, Request
from hf_textclf.embeddings.sources import FROM_THE_DATA, load_embeddings
from hf_textclf.errors import UserError
from hf_textclf.evaluation.calibration import usual_path_weights
from hf_textclf.models import FAMILIES, family_of
from hf_textclf.models.configuration import CALIBRATION, TextClfConfig
from hf_textclf.models.embedding import EMBEDDING_STD
from hf_textclf.storage.loading import vocabulary_mark
from hf_textclf.text.columns import as_table
from hf_textclf.text.token_ids import TokenIds
from hf_textclf.text.tokenizing import TextEncoder, chunks
from hf_textclf.training import recipe
from hf_textclf.training.inputs import sample_texts
from hf_textclf.training.planning.config import can_take_pretrained_layers, family_config, target_fields
from hf_textclf.training.planning.parent import Parent
from hf_textclf.training.settings import Settings, config_keys

logger = logging.getLogger(__name__)

_PAIR_INPUTS = ["input_ids", "token_type_ids", "attention_mask"]
_MOST_UNKNOWN_SHARE = 0.3
_TOKENS_TO_SAMPLE = 1_000_000


@dataclass(frozen=True)
class ModelPlan:
    family: str
    config: TextClfConfig
    tokenizer: PreTrainedTokenizerFast
    encoder: TextEncoder  # the same tokenizer, for many texts at once
    start: Embeddings | Parent  # what the weights start from
    path_weights: list[float]  # the blend of its paths, until it is calibrated
    tokens: int  # in one epoch
    rows_cut: int  # by max_tokens
    notes: list[str]

    def describe(self) -> str:
        config = self.config
        paths = [*["an n-gram path"] * bool(config.ngram_buckets), *["a mean path"] * config.mean_path]
        shape = f"{self.family} with {' and '.join(paths)}" if paths else self.family
        return "; ".join([shape, *self.notes])


def choose_model(
    train: LabelledData,
    labels: LabelSpace,
    inputs: Any,
    unlabelled: Any,
    parent: Parent | None,
    distilled: bool,
    settings: Settings,
) -> ModelPlan:
    """`inputs` are the texts of one epoch, which a teacher's may have joined."""
    start = parent or _choose_embeddings(train, inputs.nbytes, unlabelled, settings)
    tokenizer = start.tokenizer
    encoder = TextEncoder(tokenizer)
    ids = encoder.encode_all(inputs)
    fields = target_fields(train, labels, settings, distilled)
    if isinstance(start, Parent):
        family, config = family_of(start.model), _continued_config(start, labels, fields, settings)
        notes = _notes_on_parent(start, labels)
    else:
        family, config = settings.model or "cnn", _new_config(start, train, ids, fields, distilled, settings)
        notes = _notes_on_embeddings(start, config, inputs.nbytes, settings)

    tokenizer.model_max_length = config.max_tokens or VERY_LARGE_INTEGER
    if train.has_pairs:
        tokenizer.model_input_names = tokenizer.init_kwargs["model_input_names"] = _PAIR_INPUTS
    warn_of_unknown_tokens(ids, config, "training")
    length = recipe.training_length(config)
    if long := int(ids.longer_than(length).sum()):
        notes.append(f"it learns from the first {length:,} tokens of {long:,} longer texts")
    rows_cut = int(ids.longer_than(config.max_tokens).sum())
    if rows_cut:
        logger.warning("Cut %d rows to the limit of %d tokens (max_tokens).", rows_cut, config.max_tokens)
    blend, tokens = _choose_path_weights(config, labels, parent), int(ids.cut(length).lengths.sum())
    return ModelPlan(family, config, tokenizer, encoder, start, blend, tokens, rows_cut, notes)


def warn_of_unknown_tokens(ids: TokenIds, config: TextClfConfig, split: str) -> None:
    """Many unknown tokens mean that the vectors, or the model of --from, are of another language."""
    sample = ids.flat[:: len(ids.flat) // _TOKENS_TO_SAMPLE + 1]
    if (share := np.count_nonzero(sample == config.unk_token_id) / max(len(sample), 1)) > _MOST_UNKNOWN_SHARE:
        logger.warning(
            "The model does not know %.0f%% of the tokens in the %s rows. "
            "A new model with --embeddings auto would know more.",
            *(100 * share, split),
        )


def _choose_embeddings(train: LabelledData, text_bytes: int, unlabelled: Any, settings: Settings) -> Embeddings:
    """The vocabulary comes from real texts alone, since augmented copies would make a rare word common."""
    sides = [side for each in (train.inputs, unlabelled) if each is not None for side in as_table(each).values()]
    texts = pa.chunked_array([chunk for side in sides for chunk in chunks(side)], pa.string())
    usual_width = recipe.WORD2VEC_WIDTH if settings.embeddings == "word2vec" else recipe.EMBEDDING_WIDTH
    request = Request(
        sample=sample_texts(texts),
        all_texts=texts,
        width=settings.config.get("embedding_dim", usual_width),
        max_vocabulary=settings.max_vocabulary,
        seed=settings.seed,
        few_rows=len(train) < recipe.FEW_ROWS,
        depths=_pretrained_depths(text_bytes, settings),
        layers_required=bool(settings.pretrained_layers),
    )
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(settings.seed)
        return load_embeddings(settings.embeddings, request)


def _pretrained_depths(text_bytes: int, settings: Settings) -> tuple[int, ...]:
    """The numbers of an encoder's layers that the model could start from, best first."""
    if settings.pretrained_layers and not can_take_pretrained_layers(settings):
        raise UserError("pretrained_layers needs --model attention in its multi-head form. Leave it out.")
    if not can_take_pretrained_layers(settings) or _reason_against_layers(text_bytes, settings):
        return ()
    usual = family_config(settings.model or "cnn", {}, settings).num_hidden_layers
    deeper = "num_hidden_layers" not in settings.config and text_bytes <= recipe.MAX_BYTES_FOR_DEEP_LAYERS
    return (recipe.DEEP_LAYERS, usual) if deeper else (usual,)


def _reason_against_layers(text_bytes: int, settings: Settings) -> str | None:
    if settings.pretrained_layers is not None:
        return None if settings.pretrained_layers else "pretrained_layers is false"
    if own := settings.config.keys() & {"embedding_dim", "hidden_size", "intermediate_size", "num_attention_heads"}:
        return f"{min(own)} is set"
    if text_bytes > recipe.MAX_BYTES_FOR_PRETRAINED_LAYERS:
        megabytes = recipe.MAX_BYTES_FOR_PRETRAINED_LAYERS / 1e6
        return f"they are slow on over {megabytes:g} MB of text (--pretrained-layers keeps them)"
    return None


def _new_config(
    embeddings: Embeddings,
    train: LabelledData,
    ids: TokenIds,
    targets: dict[str, Any],
    distilled: bool,
    settings: Settings,
) -> TextClfConfig:
    family, tokenizer, tokens = settings.model or "cnn", embeddings.tokenizer, int(ids.lengths.sum())
    repetition = recipe.repetition(len(train), len(train.label_names), settings.epochs)
    fields = {
        "text_pairs": train.has_pairs,
        "vocab_size": len(tokenizer),
        "vocabulary_mark": vocabulary_mark(tokenizer, len(tokenizer)),
        "pad_token_id": tokenizer.pad_token_id,
        "unk_token_id": tokenizer.unk_token_id,
        "distinct_ngrams": True,
        "token_evidence": True,
        "mean_path": settings.ngrams and settings.embeddings not in FROM_THE_DATA and recipe.suits_mean_path(train),
        **recipe.regularisation(tokens, train.problem_type, bool(embeddings.layers), repetition),
        **_embedding_fields(embeddings, settings),
        **targets,
        **(recipe.PAIRS | recipe.PAIR_SHAPES.get(family, {}) if train.has_pairs else {}),
        **(recipe.STUDENT_SHAPES.get(family, {}) if distilled else {}),
    }
    config = family_config(family, fields, settings)
    if clash := next((key for key, value in embeddings.config.items() if getattr(config, key) != value), None):
        raise UserError(f"The encoder's layers fix {clash}. Leave it out, or set pretrained_layers to false.")
    if embeddings.vectors is not None and config.embedding_dim != embeddings.vectors.shape[1]:
        raise UserError(
            f"embedding_dim is {config.embedding_dim}, but the vectors of {embeddings.source} are "
            f"{embeddings.vectors.shape[1]} wide. Leave embedding_dim out."
        )
    if settings.ngrams and "ngram_buckets" not in settings.config:
        with torch.device("meta"):
            weights = sum(tensor.numel() for tensor in FAMILIES[family](config).state_dict().values())
        other_bytes = 4 * weights + len(tokenizer.backend_tokenizer.to_str(pretty=True).encode())
        config.ngram_buckets = recipe.ngram_buckets(tokens, config.num_labels, other_bytes)
    return config


def _embedding_fields(embeddings: Embeddings, settings: Settings) -> dict[str, Any]:
    """Vectors are stored as they came, and scaled as they are read."""
    vectors = embeddings.vectors
    scale = 1.0 if vectors is None or embeddings.layers else EMBEDDING_STD / float(vectors.std())
    return embeddings.config | {
        "embedding_source": embeddings.source,
        "embedding_dim": recipe.EMBEDDING_WIDTH if vectors is None else vectors.shape[1],
        "embedding_scale": scale / 2 if settings.embedding_mode == "multichannel" else scale,
    }


def _continued_config(parent: Parent, labels: LabelSpace, targets: dict[str, Any], settings: Settings) -> TextClfConfig:
    """The parent's config. With the same labels, the model starts out predicting just as the parent does."""
    old, family = parent.model.config, family_of(parent.model)
    fields = {key: getattr(old, key) for key in config_keys(family)}
    fields |= dict.fromkeys([*CALIBRATION, "label_offsets"]) | {"label_type": "str"}
    fields |= {"target_mean": 0.0, "target_std": 1.0} | targets
    if labels == parent.labels:  # a regression's head gives values in units of the old target's deviation
        fields |= {"target_mean": old.target_mean, "target_std": old.target_std}
    else:
        fields["mean_path"] = False  # it is not trained, so it would never learn the new labels
    if settings.embedding_mode == "multichannel" != old.embedding_mode:
        fields["embedding_scale"] /= 2  # the two copies are summed
    if not settings.ngrams:
        fields |= {"ngram_buckets": 0, "mean_path": False}
    return family_config(family, fields, settings)


def _choose_path_weights(config: TextClfConfig, labels: LabelSpace, parent: Parent | None) -> list[float]:
    usual = usual_path_weights(config)
    inherited = parent.model.config.path_weights if parent and parent.labels == labels else None
    return inherited if inherited and len(inherited) == len(usual) else usual


def _notes_on_parent(parent: Parent, labels: LabelSpace) -> list[str]:
    new = [name for name, position in zip(labels.names, parent.positions_of(labels), strict=True) if position is None]
    if len(new) == len(labels.names):
        return [f"from {parent.name}, which shares no label with the data, so this is a new task with a new head"]
    kept = (
        "as a regression" if labels.problem_type == "regression" else f"keeping its {len(parent.labels.names):,} labels"
    )
    return [f"from {parent.name}, {kept}" + (f" and adding {listed_quoted(new)}" if new else "")]


def _notes_on_embeddings(
    embeddings: Embeddings, config: TextClfConfig, text_bytes: int, settings: Settings
) -> list[str]:
    notes = [f"embeddings: {embeddings.source}"]
    if embeddings.layers:
        notes.append(f"it starts from the encoder's first {config.num_hidden_layers} layers")
    elif can_take_pretrained_layers(settings):
        unsuited = f"the embeddings come with no BERT-style ones up to {WIDEST_DEFAULT_LAYERS} wide"
        notes.append(f"no pretrained layers, as {_reason_against_layers(text_bytes, settings) or unsuited}")
    return notes
