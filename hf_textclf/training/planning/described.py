"""What --labels adds to the data: a class for each label that it names, and a row for each description."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pyarrow as pa

from hf_textclf.data.labelled import LabelledData
from hf_textclf.data.labels import LabelSpace
from hf_textclf.data.loading import Splits, check_trainable
from hf_textclf.data.messages import listed_quoted
from hf_textclf.distillation.descriptions import read_descriptions
from hf_textclf.distillation.zero_shot import ModelLabelled
from hf_textclf.errors import UserError
from hf_textclf.text.values import name_key
from hf_textclf.training.planning.parent import Parent
from hf_textclf.training.settings import Settings


def choose_classes(data: Splits, parent: Parent | None, settings: Settings) -> tuple[Splits, dict[str, str]]:
    """The data with the described labels among its classes, and their descriptions under the data's spellings.

    It refuses data that nothing can be learnt from.
    """
    train, given = data.train, read_descriptions(settings.labels)
    given = {name: text for name, text in given.items() if name_key(name) != name_key(settings.other or "")}
    known = parent.labels if parent and parent.is_continued_by(LabelSpace.of(train)) else None
    if not given:
        check_trainable(train, known)
        return data, {}
    if train.problem_type == "regression" or train.has_pairs:
        raise UserError("--labels describes classes of single texts, not pairs or a regression. Leave it out.")
    positions = LabelSpace.of(train).find(given)
    if len(train.label_counts) > 1 and not isinstance(train, ModelLabelled):
        if set(positions) == {None}:
            raise UserError(
                f"--labels names none of the labels in {train.name} ({listed_quoted(train.label_names)}). "
                "Describe those, or remove their column so that the encoder labels the texts."
            )
        check_trainable(train, known)
    names = [name if at is None else train.label_names[at] for name, at in zip(given, positions, strict=True)]
    train = train.with_labels(train.labels, declared_names=tuple(dict.fromkeys([*train.label_names, *names])))
    if len(train.label_names) < 2:
        raise UserError(f"There is one label only, {listed_quoted(names)}. Add another to --labels.")
    return data._replace(train=train), dict(zip(names, given.values(), strict=True))


def with_description_rows(train: LabelledData, descriptions: Mapping[str, str]) -> LabelledData:
    """The rows, followed by one for each description."""
    if not descriptions:
        return train
    labels = [[name] if train.problem_type == "multi" else name for name in descriptions]
    cells = {"text": [*descriptions.values()], "label": labels}
    if train.weights is not None:
        cells["weight"] = np.full(len(labels), train.weights.mean()).tolist()
    first = train.table.slice(0, 1).to_pydict()
    added = pa.table({name: cells.get(name, first[name] * len(labels)) for name in first}, schema=train.table.schema)
    return replace(train, table=pa.concat_tables([train.table, added]))
