"""Joins the rows of two files, of which the later one corrects the earlier."""

import logging
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hf_textclf.data.hashes import is_among
from hf_textclf.data.labelled import LabelledData
from hf_textclf.data.labels import LabelSpace
from hf_textclf.data.messages import counted

logger = logging.getLogger(__name__)


def merged(earlier: LabelledData, later: LabelledData) -> LabelledData:
    """The rows of both. A later row replaces the earlier rows with its text, whatever the letter case and spacing."""
    later, is_repeated = _spelt_as(earlier, later), is_among(earlier.text_keys, later.text_keys)
    final = dict(_keys_and_labels(later, is_among(later.text_keys, earlier.text_keys)))
    corrected = sum(label != final[key] for key, label in _keys_and_labels(earlier, is_repeated))
    logger.info(
        "%s corrects %s, and repeats %s.",
        later.name,
        counted(corrected, "earlier row"),
        f"{is_repeated.sum() - corrected:,}",
    )

    kept = earlier.select(~is_repeated) if is_repeated.any() else earlier
    table = pa.concat_tables([kept.table, later.table], promote_options="permissive")
    if "weight" in table.column_names:  # only the first file must have them
        table = table.set_column(table.column_names.index("weight"), "weight", table["weight"].fill_null(1))
    declared = earlier.declared_names and tuple(dict.fromkeys([*earlier.declared_names, *later.label_names]))
    return replace(earlier, table=table, name=f"{earlier.name} and {later.name}", declared_names=declared)


def _spelt_as(earlier: LabelledData, later: LabelledData) -> LabelledData:
    """The later rows, with the earlier file's spelling of each label that both have."""
    if later.problem_type == "regression":
        return later
    own, positions = later.label_names, LabelSpace.of(earlier).find(later.label_names)
    names = [name if at is None else earlier.label_names[at] for name, at in zip(own, positions, strict=True)]
    labels = later.label_occurrences()[1]
    labels = pa.array(names, labels.type).take(pc.index_in(labels, pa.array(own, labels.type)))
    if later.problem_type == "multi":
        labels = pa.ListArray.from_arrays(np.append(0, pc.list_value_length(later.labels)).cumsum(), labels)
    return later.with_labels(labels, declared_names=None)


def _keys_and_labels(data: LabelledData, wanted: np.ndarray) -> list[tuple[int, object]]:
    labels = data.labels.filter(wanted).to_pylist()
    comparable = map(set, labels) if data.problem_type == "multi" else labels
    return list(zip(data.text_keys[wanted].tolist(), comparable, strict=True))
