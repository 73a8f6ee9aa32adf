"""The phrases that won a TextCNN's max pooling."""

from collections import defaultdict
from dataclasses import dataclass

import torch
from torch import Tensor

from hf_textclf.explaining.deletion import evidence
from hf_textclf.explaining.words import NO_UNIT, Words
from hf_textclf.models.cnn import TextCNNModel
from hf_textclf.models.embedding import Vectors
from hf_textclf.models.encoder import Batch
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
    with torch.inference_mode(False), torch.enable_grad():
        batch = Batch.of(torch.tensor(words.ids, device=encoder.device)[None], None, None, encoder.config.max_tokens)
        features, windows = _winners(encoder, batch)
        logits = predictor.model.score(batch, features.requires_grad_()[None]).logits
        (slopes,) = torch.autograd.grad(evidence(logits, label, predictor.labels.problem_type), features)
    won: dict[tuple[int, int], list[float]] = defaultdict(list)
    for (start, end), contribution in zip(windows, (slopes * features).tolist(), strict=True):
        units = [unit for unit in words.token_units[max(start, 0) : end] if unit != NO_UNIT]
        if contribution and units:  # a filter that never fired has no winner
            won[words.span(units[0], units[-1])].append(contribution)
    phrases = [Phrase(words.text[start:end], start, end, len(each), sum(each)) for (start, end), each in won.items()]
    return sorted(phrases, key=lambda phrase: -abs(phrase.contribution))


@torch.no_grad()
def _winners(encoder: TextCNNModel, batch: Batch) -> tuple[Tensor, list[tuple[int, int]]]:
    """Each filter's pooled feature, and the tokens that its winning window saw."""
    config = encoder.config
    features, windows = [], []
    for size, stack in zip(config.kernel_sizes, encoder.stacks, strict=True):
        vectors = Vectors.per_position(encoder.embeddings(batch.ids), batch.layout)
        for convolution in stack.children():
            states, layout = convolution(vectors)
            vectors = Vectors.per_position(states, layout)
        best, places = states[0].max(0)
        reach = config.num_hidden_layers * (size - 1)
        starts = places - reach if config.convolution == "wide" else places
        features.append(best)
        windows += [(start, start + reach + 1) for start in starts.tolist()]
    return torch.cat(features), windows
