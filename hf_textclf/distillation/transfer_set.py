"""The transfer set (Hinton et al. 2015): the texts that a teacher labels, beyond the labelled rows."""

from dataclasses import dataclass, field, replace
from itertools import compress

import numpy as np

from hf_textclf.data.hashes import is_among
from hf_textclf.data.inputs import Inputs, concatenated, inputs_of, take_inputs, text_keys
from hf_textclf.data.labelled import LabelledData
from hf_textclf.distillation.augmentation import Augmentation, Text


@dataclass(frozen=True, eq=False)
class TransferSet:
    """Texts count as the same whatever their letter case and spacing."""

    unlabelled: Inputs  # there may be millions, so they stay in Arrow
    keys: np.ndarray  # their `text_keys`
    copies: dict[Text, Text] = field(default_factory=dict)  # each augmented copy, and the text that it was made from

    @classmethod
    def of(cls, unlabelled: Inputs | None, labelled: LabelledData) -> "TransferSet":
        """The distinct unlabelled texts that are not also labelled."""
        texts = labelled.inputs[:0] if unlabelled is None else unlabelled
        keys = text_keys(texts)
        distinct, firsts = np.unique(keys, return_index=True)
        return cls(texts, keys).select(np.sort(firsts[~is_among(distinct, labelled.text_keys)]))

    def __len__(self) -> int:
        return len(self.unlabelled) + len(self.copies)

    @property
    def inputs(self) -> Inputs:
        return concatenated([self.unlabelled, inputs_of(list(self.copies), self.unlabelled)])

    def select(self, rows: np.ndarray) -> "TransferSet":
        """Keep these of the unlabelled texts, and all the copies."""
        return replace(self, unlabelled=take_inputs(self.unlabelled, rows), keys=self.keys[rows])

    def with_copies(self, originals: list[Text], augmentation: Augmentation, count: int, seed: int) -> "TransferSet":
        """Add up to `count` copies of each original. One that repeats another text is left out."""
        present, copies = set(originals), dict(self.copies)
        for text in originals:
            for copy in augmentation.copies(text, count, seed):
                if copy not in present:
                    copies.setdefault(copy, text)
        return replace(self, copies=dict(compress(copies.items(), ~self._are_among(list(copies), self.keys))))

    def without(self, held_out: np.ndarray) -> "TransferSet":
        """Leave out the texts with these `text_keys`, and all copies made from them."""
        dropped = self._are_among(list(self.copies), held_out) | self._are_among(list(self.copies.values()), held_out)
        kept = self.select(np.flatnonzero(~is_among(self.keys, held_out)))
        return replace(kept, copies=dict(compress(self.copies.items(), ~dropped)))

    def _are_among(self, texts: list[Text], keys: np.ndarray) -> np.ndarray:
        return is_among(text_keys(inputs_of(texts, self.unlabelled)), keys)
