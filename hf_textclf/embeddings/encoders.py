"""Embeddings, and optionally first layers, from a pretrained encoder on the Hub or in a folder."""

from pathlib import Path
from typing import Any

import torch
from tokenizers import Tokenizer, normalizers
from transformers import AutoModel, AutoTokenizer, PreTrainedModel

from hf_textclf.errors import UserError, explained
from hf_textclf.text.pruning import prune
from hf_textclf.text.scripts import is_segmented
from hf_textclf.text.vocabulary import SPECIAL, Embeddings, WordSplitter, wrap

ENCODER_VOCABULARY_SIZE = 29_000
# Wider layers are too slow to be a default on a CPU.
WIDEST_DEFAULT_LAYERS = 384
_LAYER_NAMES = {
    "attention.output.dense": "attention_output",
    "attention.output.LayerNorm": "attention_norm",
    "intermediate.dense": "expand",
    "output.dense": "contract",
    "output.LayerNorm": "output_norm",
}


def encoder_embeddings(
    source: str, texts: list[str], width: int, limit: int | None, depths: tuple[int, ...], layers_required: bool
) -> Embeddings:
    """A narrow BERT-style encoder also gives layers: the first of `depths` that it has. They fix the width."""
    remedy = "Check the id and the connection, or train without a download: --embeddings random"
    with explained(f"The encoder {source} cannot be loaded", remedy):
        original = AutoTokenizer.from_pretrained(source, trust_remote_code=False)
        encoder = AutoModel.from_pretrained(source, trust_remote_code=False, use_safetensors=True, dtype=torch.float32)
        backend = _plain_copy(original.backend_tokenizer)
    table = encoder.get_input_embeddings().weight.detach()
    if is_segmented(texts):
        splitter = WordSplitter(chinese_words=True)
        words = splitter.commonest(splitter.count(texts), limit or ENCODER_VOCABULARY_SIZE)
        tokenizer, vectors = splitter.tokenizer(words), _word_vectors(words, backend, table)
    else:
        backend, kept = prune(backend, texts, limit or ENCODER_VOCABULARY_SIZE)
        tokenizer = wrap(backend, original.pad_token or original.eos_token or original.unk_token, original.unk_token)
        vectors = table[kept]
    name = Path(source).resolve().name if Path(source).is_dir() else source
    layers = next((depth for depth in depths if _is_bert(encoder, depth)), min(depths, default=0))
    if layers and (layers_required or (_is_bert(encoder, layers) and table.shape[1] <= WIDEST_DEFAULT_LAYERS)):
        return Embeddings(tokenizer, vectors, name, *_first_layers(encoder, layers, source))
    return Embeddings(tokenizer, principal_components(vectors, width), name)


def principal_components(vectors: torch.Tensor, width: int) -> torch.Tensor:
    centred = vectors - vectors.mean(0)
    if width >= vectors.shape[1]:
        return centred
    _, axes = torch.linalg.eigh((centred.T @ centred).double())
    return centred @ axes.flip(1)[:, :width].float()


def _plain_copy(original: Tokenizer) -> Tokenizer:
    """Without [CLS] and [SEP], which only dilute a short text here."""
    backend = Tokenizer.from_str(original.to_str())
    backend.post_processor = None
    backend.no_padding()
    backend.no_truncation()
    normalizer = backend.normalizer
    if isinstance(normalizer, normalizers.BertNormalizer):
        # bert-base-chinese keeps letter case but has no capitals, so it would read "NBA" as unknown.
        normalizer.lowercase = normalizer.lowercase or backend.token_to_id("A") is None
    elif isinstance(normalizer, normalizers.Precompiled):
        backend.normalizer = normalizers.NFKC()  # what SentencePiece's table stands for, and it never spans a space
    return backend


def _word_vectors(words: list[str], backend: Tokenizer, table: torch.Tensor) -> torch.Tensor:
    """Each word's tokens, summed around the table's mean and scaled back to a token's length."""
    mean = table.mean(0)
    encodings = backend.encode_batch_fast(words)
    rows = [(table[each.ids] - mean).sum(0) / max(len(each.ids), 1) ** 0.5 for each in encodings]
    return torch.stack([torch.zeros_like(mean)] * len(SPECIAL) + rows) + mean


def _is_bert(encoder: PreTrainedModel, layers: int) -> bool:
    config = encoder.config
    return (
        config.model_type in ("bert", "roberta", "xlm-roberta")
        and config.hidden_act == "gelu"
        and config.num_hidden_layers >= layers
    )


def _first_layers(encoder: PreTrainedModel, layers: int, source: str) -> tuple[dict[str, Any], dict[str, torch.Tensor]]:
    if not _is_bert(encoder, layers):
        raise UserError(f"{source} has no {layers} BERT-style layers to start from. Set pretrained_layers to false.")
    config, weights = encoder.config, encoder.state_dict()
    # Our first token stands where the encoder saw the one after [CLS]. RoBERTa counts from after its padding id.
    first = 1 if config.model_type == "bert" else config.pad_token_id + 2
    positions = weights["embeddings.position_embeddings.weight"][first:]
    state = {"positions.weight": positions + weights["embeddings.token_type_embeddings.weight"][0]}
    for kind in ("weight", "bias"):
        state[f"input_norm.{kind}"] = weights[f"embeddings.LayerNorm.{kind}"]
        for index in range(layers):
            theirs, ours = f"encoder.layer.{index}", f"layers.{index}"
            parts = [weights[f"{theirs}.attention.self.{part}.{kind}"] for part in ("query", "key", "value")]
            state[f"{ours}.query_key_value.{kind}"] = torch.cat(parts)
            state |= {f"{ours}.{new}.{kind}": weights[f"{theirs}.{old}.{kind}"] for old, new in _LAYER_NAMES.items()}
    names = ("hidden_size", "intermediate_size", "num_attention_heads", "layer_norm_eps")
    fields = {name: getattr(config, name) for name in names}
    fields |= {"num_hidden_layers": layers, "max_position_embeddings": len(positions), "layers_pretrained": True}
    return fields, state
