"""A model and tokenizer ready to train on given data."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import torch
from transformers import PreTrainedTokenizerFast
from transformers.tokenization_utils_base import VERY_LARGE_INTEGER

from hf_textclf.data.labelled import LabelledData, from_lists
from hf_textclf.data.labels import LabelSpace
from hf_textclf.data.loading import check_trainable, load_texts
from hf_textclf.embeddings.initial import Embeddings, Request
from hf_textclf.embeddings.sources import FROM_THE_DATA, load_embeddings
from hf_textclf.errors import UserError
from hf_textclf.models import FAMILIES
from hf_textclf.models.classification import TextClfForSequenceClassification
from hf_textclf.models.configuration import TextClfConfig
from hf_textclf.models.embedding import EMBEDDING_STD
from hf_textclf.prediction.predictor import Predictor
from hf_textclf.storage.loading import vocabulary_mark
from hf_textclf.text.columns import PAIR, as_table
from hf_textclf.text.scripts import detect_language
from hf_textclf.text.tokenizing import TextEncoder, chunks
from hf_textclf.training import recipe
from hf_textclf.training.continuing import continued
from hf_textclf.training.mean_path import fit_mean_path
from hf_textclf.training.settings import Settings
from hf_textclf.training.start import Start, family_config, ngram_importance, start_from_label_rates, target_fields

_SAMPLE_BYTES = 16 * 2**20
_PAIR_INPUTS = ["input_ids", "token_type_ids", "attention_mask"]


def build_model(
    texts: Any, labels: Any, **settings: Any
) -> tuple[TextClfForSequenceClassification, PreTrainedTokenizerFast]:
    """A model and tokenizer for your own Trainer. Give it training rows only; `config.label2id` numbers the labels."""
    chosen = Settings.of(settings)
    if chosen.trainer:
        raise UserError(f"{min(chosen.trainer)} is not a setting of the model. Give it to your TrainingArguments.")
    data = from_lists(texts, labels, chosen.reading.problem_type)
    check_trainable(data)
    unlabelled = None if chosen.unlabelled is None else load_unlabelled(chosen.unlabelled, chosen, data.has_pairs)
    start = build(data, chosen, unlabelled=unlabelled)
    if start.predictor.config.mean_path:
        fit_mean_path(start.predictor.model, start.ids, start.targets)
    predictor = start.predictor
    return predictor.model, predictor.tokenizer


def settled(settings: Settings, data: LabelledData) -> Settings:
    """With the choices that follow from the whole data written in, so that a fit on part of it makes the same ones."""
    pretrained = settings.embeddings not in FROM_THE_DATA and not settings.start_from
    suits_the_mean = data.problem_type == "single" and not data.has_pairs and len(data) < recipe.FEW_ROWS
    suits_the_mean &= len(data.label_names) <= recipe.MOST_LABELS_FOR_THE_MEAN
    changes: dict[str, Any] = {
        "config": {"mean_path": pretrained and suits_the_mean and settings.ngrams} | settings.config
    }
    if changes["config"]["mean_path"] and data.problem_type != "single":
        raise UserError("mean_path needs one class for each row. Leave it out.")
    if settings.label_balance is None and data.weights is not None:  # the user has said which rows count
        changes["label_balance"] = 0.0
    if settings.augment is None and not settings.teacher:
        language = detect_language(sample_texts(data.texts))
        if not recipe.encoder_teaches(len(data), data.texts.nbytes, len(data.label_names), language):
            changes["augment"] = 0
    return replace(settings, **changes)


def build(data: LabelledData, settings: Settings, inputs: Any = None, unlabelled: Any = None) -> Start:
    """`inputs` are all that the model will train on, if those are not just the data's rows.

    The vocabulary comes from the rows and the `unlabelled` texts, since a made-up copy would make a rare word common.
    """
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(settings.seed)
        inputs = data.inputs if inputs is None else inputs
        if settings.start_from:
            start = continued(data, inputs, settings)
        else:
            sides = [side for each in (data.inputs, unlabelled) if each is not None for side in as_table(each).values()]
            originals = pa.chunked_array([chunk for side in sides for chunk in chunks(side)], pa.string())
            start = _fresh(data, inputs, originals, settings)
    tokenizer = start.predictor.tokenizer
    tokenizer.model_max_length = start.predictor.config.max_tokens or VERY_LARGE_INTEGER
    if data.has_pairs:
        tokenizer.model_input_names = tokenizer.init_kwargs["model_input_names"] = _PAIR_INPUTS
    return start


def load_unlabelled(source: Any, settings: Settings, pairs: bool | None = None) -> pa.ChunkedArray | pa.Table:
    """From a list, or from anything that the reader takes. `pairs` says whether they must be pairs, or must not."""
    if not isinstance(source, list | tuple | np.ndarray):
        inputs = load_texts(source, settings.reading)
    elif len(sides := as_table(source)) == len(PAIR):
        inputs = pa.table([pa.chunked_array(list(chunks(side)), pa.string()) for side in sides.values()], names=PAIR)
    else:
        inputs = pa.chunked_array(list(chunks([text for text in source if text and text.strip()])), pa.string())
    if pairs not in (None, isinstance(inputs, pa.Table)):
        raise UserError("Either the data or the unlabelled texts are pairs, but not both. Give them in the same form.")
    return inputs


def sample_texts(texts: pa.ChunkedArray) -> list[str]:
    """All the texts, or an even spread of them if they are many."""
    step = texts.nbytes // _SAMPLE_BYTES + 1
    return [text for chunk in chunks(texts) for text in chunk.take(np.arange(0, len(chunk), step)).to_pylist()]


def _fresh(data: LabelledData, inputs: Any, originals: pa.ChunkedArray, settings: Settings) -> Start:
    family = settings.model or "cnn"
    labels = LabelSpace.of(data)
    targets = labels.encode(data)
    usual = family_config(family, {}, settings)
    request = Request(
        sample=sample_texts(originals),
        all_texts=originals,
        width=settings.config.get(
            "embedding_dim", recipe.WORD2VEC_WIDTH if settings.embeddings == "word2vec" else recipe.EMBEDDING_WIDTH
        ),
        max_vocabulary=settings.max_vocabulary,
        seed=settings.seed,
        few_rows=len(data) < recipe.FEW_ROWS,
        depths=_depths(inputs.nbytes, settings, usual),
        layers_required=bool(settings.pretrained_layers),
    )
    embeddings = load_embeddings(settings.embeddings, request)
    tokenizer = embeddings.tokenizer
    ids = TextEncoder(tokenizer).encode_all(inputs)
    fields = {
        "text_pairs": data.has_pairs,
        "vocab_size": len(tokenizer),
        "vocabulary_mark": vocabulary_mark(tokenizer, len(tokenizer)),
        "pad_token_id": tokenizer.pad_token_id,
        "unk_token_id": tokenizer.unk_token_id,
        "embedding_source": embeddings.source,
        **recipe.regularisation(int(ids.lengths.sum()), labels.problem_type, bool(embeddings.layers)),
        **_embedding_fields(embeddings, settings),
        **target_fields(labels, targets, settings),
        **(recipe.PAIRS | recipe.PAIR_SHAPES.get(family, {}) if data.has_pairs else {}),
        **(recipe.STUDENT_SHAPES.get(family, {}) if settings.teacher else {}),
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
        config.ngram_buckets = recipe.ngram_buckets(int(ids.lengths.sum()), config.num_labels, other_bytes)

    model = FAMILIES[family](config)
    embedding: Any = model.get_input_embeddings()
    if embeddings.vectors is None:
        embeddings.vectors = embedding.weight.detach().index_fill(0, torch.tensor([tokenizer.unk_token_id]), 0)
    embedding.load_vectors(embeddings.vectors)
    model.model.load_state_dict(embeddings.layers, strict=False)
    start_from_label_rates(model, targets)
    if model.head.ngrams:
        model.head.ngrams.importance.copy_(ngram_importance(model, ids))
    return Start(Predictor.from_model(model, tokenizer), ids, targets)


def has_layers(config: TextClfConfig) -> bool:
    """Whether the family can start from an encoder's layers."""
    return getattr(config, "attention_form", None) == "multi_head"


