"""Loads data for training, for evaluation, or as texts without labels."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from hf_textclf.data.columns import NoLabelsError
from hf_textclf.data.label_cells import id_error
from hf_textclf.data.labelled import LabelledData, from_table
from hf_textclf.data.labels import LabelSpace, label_name, likely_typos
from hf_textclf.data.merging import merged
from hf_textclf.data.messages import listed, listed_quoted, quoted
from hf_textclf.data.options import MAX_LABELS, ReadOptions
from hf_textclf.data.records import Records
from hf_textclf.data.rows import rows_of
from hf_textclf.data.sources import Part, find_parts, open_part
from hf_textclf.data.storage import store
from hf_textclf.data.table import is_blank
from hf_textclf.errors import UserError

logger = logging.getLogger(__name__)

_DEFAULTS = ReadOptions()
_FEWEST_ROWS_TO_TELL_IDS, _ROWS_OF_A_KNOWN_LABEL = 10, 100


class Splits(NamedTuple):
    """The training data, with any validation and test data."""

    train: LabelledData
    validation: LabelledData | None = None
    test: LabelledData | None = None

    @property
    def held_out_keys(self) -> np.ndarray:
        """The `text_keys` of the validation and test rows."""
        return np.concatenate([self.train.text_keys[:0], *(part.text_keys for part in self[1:] if part)])


def load_splits(
    source: Any, options: ReadOptions = _DEFAULTS, validation: Any = None, test: Any = None, later: Sequence[Any] = ()
) -> Splits:
    """Load training data, with any validation and test splits.

    Args:
        source: A path, a Hub id, a Dataset, a DatasetDict, a DataFrame or `LabelledData`.
        options: The columns, encoding and so on. By default they are detected.
        validation: A source that replaces the validation split of `source`.
        test: A source that replaces its test split.
        later: More sources to train on. A row of each replaces the earlier ones' rows with the same text.

    Returns:
        `train`, `validation` and `test`, of which the last two may be None.

    Example:
        >>> load_splits("reviews.csv", ReadOptions(label_column="stars")).train.label_names
        ('1', '2', '3', '4', '5')
    """
    parts = find_parts(source, options)
    train = _load(_train_part(parts), options, to_split=True)
    separator = options.label_separator or train.reading.label_separator
    options = replace(options, problem_type=train.problem_type, label_separator=separator)
    for each in later:
        train = merged(train, _load(_train_part(find_parts(each, options)), options, train, to_split=True))

    def held_out(split: str, given: Any) -> LabelledData | None:
        if given is None:
            return _load_if_labelled(split, parts.get(split), options, train)
        found = find_parts(given, options, split)
        if split not in found and len(found) > 1:
            raise UserError(f"{_first(found).name} has no {split} split. Give --{split} one file.")
        data = _load(found.get(split) or _first(found), options, train)
        return _load_if_labelled(split, Part(data.name, data), options, train)

    return Splits(train, held_out("validation", validation), held_out("test", test))


def load_for_evaluation(source: Any, options: ReadOptions = _DEFAULTS) -> LabelledData:
    """Load a file, or the test split of a source with splits, or else its validation split."""
    parts = find_parts(source, options, "test")
    if len(parts) == 1 and options.problem_type != "regression":  # -1 may be one of the model's classes
        return _load(_first(parts), options)
    for split in ("test", "validation") if len(parts) > 1 else parts:
        if data := _load_if_labelled(split, parts.get(split), options):
            return data
    raise NoLabelsError(f"{_first(parts).name} has no labelled rows to test on. Give data with labels.")


def load_with_records(source: Any, options: ReadOptions) -> LabelledData:
    """Load the training split, with its `records`."""
    parts = find_parts(source, options)
    return _load(parts.get("train") or _first(parts), replace(options, keep_records=True), to_split=True)


def load_unlabelled_records(source: Any, options: ReadOptions) -> Records:
    """Hold the split that `load_for_evaluation` looks at first. A file may be plain lines."""
    parts = find_parts(source, options, "test")
    with open_part(parts.get("test") or parts.get("validation") or _first(parts), options, labelled=False) as table:
        return Records(table)


def load_texts(source: Any, options: ReadOptions = _DEFAULTS) -> pa.ChunkedArray | pa.Table:
    """Load the texts that are not blank, from plain lines or any table. Pairs come as a table."""
    name, content = part = _first(find_parts(source, options))
    if isinstance(content, LabelledData):
        return content.inputs
    with open_part(part, options, labelled=False) as table:
        parts = (rows.inputs.filter(~is_blank(rows.texts)) for rows in rows_of(table, options))
        stored = store(each if isinstance(each, pa.Table) else pa.table({"text": each}) for each in parts)
    if not len(stored):
        raise UserError(f"{name} has no texts. Check the file, or --text-column.")
    return stored if stored.num_columns > 1 else stored["text"]


def check_trainable(data: LabelledData, known: LabelSpace | None = None) -> None:
    """Refuse labels that nothing can be learnt from, and warn of likely typos.

    The `known` labels, of a model that the data updates, count as having many rows.
    """
    column = f"{listed_quoted(data.reading.label_columns)} of {data.name}"
    if data.problem_type == "regression":
        if len(data.labels.unique()) < 2 and not known:
            raise UserError(f"Column {column} has one value only. Add other rows, or change --label-column.")
        return
    counts = own = data.label_counts
    if known:
        own = {name: own[name] for name, position in zip(own, known.find(own), strict=True) if position is None}
        counts = dict.fromkeys(known.names, _ROWS_OF_A_KNOWN_LABEL) | own
    if data.problem_type == "single":
        if len(counts) < 2:
            raise UserError(
                f"Column {column} has one class only, {quoted(next(iter(counts), ''))}. "
                "Add rows of another class, or change --label-column."
            )
        if len(data) >= _FEWEST_ROWS_TO_TELL_IDS and len(own) > 0.9 * len(data):
            raise id_error(column, f"{len(own):,} values in {len(data):,} rows")
    elif len(counts) < 2 and sum(counts.values()) in (0, len(data)):
        raise UserError(f"Every row has the same labels in {column}. Add other rows, or change --label-column.")
    if len(counts) > MAX_LABELS:
        raise UserError(
            f"Column {column} has {len(counts):,} labels, and the limit is {MAX_LABELS:,}. "
            "Merge or remove the rare ones, or change --label-column."
        )
    if typos := [f"{quoted(rare)} for {quoted(usual)}" for rare, usual in likely_typos(counts).items()]:
        logger.warning(
            "%s: these labels look like typos, and are classes until corrected: %s.", data.name, listed(typos)
        )
    elif data.problem_type == "single" and (singletons := [name for name, count in counts.items() if count == 1]):
        logger.warning("%s: classes with one row only: %s.", data.name, listed_quoted(singletons))


def _first(parts: dict[str, Part]) -> Part:
    return next(iter(parts.values()))


def _train_part(parts: dict[str, Part]) -> Part:
    if "train" not in parts:
        raise UserError(
            f"{_first(parts).name} has no train split, only {' and '.join(parts)}. Give the data to train on."
        )
    return parts["train"]


def _load_if_labelled(
    split: str, part: Part | None, options: ReadOptions, train: LabelledData | None = None
) -> LabelledData | None:
    """Load a split, or return None if it has no labels. The Hub writes hidden labels as -1."""
    if part is None:
        return None
    with suppress(NoLabelsError):
        data = _load(part, options, train)
        labels = set(map(label_name, data.label_occurrences()[1].unique()[:2].to_pylist()))
        if labels != {"-1"} or (train and "-1" in train.label_names):
            return data
    logger.warning("The %s split of %s has no labels, so it is not used.", split, part.name)
    return None


def _load(part: Part, options: ReadOptions, train: LabelledData | None = None, to_split: bool = False) -> LabelledData:
    if isinstance(part.content, LabelledData):
        return part.content
    with open_part(part, options, labelled=True) as table:
        data = from_table(table, options, train.reading if train else None, to_split)
    if train and data.has_pairs != train.has_pairs:
        raise UserError(f"Only one of {train.name} and {data.name} has pairs of texts. Give both the same columns.")
    return data
