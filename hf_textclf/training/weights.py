"""How much each row counts in the loss."""

from numbers import Real
from typing import Any

import numpy as np

from hf_textclf.data.labelled import LabelledData
from hf_textclf.data.labels import LabelSpace, label_name
from hf_textclf.errors import UserError


def row_weights(data: LabelledData, labels: LabelSpace, class_weight: Any) -> np.ndarray | None:
    """A row's own weight times its class's. Their mean is 1, so that the recipe's step sizes still hold."""
    if data.weights is None and class_weight is None:
        return None
    weights = np.ones(len(data)) if data.weights is None else np.array(data.weights, float)
    if class_weight is not None:
        if labels.problem_type != "single":
            raise UserError("class_weight needs one class for each row. Leave it out, or weight the rows.")
        targets = labels.encode(data)
        if class_weight == "balanced":
            weights /= np.bincount(targets)[targets]
        else:
            weights *= _class_weights(class_weight, labels)[targets]
    if not weights.any():
        raise UserError("Every row has a weight of zero. Give some rows a weight above zero.")
    return (weights / weights.mean()).astype(np.float32)


def _class_weights(given: dict, labels: LabelSpace) -> np.ndarray:
    weights = np.ones(len(labels.names))
    positions = labels.find([label if isinstance(label, str) else label_name(label) for label in given])
    for (label, weight), position in zip(given.items(), positions, strict=True):
        if position is None:
            raise UserError(f"class_weight names {label!r}, which is not a label of the data. Correct it.")
        if not isinstance(weight, Real) or not 0 <= float(weight) < np.inf:
            raise UserError(f"class_weight gives {label!r} the weight {weight!r}. Give a number from 0 up.")
        weights[position] = weight
    return weights
