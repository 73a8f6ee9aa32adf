"""The transfer set (Hinton et al. 2015): the texts that a teacher labels, beyond the labelled rows."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from hf_textclf.distillation.augmentation import Augmentation, Text
from hf_textclf.text.columns import PAIR
from hf_textclf.text.values import name_key


@dataclass(frozen=True)
class TransferSet:
    unlabelled: list[Text]
    copies: dict[Text, Text]  # each augmented copy, and the text that it was made from

    @classmethod
    def of(cls, unlabelled: Iterable[Text], labelled: list[Text]) -> "TransferSet":
        """The distinct unlabelled texts that are not also labelled."""
        present = set(labelled)
        return cls([text for text in dict.fromkeys(unlabelled) if text not in present], {})

    def __len__(self) -> int:
        return len(self.unlabelled) + len(self.copies)

    @property
    def texts(self) -> list[Text]:
        return [*self.unlabelled, *self.copies]

    def with_copies(self, originals: list[Text], augmentation: Augmentation, count: int, seed: int) -> "TransferSet":
        """Add up to `count` copies of each original. One that repeats another text is left out."""
        present, copies = {*originals, *self.unlabelled}, dict(self.copies)
        for text in originals:
            for copy in augmentation.copies(text, count, seed):
                if copy not in present:
                    copies.setdefault(copy, text)
        return TransferSet(self.unlabelled, copies)

    def without(self, held_out: Iterable[Text]) -> "TransferSet":
        """Leave out the held-out texts, whatever their letter case and spacing, and all copies made from them."""
        if not (keys := set(map(_key, held_out))):
            return self
        copies = {copy: text for copy, text in self.copies.items() if keys.isdisjoint([_key(copy), _key(text)])}
        return TransferSet([text for text in self.unlabelled if _key(text) not in keys], copies)


def texts_of(inputs: pa.ChunkedArray | pa.Table) -> list[Any]:
    """A column of texts as a list of strings, or a table of pairs as a list of tuples."""
    if isinstance(inputs, pa.Table):
        return list(zip(*(side.to_pylist() for side in inputs.columns), strict=True))
    return inputs.to_pylist()


def inputs_of(texts: list[Text]) -> pa.ChunkedArray | pa.Table:
    """The inverse of `texts_of`."""
    if isinstance(texts[0], str):
        return pa.chunked_array([pa.array(texts, pa.large_string())])
    return pa.table([pa.array(side, pa.large_string()) for side in zip(*texts, strict=True)], names=PAIR)


def _key(text: Text) -> Text:
    return name_key(text) if isinstance(text, str) else tuple(map(name_key, text))
