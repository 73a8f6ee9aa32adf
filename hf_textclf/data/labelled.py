"""`LabelledData`, the form in which training and evaluation get their rows."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash

from hf_textclf.data.examples import ExampleReader, Reading
from hf_textclf.data.in_memory import read_lists
from hf_textclf.data.inputs import Inputs, text_hashes, text_keys
from hf_textclf.data.labels import REGRESSION_NAMES, LabelSpace, natural_order
from hf_textclf.data.messages import listed_quoted
from hf_textclf.data.options import ProblemType, ReadOptions
from hf_textclf.data.records import Records
from hf_textclf.data.storage import take_rows
from hf_textclf.data.table import Table
from hf_textclf.errors import UserError


@dataclass(frozen=True, eq=False, repr=False)
class LabelledData:
    """Texts with their labels, in an Arrow table that is memory-mapped when it is large."""

    # text, label (a string, a list of them or a float), line, row, and perhaps text_pair, weight, group and time
    table: pa.Table
    problem_type: ProblemType
    name: str
    reading: Reading
    declared_names: tuple[str, ...] | None = None  # of a ClassLabel or a 0/1 matrix
    records: Records | None = field(default=None, kw_only=True)  # the source's cells, if read with `keep_records`

    def __len__(self) -> int:
        return len(self.table)

    @property
    def texts(self) -> pa.ChunkedArray:
        """The texts, or the first text of each pair."""
        return self.table["text"]

    @property
    def has_pairs(self) -> bool:
        return "text_pair" in self.table.column_names

    @property
    def has_times(self) -> bool:
        """Whether the rows were read with a time column."""
        return "time" in self.table.column_names

    @property
    def inputs(self) -> Inputs:
        """What a model reads: the texts, or a table of `text` and `text_pair`."""
        return self.table.select(["text", "text_pair"]) if self.has_pairs else self.texts

    @property
    def sides(self) -> list[pa.ChunkedArray]:
        """The texts, or the first and the second texts of pairs."""
        return self.inputs.columns if self.has_pairs else [self.texts]

    @property
    def labels(self) -> pa.ChunkedArray:
        return self.table["label"]

    @property
    def weights(self) -> np.ndarray | None:
        return self.table["weight"].to_numpy().copy() if "weight" in self.table.column_names else None

    @property
    def lines(self) -> np.ndarray:
        """The line at which each row starts in its source, from 1."""
        return self.table["line"].to_numpy()

    @property
    def positions(self) -> np.ndarray:
        """Each row's index among all the source's rows, from 0. Unlike `lines`, it runs on across shards."""
        return self.table["row"].to_numpy()

    @cached_property
    def dataset(self) -> Any:
        """A datasets.Dataset over the same memory-mapped rows."""
        import datasets

        # Without a fingerprint, datasets would pickle every row to make one.
        names = [name for name in self.table.column_names if name not in ("line", "row", "group", "time")]
        return datasets.Dataset(self.table.select(names), fingerprint=self.fingerprint())

    @cached_property
    def label_names(self) -> tuple[str, ...]:
        """The labels in their declared order, or else in natural order."""
        if self.problem_type == "regression":
            return REGRESSION_NAMES
        return self.declared_names or natural_order(self.label_counts)

    @cached_property
    def label_counts(self) -> dict[str, int]:
        """The number of rows of each label that occurs. Empty for regression."""
        if self.problem_type == "regression":
            return {}
        return {each["values"]: each["counts"] for each in self.label_occurrences()[1].value_counts().to_pylist()}

    def with_labels(self, labels: pa.Array | pa.ChunkedArray, **changes: Any) -> "LabelledData":
        """Return the same rows with other labels, and with any other fields changed."""
        relabelled = replace(self, table=self.table.set_column(1, "label", labels), **changes)
        vars(relabelled).update(self._cached_per_row())
        return relabelled

    def label_occurrences(self) -> tuple[np.ndarray, pa.Array]:
        """Every label of every row: the row's index, and the label."""
        labels = self.labels.combine_chunks()
        if self.problem_type == "multi":
            return pc.list_parent_indices(labels).to_numpy(), labels.flatten()
        return np.arange(len(self)), labels

    def targets(self, space: LabelSpace, sparse: bool = False) -> Any:
        """Encode the labels for a model, as `LabelSpace.encode` describes."""
        if self.problem_type != space.problem_type and (self.problem_type, space.problem_type) != ("single", "multi"):
            raise UserError(
                f"The labels of {self.name} are of type {self.problem_type}, but the model's are {space.problem_type}. "
                "Give data of the model's type, or set --problem-type."
            )
        if space.problem_type == "regression":
            return self.labels.to_numpy().astype(np.float32)
        rows, labels = self.label_occurrences()
        distinct = labels.dictionary_encode()
        positions = space.find(names := distinct.dictionary.to_pylist())
        if unknown := [name for name, position in zip(names, positions, strict=True) if position is None]:
            raise UserError(
                f"{self.name} has labels that the model was not trained on: {listed_quoted(unknown)}. "
                f"Its labels are {listed_quoted(space.names, 10)}. Correct those rows, or check --label-column."
            )
        columns = np.array(positions, np.int64)[distinct.indices.to_numpy()]
        if space.problem_type == "single":
            return columns
        from scipy.sparse import csr_array  # predicting does without SciPy

        targets = csr_array((np.ones(len(rows), np.float32), (rows, columns)), (len(self), len(space.names))).sign()
        return targets if sparse else targets.toarray()

    @cached_property
    def text_keys(self) -> np.ndarray:
        return text_keys(self.inputs)

    @cached_property
    def groups(self) -> np.ndarray:
        """An integer for each row, equal for rows that must stay on one side of any split.

        Those are copies, near-copies, and rows with the same value in the group column.
        """
        from hf_textclf.data.grouping import group_rows  # imports SciPy

        return group_rows(self.sides, self.text_keys, self.given_groups)

    @property
    def given_groups(self) -> np.ndarray | None:
        """A hash of each row's value in the group column, if one was read."""
        return self.table["group"].to_numpy() if "group" in self.table.column_names else None

    def select(self, indices: Iterable[int], **changes: Any) -> "LabelledData":
        """Return the given rows, with any other fields changed. Keys and groups already computed are kept."""
        rows = np.asarray(indices if isinstance(indices, np.ndarray) else list(indices))
        # Indexing a range checks the bounds, and resolves negative indices and masks.
        rows = np.arange(len(self))[rows if len(rows) else []]
        selected = replace(self, table=take_rows(self.table, rows), **changes)
        vars(selected).update({name: values[rows] for name, values in self._cached_per_row().items()})
        return selected

    def _cached_per_row(self) -> dict[str, np.ndarray]:
        return {name: vars(self)[name] for name in ("text_keys", "groups") if name in vars(self)}

    def fingerprint(self) -> str:
        """A hash of the rows in order, whatever file, process or chunks they came from."""
        rows, labels = self.label_occurrences()
        encoded = labels.dictionary_encode()
        digest = xxhash.xxh3_128(json.dumps([self.problem_type, encoded.dictionary.to_pylist()]).encode())
        for numbers in (text_hashes(self.inputs), rows, encoded.indices.to_numpy()):
            digest.update(numbers.astype("<u8").tobytes())
        digest.update(b"" if self.weights is None else self.weights.tobytes())
        for name in sorted({"group", "time"} & set(self.table.column_names)):
            digest.update(name.encode() + self.table[name].to_numpy().tobytes())
        return digest.hexdigest()


