from typing import Self

import torch
from torch import Tensor, nn

from .configuration import TextClfConfig
from .dropout import dropout
from .loss import MULTI, REGRESSION, problem_type
from .ngrams import NgramScores
from .tokens import Layout

ABSENT_LABEL_LOGIT = -10.0


class Head(nn.Module):
    """A score for each label from each path (the network and, if on, the n-grams), and their calibrated blend."""

    def __init__(self, config: TextClfConfig, features: int) -> None:
        super().__init__()
        self.config = config
        self.linear = nn.Linear(features, config.num_labels)
        self.ngrams = NgramScores(config.ngram_buckets, config.num_labels) if config.ngram_buckets else None

    def forward(self, pooled: Tensor, ids: Tensor | None, layout: Layout) -> list[Tensor]:
        """Each path's logits."""
        self._limit_norms()
        pooled = dropout(pooled, self.config.classifier_dropout, self.training)
        with torch.autocast(pooled.device.type, enabled=False):
            paths = [self.linear(pooled.to(self.linear.weight.dtype))]
            if self.ngrams is not None:
                if ids is None:
                    raise ValueError("The n-gram path needs token ids: pass input_ids beside inputs_embeds")
                scores = self.ngrams(ids, layout)
                # Most labels are absent from most texts. The bias says so, or every n-gram would have to.
                paths.append(scores + self.linear.bias.detach() if problem_type(self.config) == MULTI else scores)
        mean, std = self.config.target_mean, self.config.target_std
        if (mean, std) == (0, 1) or problem_type(self.config) != REGRESSION:
            return paths
        # Values such as prices overflow 16 bits.
        return [path.to(torch.promote_types(path.dtype, torch.float32)) * std + mean for path in paths]

    def blend(self, paths: list[Tensor], readable: Tensor) -> Tensor:
        """The model's logits. A text that is not `readable` gets no confident label."""
        config = self.config
        weights = config.path_weights if not self.training else None
        if not weights or len(weights) != len(paths):
            weights = [1 / len(paths)] * len(paths)
        logits = paths[0] * weights[0]
        for path, weight in zip(paths[1:], weights[1:], strict=True):
            logits = logits.add(path, alpha=weight)
        undecided = {MULTI: ABSENT_LABEL_LOGIT, REGRESSION: config.target_mean}.get(problem_type(config), 0.0)
        return logits.masked_fill(~readable[:, None], undecided)

    def train(self, mode: bool = True) -> Self:
        self._limit_norms()  # leaving training mode follows the last step
        return super().train(mode)

    def _limit_norms(self) -> None:
        if self.training and self.config.max_norm and not self.linear.weight.is_meta:
            self.linear.weight.data.renorm_(2, 0, self.config.max_norm)
