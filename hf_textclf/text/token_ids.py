"""Many texts' token ids in one flat array."""

import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import accumulate, chain

import numpy as np


@dataclass(frozen=True)
class TokenIds:
    flat: np.ndarray  # int32
    starts: np.ndarray  # [texts]
    lengths: np.ndarray  # [texts]

    @classmethod
    def from_offsets(cls, flat: np.ndarray, offsets: np.ndarray) -> "TokenIds":
        offsets = offsets.astype(np.int64)
        return cls(flat, offsets[:-1], np.diff(offsets))

    @classmethod
    def from_lists(cls, ids: list[list[int]]) -> "TokenIds":
        lengths = np.fromiter(map(len, ids), np.int64, len(ids))
        return cls(np.fromiter(chain.from_iterable(ids), np.int32), lengths.cumsum() - lengths, lengths)

    @classmethod
    def joined(cls, parts: list["TokenIds"]) -> "TokenIds":
        shifts = accumulate((len(part.flat) for part in parts), initial=0)
        starts = [part.starts + shift for part, shift in zip(parts, shifts, strict=False)]
        flat, lengths = zip(*((part.flat, part.lengths) for part in parts), strict=True)
        return cls(np.concatenate(flat), np.concatenate(starts), np.concatenate(lengths))

    @classmethod
    def stored(cls, parts: Iterable["TokenIds"]) -> "TokenIds":
        """The parts joined in a memory-mapped temporary file, so that they need not fit in memory."""
        starts, lengths, size = [np.zeros(0, np.int64)], [np.zeros(0, np.int64)], 0
        with tempfile.TemporaryFile() as file:
            for part in parts:
                file.write(np.ascontiguousarray(part.flat).data)
                starts.append(part.starts + size)
                lengths.append(part.lengths)
                size += len(part.flat)
            file.flush()
            flat = np.asarray(np.memmap(file, np.int32, "r")) if size else np.zeros(0, np.int32)
        return cls(flat, np.concatenate(starts), np.concatenate(lengths))

    def __len__(self) -> int:
        return len(self.lengths)

    def __getitem__(self, row: int) -> np.ndarray:
        return self.flat[self.starts[row] : self.starts[row] + self.lengths[row]]

    def cut(self, max_tokens: int | None) -> "TokenIds":
        return self if max_tokens is None else TokenIds(self.flat, self.starts, np.minimum(self.lengths, max_tokens))

    def padded(self, rows: np.ndarray) -> dict[str, np.ndarray]:
        """Some rows as a model's inputs, each [rows, longest length], padded on the right with zeros."""
        lengths = self.lengths[rows]
        positions = np.arange(max(int(lengths.max()), 1))
        flat = self.flat if len(self.flat) else np.zeros(1, np.int32)
        mask = positions < lengths[:, None]
        ids = flat.take(self.starts[rows, None] + positions, mode="clip") * mask
        return {"input_ids": ids.astype(np.int64), "attention_mask": mask}

    def rows_by_length(self, max_tokens: int, spare_texts: int = 0) -> Iterator[np.ndarray]:
        """Rows for batches of at most `max_tokens` positions, few of them padding. A longer text goes alone.

        A batch may always have as much padding as would fill `spare_texts` rows.
        """
        if len(self) == 1:
            yield np.zeros(1, np.int64)
            return
        longest = int(self.lengths.max(initial=0))
        # NumPy sorts 16-bit keys in linear time.
        order = np.argsort((longest - self.lengths).astype(np.min_scalar_type(longest)), kind="stable")
        lengths = self.lengths[order]
        start = 0
        while start < len(order):
            width = max(int(lengths[start]), 1)
            padding = np.cumsum(lengths[start] - lengths[start : start + max(max_tokens // width, 1)])
            equal, affordable = np.searchsorted(padding, [0, max(max_tokens // 32, spare_texts * width)], side="right")
            # A batch with no padding needs no masks, which is worth a smaller batch.
            count = int(equal if equal * width >= max_tokens // 8 else affordable)
            yield order[start : start + count]
            start += count
