"""Label names, and their numbering for a model."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from hf_textclf.data.column_names import name_key
from hf_textclf.data.messages import listed_quoted
from hf_textclf.data.options import ProblemType
from hf_textclf.data.table import cell_text, plain_value
from hf_textclf.errors import UserError

if TYPE_CHECKING:
    from hf_textclf.data.labelled import LabelledData

REGRESSION_NAMES = ("value",)
# A whole number as pandas (1.0) or numpy.savetxt (1.000e+00) writes it.
_WHOLE_FLOAT = re.compile(r"(-?(?:0|[1-9]\d*))\.0+")
_SCIENTIFIC = re.compile(r"-?\d(\.\d+)?[eE]\+\d\d")


def label_name(value: Any) -> str:
    """The name of a label value: 1, 1.0, "1.0" and " 1" are all "1", while "007" stays. "" if it is missing."""
    name = unicodedata.normalize("NFC", cell_text(plain_value(value))).strip()
    if _SCIENTIFIC.fullmatch(name):
        return cell_text(float(name))
    whole = _WHOLE_FLOAT.fullmatch(name)
    return whole[1] if whole else name


def natural_order(names: Iterable[str]) -> tuple[str, ...]:
    """Numbers by value, then the rest alphabetically with "class2" before "class10"."""

    def key(name: str) -> tuple[Any, ...]:
        if re.fullmatch(r"-?\d+(\.\d+)?", name):
            return 0, float(name), name
        pieces = re.split(r"(\d+)", name.casefold())
        return 1, [float(piece) if index % 2 else piece for index, piece in enumerate(pieces)], name

    return tuple(sorted(names, key=key))


@dataclass(frozen=True)
class LabelSpace:
    """A model's outputs, in order."""

    names: tuple[str, ...]
    problem_type: ProblemType

    @classmethod
    def of(cls, data: "LabelledData") -> "LabelSpace":
        return cls(data.label_names, data.problem_type)

    def encode(self, data: "LabelledData") -> np.ndarray:
        """Targets: int64 [rows] for single-label, float32 0/1 [rows, labels] for multi-label, else float32 [rows]."""
        if data.problem_type != self.problem_type and (data.problem_type, self.problem_type) != ("single", "multi"):
            raise UserError(
                f"The labels of {data.name} are of type {data.problem_type}, but the model's are {self.problem_type}. "
                "Give data of the model's type, or set --problem-type."
            )
        if self.problem_type == "regression":
            return data.labels.to_numpy().astype(np.float32)
        rows, names = data.label_occurrences()
        distinct = names.dictionary_encode()
        columns = self._positions(distinct.dictionary.to_pylist(), data.name)[distinct.indices.to_numpy()]
        if self.problem_type == "single":
            return columns
        targets = np.zeros((len(data), len(self.names)), np.float32)
        targets[rows, columns] = 1
        return targets

    def find(self, names: Iterable[str]) -> list[int | None]:
        """Each name's position, letter case and spacing aside."""
        exact = {name: position for position, name in enumerate(self.names)}
        alike = {name_key(label_name(name)): position for name, position in exact.items()}
        return [exact.get(name, alike.get(name_key(name))) for name in names]

    def _positions(self, names: list[str], source: str) -> np.ndarray:
        positions = self.find(names)
        if unknown := [name for name, position in zip(names, positions, strict=True) if position is None]:
            raise UserError(
                f"{source} has labels that the model was not trained on: {listed_quoted(unknown)}. "
                f"Its labels are {listed_quoted(self.names, 10)}. Correct those rows, or check --label-column."
            )
        return np.array(positions, np.int64)
