"""From a pooled vector to a score for each label."""

from typing import NamedTuple, Self

import torch
from torch import Tensor, nn

from .configuration import CALIBRATION, TextClfConfig
from .evidence import TokenEvidence, flatten_weak
from .loss import MULTI, REGRESSION, SINGLE, problem_type
from .ngrams import NgramScores, TokenScores

ABSENT_LABEL_LOGIT = -10.0


class Scores(NamedTuple):
    logits: Tensor  # (texts, labels)
    readable: Tensor  # (texts,): whether the text has a token that counts as evidence
    paths: list[Tensor]  # the logits of the network, the n-grams and the mean, as far as each is on
    deferred: Tensor | None = None  # (texts,): whether a cascade asked its encoder


class Head(nn.Module):
    """y = W z + b on the pooled vector z, blended with the scores of two optional paths that read the ids alone.

    For a pair of texts with vectors u and v, z = [u ; v ; |u − v| ; u ⊙ v] (Conneau et al. 2017).
    """

    def __init__(self, config: TextClfConfig, features: int) -> None:
        super().__init__()
        self.config = config
        self.dropout = nn.Dropout(config.classifier_dropout)
        self.linear = nn.Linear(4 * features if config.text_pairs else features, config.num_labels)
        self.ngrams = NgramScores(config) if config.ngram_buckets else None
        self.token_scores = TokenScores(config.vocab_size, config.num_labels) if config.mean_path else None
        self.evidence = TokenEvidence(config) if config.token_evidence else None

    def forward(self, pooled: Tensor, ids: Tensor | None, is_token: Tensor) -> Scores:
        """`ids` and `is_token` are left-aligned, with a row for each text, and so two for each pair."""
        bags = [bag for bag in (self.ngrams, self.token_scores) if bag]
        if bags and ids is None:
            raise ValueError("The n-gram and mean paths need token ids: pass input_ids beside inputs_embeds")
        return self.scores(self.dropout(self.features(pooled)), [bag(ids, is_token) for bag in bags], ids, is_token)

    def features(self, pooled: Tensor) -> Tensor:
        if not self.config.text_pairs:
            return pooled
        u, v = pooled.chunk(2, dim=1)
        return torch.cat([u, v, (u - v).abs(), u * v], dim=1)

    def scores(self, z: Tensor, from_ids: list[Tensor], ids: Tensor | None, is_token: Tensor) -> Scores:
        """`from_ids` holds each text's scores from the n-gram and mean paths, as far as each is on."""
        self._limit_norms()
        with torch.autocast(z.device.type, enabled=False):  # scores in 16 bits would be coarse
            paths = self._paths(z, from_ids)
        if self.evidence and ids is not None and not self.training:
            totals = self._mean_of_pair(self.evidence.totals(ids, is_token))
            readable, paths = totals[:, 0] > 0, self.evidence.corrected(paths, totals)
        else:
            unknown = self.config.unk_token_id
            is_known = is_token if ids is None or unknown is None else is_token & (ids != unknown)
            readable = self._mean_of_pair(is_known.sum(1).float()) > 0
        return Scores(self._blend(paths, readable), readable, paths)

    def _paths(self, z: Tensor, from_ids: list[Tensor]) -> list[Tensor]:
        paths = [self.linear(z), *map(self._mean_of_pair, from_ids)]
        if self.ngrams and problem_type(self.config) == MULTI:
            # Most labels are absent from most texts. The bias says so, or every n-gram would have to.
            paths[1] = paths[1] + self.linear(torch.zeros_like(z[:1])).detach()
        if problem_type(self.config) == REGRESSION:  # values such as prices would overflow 16 bits
            wide = torch.promote_types(z.dtype, torch.float32)
            return [path.to(wide) * self.config.target_std + self.config.target_mean for path in paths]
        return paths

    def _mean_of_pair(self, values: Tensor) -> Tensor:
        return values.unflatten(0, (2, -1)).mean(0) if self.config.text_pairs else values

    def _blend(self, paths: list[Tensor], readable: Tensor) -> Tensor:
        """The paths' weighted sum. A text that is not `readable` gets no confident label."""
        config = self.config
        if self.training and paths[0].requires_grad and any(getattr(config, name) for name in CALIBRATION):
            paths[0].register_hook(self._drop_calibration)
        weights = None if self.training else config.path_weights
        if not weights or len(weights) != len(paths):
            weights = [1 / len(paths)] * len(paths)
        logits = torch.stack([weight * path for weight, path in zip(weights, paths, strict=True)]).sum(0)
        if problem_type(config) == SINGLE and not self.training:
            logits = flatten_weak(logits, config.weak_lead)
        undecided = {MULTI: ABSENT_LABEL_LOGIT, REGRESSION: config.target_mean}.get(problem_type(config), 0.0)
        return logits.masked_fill(~readable[:, None], undecided)

    def _drop_calibration(self, gradient: Tensor) -> None:
        """Clear the calibration, which was fitted to weights that are about to change."""
        self.config.update(dict.fromkeys(CALIBRATION))

    def train(self, mode: bool = True) -> Self:
        self._limit_norms()  # leaving training mode follows the last step
        return super().train(mode)

    def _limit_norms(self) -> None:
        """Kim 2014: after a step, each label's weights are scaled back to a length of at most `max_norm`."""
        if self.training and self.config.max_norm and not self.linear.weight.is_meta:
            self.linear.weight.data.renorm_(2, 0, self.config.max_norm)
