"""A model and tokenizer ready to train on given data."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import torch
from transformers import PreTrainedTokenizerFast

from hf_textclf.data.labelled import LabelledData, from_lists
from hf_textclf.data.labels import LabelSpace
from hf_textclf.data.loading import check_trainable, load_texts
from hf_textclf.embeddings.sources import Request, load_embeddings
from hf_textclf.errors import UserError
from hf_textclf.models import FAMILIES
from hf_textclf.models.classification import TextClfForSequenceClassification
from hf_textclf.models.configuration import TextClfConfig
from hf_textclf.models.embedding import EMBEDDING_STD
from hf_textclf.prediction.predictor import Predictor
from hf_textclf.storage.loading import vocabulary_mark
from hf_textclf.text.tokenizing import TextEncoder, chunks
from hf_textclf.text.vocabulary import Embeddings
from hf_textclf.training import recipe
from hf_textclf.training.continuing import continued
from hf_textclf.training.settings import Settings
from hf_textclf.training.start import Start, family_config, ngram_importance, start_from_label_rates, target_fields

_SAMPLE_BYTES = 16 * 2**20


def build_model(
    texts: Any, labels: Any, **settings: Any
) -> tuple[TextClfForSequenceClassification, PreTrainedTokenizerFast]:
    """A model and tokenizer for your own Trainer. Give it training rows only; `config.label2id` numbers the labels."""
    chosen = Settings.of(settings)
    if chosen.trainer:
        raise UserError(f"{min(chosen.trainer)} is not a setting of the model. Give it to your TrainingArguments.")
    data = from_lists(texts, labels, chosen.reading.problem_type)
    check_trainable(data)
    predictor = build(data, chosen).predictor
    return predictor.model, predictor.tokenizer


def build(data: LabelledData, settings: Settings, texts: pa.ChunkedArray | None = None) -> Start:
    """`texts` are all that the model will train on, if those are not just the data's."""
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(settings.seed)
        start = (continued if settings.start_from else _fresh)(data, data.texts if texts is None else texts, settings)
    start.predictor.tokenizer.model_max_length = start.predictor.model.config.max_tokens
    return start


def load_unlabelled(source: Any, settings: Settings) -> pa.ChunkedArray:
    """From a list, or from anything that the reader takes."""
    if isinstance(source, list | tuple | np.ndarray):
        return pa.chunked_array(list(chunks([text for text in source if text and text.strip()])), pa.string())
    return load_texts(source, settings.reading)


def sample_texts(texts: pa.ChunkedArray) -> list[str]:
    """All the texts, or an even spread of them if they are many."""
    step = texts.nbytes // _SAMPLE_BYTES + 1
    return [text for chunk in chunks(texts) for text in chunk.take(np.arange(0, len(chunk), step)).to_pylist()]


def _fresh(data: LabelledData, texts: pa.ChunkedArray, settings: Settings) -> Start:
    family = settings.model or "cnn"
    labels = LabelSpace.of(data)
    targets = labels.encode(data)
    embeddings = load_embeddings(settings.embeddings, _request(texts, settings, family_config(family, {}, settings)))
    tokenizer = embeddings.tokenizer
    ids = TextEncoder(tokenizer).encode_all(texts)
    fields = {
        "vocab_size": len(tokenizer),
        "vocabulary_mark": vocabulary_mark(tokenizer, len(tokenizer)),
        "pad_token_id": tokenizer.pad_token_id,
        "unk_token_id": tokenizer.unk_token_id,
        "embedding_source": embeddings.source,
        **recipe.regularisation(int(ids.lengths.sum()), labels.problem_type, bool(embeddings.layers)),
        **_embedding_fields(embeddings, settings),
        **target_fields(labels, targets, settings),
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


def _request(texts: pa.ChunkedArray, settings: Settings, config: TextClfConfig) -> Request:
    def all_texts() -> Iterator[str]:
        for column in (texts, *unlabelled):
            for chunk in chunks(column):
                yield from chunk.to_pylist()

    for_word2vec = settings.embeddings == "word2vec" and settings.unlabelled is not None and not settings.teacher
    unlabelled = [load_unlabelled(settings.unlabelled, settings)] if for_word2vec else []
    has_layers = getattr(config, "attention_form", None) == "multi_head"
    if settings.pretrained_layers and not has_layers:
        raise UserError("pretrained_layers needs --model attention in its multi-head form. Leave it out.")
    own_shape = settings.config.keys() & {"embedding_dim", "hidden_size", "intermediate_size", "num_attention_heads"}
    by_default = has_layers and not own_shape and texts.nbytes <= recipe.MAX_BYTES_FOR_PRETRAINED_LAYERS
    wants_layers = by_default if settings.pretrained_layers is None else settings.pretrained_layers
    width = recipe.WORD2VEC_WIDTH if settings.embeddings == "word2vec" else recipe.EMBEDDING_WIDTH
    return Request(
        sample=sample_texts(texts),
        all_texts=all_texts,
        width=settings.config.get("embedding_dim", width),
        max_vocabulary=settings.max_vocabulary,
        seed=settings.seed,
        depths=_depths(texts.nbytes, settings, config) if wants_layers else (),
        layers_required=bool(settings.pretrained_layers),
    )


def _depths(text_bytes: int, settings: Settings, config: TextClfConfig) -> tuple[int, ...]:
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
