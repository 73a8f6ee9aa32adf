"""One numbering for the labels of two models, which may differ in their order, their spelling and their set."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from hf_textclf.data.labelled import LabelledData
from hf_textclf.data.labels import LabelSpace, label_name
from hf_textclf.evaluation.metrics import Decisions, as_sparse
from hf_textclf.prediction.predictions import WITHHELD
from hf_textclf.text.values import name_key


@dataclass(frozen=True)
class JointLabels:
    """The labels in `others` mean that no label fits. Like a withheld class, they are numbered WITHHELD."""

    old: LabelSpace
    new: LabelSpace
    others: tuple[str, ...]

    @cached_property
    def space(self) -> LabelSpace:
        return LabelSpace((*self._real(self.new.names), *self.removed), self.new.problem_type)

    @property
    def added(self) -> list[str]:
        return _unknown_to(self.old, self._real(self.new.names))

    @property
    def removed(self) -> list[str]:
        return _unknown_to(self.new, self._real(self.old.names))

    @property
    def shared(self) -> np.ndarray:
        """Whether both models have each label of `space`."""
        return ~np.isin(self.space.names, self.added + self.removed)

    def name(self, label: int) -> str | None:
        return None if label == WITHHELD else self.space.names[label]

    def targets(self, data: LabelledData) -> Decisions:
        given = LabelSpace(self.space.names + self.others, self.space.problem_type)
        return self.renumbered(given.encode(data, sparse=True), given)

    def renumbered(self, decisions: Decisions, own: LabelSpace) -> Decisions:
        """Decisions among the labels `own`, as decisions among those of `space`."""
        if own.problem_type == "regression":
            return decisions
        numbers = np.array([WITHHELD if each is None else each for each in [*self.space.find(own.names), None]])
        if own.problem_type == "single":
            return numbers[decisions]  # WITHHELD picks the last, which is WITHHELD
        rows, labels = as_sparse(decisions).nonzero()
        real = numbers[labels] != WITHHELD
        shape = (decisions.shape[0], len(self.space.names))
        return csr_array((real[real], (rows[real], numbers[labels[real]])), shape)

    def recogniser(self) -> Callable[[str], bool]:
        """Tells whether a cell could be a row's label, so that a column such as "channel" is not taken for them."""
        keys = {name_key(label_name(name)) for name in self.space.names + self.others}
        if self.space.problem_type == "regression":
            return lambda cell: cell.strip("+-").replace(".", "", 1).replace(",", "", 1).isdecimal()
        if self.space.problem_type == "single":
            return lambda cell: name_key(label_name(cell)) in keys
        return lambda cell: cell == "[]" or any(map(name_key(cell).__contains__, keys))

    def _real(self, names: Sequence[str]) -> list[str]:
        return _unknown_to(LabelSpace(self.others, "single"), names)


def _unknown_to(space: LabelSpace, names: Sequence[str]) -> list[str]:
    return [name for name, found in zip(names, space.find(names), strict=True) if found is None]
