"""Computes the statistics that `hf-textclf inspect` shows."""

from dataclasses import asdict, replace
from itertools import combinations
from typing import Any

import numpy as np
import pyarrow.compute as pc

from hf_textclf.data.hashes import is_among
from hf_textclf.data.labelled import LabelledData
from hf_textclf.data.labels import LabelSpace
from hf_textclf.data.loading import check_trainable, load_splits
from hf_textclf.data.options import ReadOptions
from hf_textclf.errors import UserError

_EXAMPLES = 5
_EXAMPLE_CHARACTERS = 200
_QUANTILES = {"min": 0, "median": 0.5, "p95": 0.95, "max": 1}


def inspect_data(source: Any, options: ReadOptions | None = None) -> dict[str, Any]:
    """Describe the training split at the top level, and every split under "splits", ready for json.dumps."""
    loaded = load_splits(source, options or ReadOptions())
    splits = {name: data for name, data in loaded._asdict().items() if data is not None}
    facts = {name: _facts(data) for name, data in splits.items()}
    overlap = [
        {"splits": [first, second], "rows": int(is_among(splits[second].text_keys, splits[first].text_keys).sum())}
        for first, second in combinations(splits, 2)
    ]
    return {**facts["train"], "splits": facts, "overlap": overlap, "problems": _problems(splits)}


def _facts(data: LabelledData) -> dict[str, Any]:
    facts = {"name": data.name, **asdict(data.reading), "problem_type": data.problem_type, "rows": len(data)}
    if data.problem_type == "regression":
        facts |= {"labels": {}, "values": _distribution(data.labels.to_numpy())}
    else:
        facts["labels"] = {name: data.label_counts.get(name, 0) for name in data.label_names}
    return facts | {
        "characters": _distribution(pc.utf8_length(data.texts).to_numpy()),
        "duplicates": len(data) - len(np.unique(data.text_keys)),
        "near_copies": _count_near_copies(data),
        "groups": len(np.unique(data.groups)),
        "conflicts": _conflicts(data),
    }


def _count_near_copies(data: LabelledData) -> int:
    """Count the distinct texts that are near-copies of an earlier one."""
    if "group" in data.table.column_names:
        data = replace(data, table=data.table.drop_columns("group"))
    return len(np.unique(data.text_keys)) - len(np.unique(data.groups))


def _distribution(values: np.ndarray) -> dict[str, float]:
    quantiles = np.quantile(values, list(_QUANTILES.values()), method="nearest").tolist()
    return dict(zip(_QUANTILES, quantiles, strict=True)) | {"mean": round(float(values.mean()), 4)}


def conflicting_rows(data: LabelledData) -> list[np.ndarray]:
    """Return the rows of each text whose copies do not all have the same labels."""
    # Summing a random number per label compares sets of labels in any order.
    rows, labels = data.label_occurrences()
    codes = labels.dictionary_encode().indices.to_numpy()
    sums = np.zeros(len(data), np.uint64)
    np.add.at(sums, rows, np.random.default_rng(0).integers(2**63, size=len(codes), dtype=np.uint64)[codes])
    _, first_rows, groups = np.unique(data.text_keys, return_index=True, return_inverse=True)
    rows = np.flatnonzero(is_among(groups, groups[sums != sums[first_rows][groups]]))
    rows = rows[np.argsort(first_rows[groups[rows]], kind="stable")]
    return np.split(rows, np.flatnonzero(np.diff(groups[rows])) + 1) if len(rows) else []


def _conflicts(data: LabelledData) -> dict[str, Any]:
    groups, examples = conflicting_rows(data), []
    for copies in map(data.select, groups[:_EXAMPLES]):
        labels = list({str(label): label for label in copies.labels.to_pylist()}.values())
        examples.append({"text": copies.texts[0].as_py()[:_EXAMPLE_CHARACTERS], "labels": labels[:_EXAMPLES]})
    return {"texts": len(groups), "examples": examples}


def _problems(splits: dict[str, LabelledData]) -> list[str]:
    """The errors with which training would refuse the data."""
    train, *others = splits.values()
    try:
        check_trainable(train)
        for data in others:
            LabelSpace.of(train).encode(data, sparse=True)
    except UserError as error:
        return [str(error)]
    return []
