"""Training batches of similar length, the same for a given seed and epoch in every process."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy.sparse import issparse

from hf_textclf.text.token_ids import TokenIds

MAX_BATCH_TOKENS = 32_768
_LENGTH_NOISE = 0.1


class Batch(NamedTuple):
    """The rows of one step. Every process gets them all, so that each augments them in the same way."""

    rows: np.ndarray
    rank: int = 0
    processes: int = 1

    @property
    def own(self) -> np.ndarray:
        """This process's places among the rows. With too few rows, processes share one."""
        return np.arange(self.rank % len(self.rows), len(self.rows), self.processes)


@dataclass(frozen=True)
class Examples(torch.utils.data.Dataset):
    """Rows as token ids, with their targets and weights."""

    ids: TokenIds
    targets: Any  # an array, which for multi-label data may be sparse
    weights: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.ids)

    def dense_targets(self, rows: np.ndarray) -> np.ndarray:
        return self.targets[rows].toarray() if issparse(self.targets) else self.targets[rows]

    def __getitems__(self, batch: Batch) -> dict[str, Any]:
        """The model's inputs for a whole batch, which DataLoader prefers to a row at a time."""
        rows = batch.rows[batch.own]
        arrays = self.texts(batch.rows).padded(batch.own) | {"labels": self.dense_targets(rows)}
        if self.weights is not None:
            arrays["sample_weight"] = self.weights[rows]
        return {name: torch.from_numpy(array) for name, array in arrays.items()}

    def texts(self, rows: np.ndarray) -> TokenIds:
        """The ids to train on for these rows. Augmentation overrides it."""
        return self.ids.take(rows)


class LengthSampler(torch.utils.data.Sampler):
    """Sorts by a slightly noisy length, cuts into batches and shuffles those. Each process gets a share of each."""

    def __init__(self, lengths: np.ndarray, batch_size: int, seed: int, rank: int = 0, processes: int = 1) -> None:
        self.lengths = lengths
        self.seed = seed
        self.rank = rank
        self.processes = processes
        self.epoch = 0
        # The cuts are the same in every epoch, because Trainer counts on a fixed number of steps.
        ordered, self.cuts = np.sort(lengths), [len(lengths)]
        while self.cuts[-1] > 0:
            longest = max(int(ordered[self.cuts[-1] - 1]), 1)
            self.cuts.append(max(self.cuts[-1] - min(batch_size, max(MAX_BATCH_TOKENS // longest, 1)), 0))
        self.cuts.reverse()

    def __len__(self) -> int:
        return len(self.cuts) - 1

    def __iter__(self) -> Iterator[Batch]:
        random = np.random.default_rng([self.seed, self.epoch])
        order = np.argsort((self.lengths + 4) * random.uniform(1 - _LENGTH_NOISE, 1 + _LENGTH_NOISE, len(self.lengths)))
        for index in random.permutation(len(self)):
            yield Batch(order[self.cuts[index] : self.cuts[index + 1]], self.rank, self.processes)
