"""The phrases that won a TextCNN's max pooling."""

from collections import defaultdict
from dataclasses import dataclass

import torch
from torch import Tensor

from hf_textclf.explaining.deletion import evidence
from hf_textclf.explaining.words import NO_UNIT, Words
from hf_textclf.models.cnn import TextCNNModel
from hf_textclf.prediction.predictor import Predictor


@dataclass(frozen=True)
class Phrase:
    text: str
    start: int
    end: int
    filters: int  # how many it won
    contribution: float  # of those filters' features to the label


def winning_phrases(predictor: Predictor, words: Words, label: int) -> list[Phrase]:
    """Strongest first, for or against. Empty unless the model is a TextCNN with max pooling."""
    encoder = predictor.model.model
    if not isinstance(encoder, TextCNNModel) or encoder.config.pooling != "max":
        return []
    ids = torch.tensor(words.ids, device=encoder.device).long()[None]
    with torch.inference_mode(False), torch.enable_grad():
        features, windows = _winners(encoder, ids)
        logits = predictor.model.head(features.requires_grad_()[None], ids, torch.ones_like(ids).bool()).logits
        (slopes,) = torch.autograd.grad(evidence(logits, label, predictor.labels.problem_type), features)
    won: dict[tuple[int, int], list[float]] = defaultdict(list)
    for (start, end), contribution in zip(windows, (slopes * features).tolist(), strict=True):
        units = [unit for unit in words.token_units[max(start, 0) : end] if unit != NO_UNIT]
        if contribution and units:  # a filter that never fired has no winner
            won[words.span(units[0], units[-1])].append(contribution)
    phrases = [Phrase(words.text[start:end], start, end, len(each), sum(each)) for (start, end), each in won.items()]
    return sorted(phrases, key=lambda phrase: -abs(phrase.contribution))


@torch.no_grad()
def _winners(encoder: TextCNNModel, ids: Tensor) -> tuple[Tensor, list[tuple[int, int]]]:
    """Each filter's pooled feature, and the tokens that its winning window saw."""
    features, windows = [], []
    for stack, (c, count) in zip(
        encoder.stacks,
        encoder.feature_maps(encoder.embeddings(ids), torch.tensor([ids.shape[1]], device=ids.device))[-1],
        strict=True,
    ):
        best, places = c[0, :count].max(0)
        starts = places - len(stack) * stack[0].edge
        features.append(best)
        windows += [(start, start + len(stack) * (stack[0].size - 1) + 1) for start in starts.tolist()]
    return torch.cat(features), windows