def from_table(table: Table, options: ReadOptions, like: Reading | None = None, to_split: bool = True) -> LabelledData:
    """Read a table. `like` and `to_split` are those of `ExampleReader`."""
    records = Records(table) if options.keep_records else None
    rows, labels, reading = ExampleReader(records.table() if records else table, options, like, to_split).read()
    return LabelledData(rows, labels.problem_type, table.name, reading, labels.declared_names, records=records)


def from_lists(
    texts: Any, labels: Any, problem_type: ProblemType | None = None, weights: Any = None, groups: Any = None
) -> LabelledData:
    """Make labelled data from lists, arrays or columns.

    Args:
        texts: Strings, 2-tuples for pairs, or a table whose text columns are joined.
        labels: A class, a number or a set of labels for each text, or a 0/1 matrix.
        problem_type: "single", "multi" or "regression". By default it is inferred from the labels.
        weights: How much each row counts in training.
        groups: A value for each row. Rows with the same one stay on one side of any split.

    Returns:
        The rows that have a text and a label.

    Example:
        >>> from_lists(["late again", "very good"], ["bad", "good"]).label_counts
        {'bad': 1, 'good': 1}
    """
    table, options = read_lists(texts, labels, weights, groups)
    return from_table(table, replace(options, problem_type=problem_type))
