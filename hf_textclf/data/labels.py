"""Label names, and their numbering for a model."""

import difflib
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from hf_textclf.data.options import ProblemType
from hf_textclf.data.values import cell_text, name_key

REGRESSION_NAMES = ("value",)
# A whole number as pandas (1.0) or numpy.savetxt (1.000e+00) writes it.
_WHOLE_FLOAT = re.compile(r"-?(0|[1-9]\d{0,14})\.0+|-?\d\.\d+[eE]\+\d\d")


def label_name(value: Any) -> str:
    """The name of a label in a cell that has no type: 1, "1.0" and " 1" are all "1", while "007" stays."""
    name = cell_text(value).strip()
    return cell_text(float(name)) if _WHOLE_FLOAT.fullmatch(name) else name


def natural_order(names: Iterable[str]) -> tuple[str, ...]:
    """Numbers by value, then the rest alphabetically with "class2" before "class10"."""

    def key(name: str) -> tuple[Any, ...]:
        if re.fullmatch(r"-?\d+(\.\d+)?", name):
            return 0, float(name), name
        pieces = re.split(r"(\d+)", name.casefold())
        return 1, [float(piece) if index % 2 else piece for index, piece in enumerate(pieces)], name

    return tuple(sorted(names, key=key))


def likely_typos(counts: dict[str, int]) -> dict[str, str]:
    """Each rare label that is spelt almost as a common one. "class1" and "class12" differ on purpose."""
    names, found = sorted(counts, key=counts.__getitem__), {}
    for rare in names[:100]:
        usual = [name for name in names[-500:] if counts[name] >= 5 * counts[rare] and counts[rare] <= 20]
        for name in difflib.get_close_matches(rare, usual, 1, 0.85 if len(rare) > 8 else 0.65):
            if re.findall(r"\d+", name) == re.findall(r"\d+", rare):
                found[rare] = name
    return found


@dataclass(frozen=True)
class LabelSpace:
    """A model's outputs, in order. `data` is a LabelledData, which cannot be imported without pyarrow."""

    names: tuple[str, ...]
    problem_type: ProblemType

    @classmethod
    def of(cls, data: Any) -> "LabelSpace":
        return cls(data.label_names, data.problem_type)

    def encode(self, data: Any) -> np.ndarray:
        """Targets: int64 [rows] for single-label, float32 0/1 [rows, labels] for multi-label, else float32 [rows]."""
        return data.targets(self)

    def find(self, labels: Iterable[Any]) -> list[int | None]:
        """Each label's position: by its exact name, else letter case and spacing aside, else with "1.0" for "1"."""
        names = [cell_text(label) for label in labels]
        found: dict[str, int | None] = dict.fromkeys(names)
        for key in (lambda name: name_key(label_name(name)), name_key, str):  # a closer match replaces a looser one
            positions = {key(name): position for position, name in enumerate(self.names)}
            found = {name: positions.get(key(name), looser) for name, looser in found.items()}
        return [found[name] for name in names]
