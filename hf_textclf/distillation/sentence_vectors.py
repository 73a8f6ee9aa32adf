"""Sentence vectors from a frozen encoder."""

import math
from functools import cached_property
from typing import Any

import numpy as np
import torch
from tqdm.auto import tqdm

from hf_textclf.distillation.inference import batches, encoded, quantized
from hf_textclf.embeddings.pretrained import Encoder

# The last layer has dropped much that tells classes apart, so three below it are read too.
_DEPTHS = (1 / 2, 2 / 3, 5 / 6, 1)
_MOST_TOKENS = 256
_MOST_CACHED_TEXTS = 60_000


class SentenceVectors:
    """Caches the vectors that it computes, since the folds of a run ask for the same texts."""

    def __init__(self, encoder: Encoder, device: str) -> None:
        self.encoder, self.device = encoder, device
        self._cache: dict[str, np.ndarray] = {}

    @cached_property
    def _model(self) -> Any:
        model = self.encoder.loaded_as(torch.float32)
        return quantized(model.get_encoder() if model.config.is_encoder_decoder else model, self.device)

    def of(self, texts: list[str]) -> np.ndarray:
        """[texts, depths, width]: the tokens' states at each depth, pooled in the encoder's own way."""
        if len(self._cache) > _MOST_CACHED_TEXTS:
            self._cache = {text: self._cache[text] for text in texts if text in self._cache}
        if new := [text for text in dict.fromkeys(texts) if text not in self._cache]:
            self._cache |= self.compute(new)
        return np.stack([self._cache[text] for text in texts], dtype=np.float32)

    @torch.inference_mode()
    def compute(self, texts: list[Any]) -> dict[str, np.ndarray]:
        model, tokenizer, vectors = self._model, self.encoder.tokenizer, dict[str, np.ndarray]()
        modes = self.encoder.pooling_modes
        inputs = encoded([self.encoder.prompt + text for text in texts], tokenizer, model.config, _MOST_TOKENS)
        with tqdm(desc="Encoder", total=len(texts), unit=" texts", disable=None, leave=False) as bar:
            for rows, batch in batches(inputs, tokenizer.pad_token_id or 0, model.device):
                states = model(**batch, output_hidden_states=True).hidden_states
                mask = batch["attention_mask"].float()
                mask[:, : self.encoder.unpooled_tokens] = 0
                depths = [states[round(depth * (len(states) - 1))].float() for depth in _DEPTHS]
                pooled = [torch.cat([_pooled(each, mask, mode) for mode in modes], 1) for each in depths]
                vectors.update(zip([texts[row] for row in rows], torch.stack(pooled, 1).cpu().numpy(), strict=True))
                bar.update(len(rows))
        return vectors


def _pooled(states: torch.Tensor, mask: torch.Tensor, mode: str) -> torch.Tensor:
    """[texts, width], from [texts, tokens, width]. Lengths are normalised later, so both kinds of mean are one."""
    if mode == "max":
        return states.masked_fill(mask[..., None] == 0, -torch.inf).amax(1).nan_to_num(neginf=0)
    counts = mask.cumsum(1)
    weights = mask * {
        "cls": counts == 1,
        "lasttoken": counts == counts[:, -1:],
        "weightedmean": torch.arange(1, mask.shape[1] + 1, device=mask.device),
    }.get(mode, 1)
    return (weights[:, None] @ states)[:, 0] / weights.sum(1, keepdim=True).clamp(min=1)


def unit_features(vectors: np.ndarray) -> np.ndarray:
    """[texts, depths × width], with each depth at the same length and all of them together at length 1."""
    texts, depths, _ = vectors.shape
    return unit_rows(vectors).reshape(texts, -1) / np.float32(math.sqrt(depths))


def unit_rows(vectors: np.ndarray) -> np.ndarray:
    """Each vector at length 1. A zero vector stays as it is."""
    return vectors / np.sqrt(np.vecdot(vectors, vectors)).clip(1e-12)[..., None]