def _depths(text_bytes: int, settings: Settings, config: TextClfConfig) -> tuple[int, ...]:
    if settings.pretrained_layers and not has_layers(config):
        raise UserError("pretrained_layers needs --model attention in its multi-head form. Leave it out.")
    own_shape = settings.config.keys() & {"embedding_dim", "hidden_size", "intermediate_size", "num_attention_heads"}
    by_default = has_layers(config) and not own_shape and text_bytes <= recipe.MAX_BYTES_FOR_PRETRAINED_LAYERS
    if not (by_default if settings.pretrained_layers is None else settings.pretrained_layers):
        return ()
    deeper = "num_hidden_layers" not in settings.config and text_bytes <= recipe.MAX_BYTES_FOR_DEEP_LAYERS
    return (recipe.DEEP_LAYERS, config.num_hidden_layers) if deeper else (config.num_hidden_layers,)


def _embedding_fields(embeddings: Embeddings, settings: Settings) -> dict[str, Any]:
    """Vectors are stored as they came, and scaled as they are read."""
    vectors = embeddings.vectors
    scale = 1.0 if vectors is None or embeddings.layers else EMBEDDING_STD / float(vectors.std())
    return embeddings.config | {
        "embedding_dim": recipe.EMBEDDING_WIDTH if vectors is None else vectors.shape[1],
        "embedding_scale": scale / 2 if settings.embedding_mode == "multichannel" else scale,
    }
