"""Label names, and their numbering for a model."""

import difflib
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from hf_textclf.data.options import ProblemType
from hf_textclf.text.values import cell_text, name_key, split_camel_case

REGRESSION_NAMES = ("value",)
# A whole number as pandas (1.0) or numpy.savetxt (1.000e+00) writes it.
_WHOLE_FLOAT = re.compile(r"-?(0|[1-9]\d{0,14})\.0+|-?\d\.\d+[eE]\+\d\d")


def label_name(value: Any) -> str:
    """Normalise the label in an untyped cell: 1, "1.0" and " 1" are all "1", while "007" stays."""
    name = cell_text(value).strip()
    return cell_text(float(name)) if _WHOLE_FLOAT.fullmatch(name) else name


def natural_order(names: Iterable[str]) -> tuple[str, ...]:
    """Sort numbers by value, then the rest alphabetically with "class2" before "class10"."""

    def key(name: str) -> tuple[Any, ...]:
        if re.fullmatch(r"-?\d+(\.\d+)?", name):
            return 0, float(name), name
        pieces = re.split(r"(\d+)", name.casefold())
        return 1, [float(piece) if index % 2 else piece for index, piece in enumerate(pieces)], name

    return tuple(sorted(names, key=key))


def likely_typos(counts: dict[str, int]) -> dict[str, str]:
    """Map each rare label that looks like a misspelling to the common label that it resembles."""
    names, found = sorted(counts, key=counts.__getitem__), {}
    for rare in (name for name in names[:100] if counts[name] <= 20):
        usual = [name for name in names[-500:] if counts[name] >= 5 * counts[rare]]
        if meant := [name for name in difflib.get_close_matches(rare, usual) if _is_misspelling(rare, name)]:
            found[rare] = meant[0]
    return found


def _is_misspelling(rare: str, usual: str) -> bool:
    """Whether two labels differ only in their separators, or by a slip in one word.

    Words are compared one by one, since a shared prefix such as "NUM:" makes whole labels look alike.
    """
    ours, theirs = (re.findall(r"\d+|[^\W\d_]+", split_camel_case(name).casefold()) for name in (rare, usual))
    if len(ours) != len(theirs) or ours == theirs:  # but "C" is not "C++", nor "-1" "1"
        return len({re.sub(r"(?<=\w)[\s_:/-]+|\.$", "", name).casefold() for name in (rare, usual)}) == 1
    (word, meant), *others = [pair for pair in zip(ours, theirs, strict=True) if pair[0] != pair[1]]
    if others or word.isdecimal() or meant.isdecimal():
        return False
    changes = difflib.SequenceMatcher(None, word, meant).get_opcodes()
    edits = sum(max(end - start, stop - begin) for kind, start, end, begin, stop in changes if kind != "equal")
    if sorted(word) == sorted(meant):  # swapping two letters counts as two edits
        return edits <= 2 or len(word) >= 8
    if word[0] != meant[0]:  # "rate" and "date", or "unhappy" and "happy", differ on purpose
        return len(word) >= 4 and word == meant[1:]
    return edits <= min(2, max(len(word), len(meant)) // 4)


@dataclass(frozen=True)
class LabelSpace:
    """A model's labels, in the order of its logits.

    Args:
        names: The label names.
        problem_type: "single", "multi" or "regression".

    Example:
        >>> LabelSpace(("bad", "good"), "single").find(["Good", "other"])
        [1, None]
    """

    names: tuple[str, ...]
    problem_type: ProblemType

    @classmethod
    def of(cls, data: Any) -> "LabelSpace":
        """Return the labels of a `LabelledData`."""
        return cls(data.label_names, data.problem_type)

    def encode(self, data: Any, sparse: bool = False) -> Any:
        """Encode labels as training targets.

        Args:
            data: A `LabelledData`.
            sparse: Whether multi-label targets come as a SciPy `csr_array`, whose size does not grow with the labels.

        Returns:
            int64 [rows] for single-label, float32 0/1 [rows, labels] for multi-label, float32 [rows] for regression.
        """
        return data.targets(self, sparse)

    def find(self, labels: Iterable[Any]) -> list[int | None]:
        """Find each label's index: by exact name, else ignoring case and spacing, else with "1.0" for "1"."""
        names = [cell_text(label) for label in labels]
        found: dict[str, int | None] = dict.fromkeys(names)
        for key in (lambda name: name_key(label_name(name)), name_key, str):  # a closer match replaces a looser one
            positions = {key(name): position for position, name in enumerate(self.names)}
            found = {name: positions.get(key(name), looser) for name, looser in found.items()}
        return [found[name] for name in names]
