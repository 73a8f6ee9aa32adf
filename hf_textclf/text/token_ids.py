"""Many texts' token ids in one flat array."""

import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import accumulate, chain, islice
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from scipy.sparse import csr_array


@dataclass(frozen=True)
class TokenIds:
    flat: np.ndarray  # int32
    starts: np.ndarray  # [texts]
    lengths: np.ndarray  # [texts]
    first_lengths: np.ndarray | None = None  # of pairs: a row is the first text's ids, and then the second's

    @classmethod
    def from_lists(cls, ids: list[list[int]]) -> "TokenIds":
        lengths = np.fromiter(map(len, ids), np.int64, len(ids))
        return cls(np.fromiter(chain.from_iterable(ids), np.int32), lengths.cumsum() - lengths, lengths)

    @classmethod
    def stored(cls, parts: Iterable["TokenIds"]) -> "TokenIds":
        """The parts as one. Several are joined in a memory-mapped temporary file, so they need not fit in memory."""
        parts = iter(parts)
        if len(first := list(islice(parts, 2))) == 1:
            return first[0]
        starts, lengths, firsts, size = [np.zeros(0, np.int64)], [np.zeros(0, np.int64)], [], 0
        with tempfile.TemporaryFile() as file:
            for part in chain(first, parts):
                file.write(np.ascontiguousarray(part.flat).data)
                starts.append(part.starts + size)
                lengths.append(part.lengths)
                firsts += [] if part.first_lengths is None else [part.first_lengths]
                size += len(part.flat)
            file.flush()
            flat = np.asarray(np.memmap(file, np.int32, "r")) if size else np.zeros(0, np.int32)
        return cls(flat, np.concatenate(starts), np.concatenate(lengths), np.concatenate(firsts) if firsts else None)

    @classmethod
    def end_to_end(cls, parts: list["TokenIds"]) -> "TokenIds":
        """Each row is that row of the first part, then of the second, and so on."""
        parts = [part.compact() for part in parts]
        offsets = accumulate((len(part.flat) for part in parts), initial=0)
        starts = np.stack([part.starts + offset for part, offset in zip(parts, offsets, strict=False)], 1)
        lengths = np.stack([part.lengths for part in parts], 1)
        return cls(np.concatenate([part.flat for part in parts]), starts.ravel(), lengths.ravel()).joined(len(parts))

    def __len__(self) -> int:
        return len(self.lengths)

    def __getitem__(self, row: int) -> np.ndarray:
        return self.flat[self.starts[row] : self.starts[row] + self.lengths[row]]

    def take(self, rows: np.ndarray | slice) -> "TokenIds":
        firsts = None if self.first_lengths is None else self.first_lengths[rows]
        return TokenIds(self.flat, self.starts[rows], self.lengths[rows], firsts)

    def replaced(self, rows: np.ndarray, others: "TokenIds") -> "TokenIds":
        starts, lengths = self.starts.copy(), self.lengths.copy()
        starts[rows], lengths[rows] = others.starts + len(self.flat), others.lengths
        if (firsts := self.first_lengths) is not None:
            firsts = firsts.copy()
            firsts[rows] = others.first_lengths
        return TokenIds(np.concatenate([self.flat, others.flat]), starts, lengths, firsts)

    def compact(self) -> "TokenIds":
        """A copy whose flat array holds these rows alone, in order."""
        starts = self.lengths.cumsum() - self.lengths
        flat = self.flat[np.repeat(self.starts - starts, self.lengths) + np.arange(self.lengths.sum())]
        return TokenIds(flat, starts, self.lengths, self.first_lengths)

    def joined(self, counts: np.ndarray | int) -> "TokenIds":
        """Runs of rows, each as one. `counts` are the runs' sizes, or the size of all."""
        rows = self.compact()
        firsts = np.arange(0, len(self), counts) if isinstance(counts, int) else counts.cumsum() - counts
        return TokenIds(rows.flat, rows.starts[firsts], np.diff(rows.starts[firsts], append=len(rows.flat)))

    def paired(self) -> "TokenIds":
        """Each two rows as one pair."""
        return replace(self.joined(2), first_lengths=self.lengths[::2])

    def presence(self, vocabulary_size: int) -> "csr_array":
        """A sparse matrix, [rows, tokens], with a 1 where a row has a token."""
        from scipy.sparse import csr_array

        flat, ends = self.compact().flat, np.append(0, self.lengths.cumsum())
        counts = csr_array((np.ones(len(flat), np.float32), flat, ends), (len(self), vocabulary_size))
        counts.sum_duplicates()
        return counts.sign()

    def apart(self) -> "TokenIds":
        """Each pair as two rows."""
        if (firsts := self.first_lengths) is None:
            return self
        starts, lengths = [self.starts, self.starts + firsts], [firsts, self.lengths - firsts]
        return TokenIds(self.flat, np.stack(starts, 1).ravel(), np.stack(lengths, 1).ravel())

    def longer_than(self, max_tokens: int | None) -> np.ndarray:
        """Which rows `cut` would shorten."""
        firsts = self.lengths if self.first_lengths is None else self.first_lengths
        return np.maximum(firsts, self.lengths - firsts) > (max_tokens or np.inf)

    def cut(self, max_tokens: int | None) -> "TokenIds":
        """The limit holds for each text of a pair."""
        if max_tokens is None or not self.longer_than(max_tokens).any():
            return self
        texts = self.apart()
        texts = TokenIds(self.flat, texts.starts, np.minimum(texts.lengths, max_tokens))
        return texts if self.first_lengths is None else texts.paired()

    def padded(self, rows: np.ndarray) -> dict[str, np.ndarray]:
        """Some rows as a model's inputs, each [rows, longest length], padded on the right with zeros."""
        lengths = self.lengths[rows]
        positions = np.arange(max(int(lengths.max()), 1))
        flat = self.flat if len(self.flat) else np.zeros(1, np.int32)
        mask = positions < lengths[:, None]
        ids = flat.take(self.starts[rows, None] + positions, mode="clip") * mask
        inputs = {"input_ids": ids.astype(np.int64), "attention_mask": mask}
        if self.first_lengths is not None:
            inputs["token_type_ids"] = (mask & (positions >= self.first_lengths[rows, None])).astype(np.int64)
        return inputs

    def rows_by_length(self, max_tokens: int) -> Iterator[np.ndarray]:
        """Rows for batches of at most `max_tokens` positions, few of them padding. A longer text goes alone."""
        order = np.argsort(-self.lengths, kind="stable")
        lengths = self.lengths[order]
        start = 0
        while start < len(order):
            width = max(int(lengths[start]), 1)
            padding = np.cumsum(lengths[start] - lengths[start : start + max(max_tokens // width, 1)])
            count = int(np.searchsorted(padding, max_tokens // 8, side="right"))
            yield order[start : start + count]
            start += count
