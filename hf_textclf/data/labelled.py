"""Labelled texts, as training and evaluation get them."""

import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash

from hf_textclf.data.column_names import name_key
from hf_textclf.data.examples import ExampleReader, Reading
from hf_textclf.data.labels import REGRESSION_NAMES, label_name, natural_order
from hf_textclf.data.options import ProblemType, ReadOptions
from hf_textclf.data.storage import take_rows
from hf_textclf.data.table import CHUNK_ROWS, Table, numbered_chunks, to_column
from hf_textclf.errors import UserError

if TYPE_CHECKING:
    import datasets

__all__ = ["LabelledData", "from_lists", "from_table", "label_name"]


@dataclass(frozen=True, eq=False, repr=False)
class LabelledData:
    table: pa.Table  # text: string; label: string, list of strings or float64
    problem_type: ProblemType
    name: str
    reading: Reading
    declared_names: tuple[str, ...] | None = None  # of a ClassLabel or a 0/1 matrix

    def __len__(self) -> int:
        return len(self.table)

    def __repr__(self) -> str:
        return f"LabelledData({self.name!r}, rows={len(self)}, problem_type={self.problem_type!r})"

    @property
    def texts(self) -> pa.ChunkedArray:
        return self.table["text"]

    @property
    def labels(self) -> pa.ChunkedArray:
        return self.table["label"]

    @cached_property
    def dataset(self) -> "datasets.Dataset":
        """A view of the same memory-mapped rows."""
        import datasets

        # Without a fingerprint, datasets would pickle every row to make one.
        return datasets.Dataset(self.table, fingerprint=self.fingerprint())

    @cached_property
    def label_names(self) -> tuple[str, ...]:
        if self.problem_type == "regression":
            return REGRESSION_NAMES
        return self.declared_names or natural_order(self.label_counts)

    @cached_property
    def label_counts(self) -> dict[str, int]:
        """The rows of each label that occurs. Empty for regression."""
        if self.problem_type == "regression":
            return {}
        names, counts = self.label_occurrences()[1].value_counts().flatten()
        return dict(zip(names.to_pylist(), counts.to_pylist(), strict=True))

    def with_labels(self, labels: pa.Array | pa.ChunkedArray, **changes: Any) -> "LabelledData":
        return replace(self, table=self.table.set_column(1, "label", labels), **changes)

    def label_occurrences(self) -> tuple[np.ndarray, pa.Array]:
        """Every label of every row: the row's index, and the label."""
        labels = self.labels.combine_chunks()
        if self.problem_type == "multi":
            return pc.list_parent_indices(labels).to_numpy(), labels.flatten()
        return np.arange(len(self)), labels

    @cached_property
    def text_keys(self) -> np.ndarray:
        """A 64-bit hash of each text, equal for texts that differ only in letter case, width or spacing."""
        return self._hash_texts(name_key)

    def _hash_texts(self, normalise: Callable[[str], str]) -> np.ndarray:
        texts = (text for chunk in self.texts.chunks for text in chunk.to_pylist())
        return np.fromiter((xxhash.xxh3_64_intdigest(normalise(text).encode()) for text in texts), "<u8", len(self))

    def select(self, indices: Iterable[int]) -> "LabelledData":
        rows = np.asarray(indices if isinstance(indices, np.ndarray) else list(indices))
        # Indexing a range checks the bounds, and resolves negative indices and masks.
        return replace(self, table=take_rows(self.table, np.arange(len(self))[rows] if len(rows) else rows))

    def fingerprint(self) -> str:
        """A hash of the rows in order, whatever file, process or chunks they came from."""
        rows, labels = self.label_occurrences()
        encoded = labels.dictionary_encode()
        digest = xxhash.xxh3_128(json.dumps([self.problem_type, encoded.dictionary.to_pylist()]).encode())
        for numbers in (self._hash_texts(str), rows, encoded.indices.to_numpy()):
            digest.update(numbers.astype("<u8").tobytes())
        return digest.hexdigest()


def from_table(table: Table, options: ReadOptions, like: Reading | None = None) -> LabelledData:
    if options.problem_type not in (None, "single", "multi", "regression"):
        raise UserError(f"--problem-type {options.problem_type} is unknown. Give single, multi or regression.")
    rows, labels, reading = ExampleReader(table, options, like).read()
    return LabelledData(rows, labels.problem_type, table.name, reading, labels.declared_names)


def from_lists(texts: Any, labels: Any, problem_type: ProblemType | None = None) -> LabelledData:
    """From lists, NumPy arrays, or pandas or datasets columns. Labels may also be sets, or a 0/1 matrix."""
    names, headings = class_names(labels), tuple(map(label_name, getattr(labels, "columns", ())))
    texts, labels = _as_list(texts, "texts"), _as_list(labels, "labels")
    if len(texts) != len(labels):
        raise UserError(f"There are {len(texts):,} texts but {len(labels):,} labels. Give one label for each text.")
    parts = (
        pa.table([to_column(values[start : start + CHUNK_ROWS]) for values in (texts, labels)], ["text", "label"])
        for start in range(0, len(texts), CHUNK_ROWS)
    )
    table = Table("the data", "lists", numbered_chunks(parts), class_names={"label": names} if names else {})
    data = from_table(table, ReadOptions(text_column="text", label_column="label", problem_type=problem_type))
    is_named_matrix = data.problem_type == "multi" and len(set(headings)) == len(data.declared_names or ()) > 1
    return _renamed(data, headings) if is_named_matrix else data


def class_names(labels: Any) -> list[str] | None:
    """Of a datasets column of ClassLabel, or of lists of it."""
    feature = getattr(labels, "features", None)
    return getattr(getattr(feature, "feature", feature), "names", None)


def _renamed(data: LabelledData, names: tuple[str, ...]) -> LabelledData:
    """A matrix's labels, which are its columns' positions, under these names."""
    lists = data.labels.combine_chunks()
    named = pa.ListArray.from_arrays(lists.offsets, pa.array(names).take(lists.values.cast(pa.int32())))
    return data.with_labels(named, declared_names=names)


def _as_list(values: Any, what: str) -> list[Any]:
    if isinstance(values, str | bytes | Mapping | set) or not isinstance(values, Iterable):
        raise UserError(f"The {what} are one {type(values).__name__}. Give a list with an item for each row.")
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return values.to_pylist()
    if len(getattr(values, "shape", ())) == 2:  # an array, a DataFrame or a SciPy sparse matrix
        matrix = np.asarray(values.toarray() if hasattr(values, "toarray") else values)
        return (matrix[:, 0] if matrix.shape[1] == 1 else matrix).tolist()
    return values.tolist() if hasattr(values, "tolist") else list(values)
