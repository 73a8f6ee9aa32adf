"""What a student trains on: the labelled rows, and then other texts, which a teacher scores."""

import logging
from abc import ABC, abstractmethod
from typing import Any

import numpy as np
import pyarrow as pa

from hf_textclf.data.labels import LabelSpace
from hf_textclf.data.loading import Splits
from hf_textclf.data.values import name_key
from hf_textclf.distillation.augmenting import Alterations, Text
from hf_textclf.errors import UserError
from hf_textclf.prediction.predictor import Predictor
from hf_textclf.text.columns import PAIR
from hf_textclf.training.arguments import on_cpu
from hf_textclf.training.settings import Settings

logger = logging.getLogger(__name__)


class Lesson(ABC):
    """No validation or test text is part of it, whatever its letter case and spacing."""

    repeats = 1  # how often `labelled` holds each row

    def __init__(self, splits: Splits, settings: Settings, unlabelled: Any) -> None:
        self.splits, self.settings, self.device = splits, settings, device_for(settings)
        self._held_out = {_key(text) for data in splits[1:] if data for text in texts_of(data.inputs)}
        own = texts_of(splits.train.inputs)
        self.labelled = splits.train.select(row for row, text in enumerate(own) if _key(text) not in self._held_out)
        if not len(self.labelled):
            raise UserError("Every training text is also a validation or test text. Give separate rows.")
        self.own = texts_of(self.labelled.inputs)
        self.others: list[Text] = []
        if unlabelled is not None:
            self._add(texts_of(unlabelled))
            if left_out := len(unlabelled) - len(self.others):
                logger.info("Left out %s unlabelled texts that repeat another text.", f"{left_out:,}")

    def add_copies(self, originals: list[Text], alterations: Alterations, count: int) -> None:
        self._add([copy for text in originals for copy in alterations.copies(text, count, self.settings.seed)])

    def _add(self, texts: list[Text]) -> None:
        present = {*self.own, *self.others}
        self.others += [
            text for text in dict.fromkeys(texts) if text not in present and _key(text) not in self._held_out
        ]

    @property
    def inputs(self) -> pa.ChunkedArray | pa.Table:
        texts = self.own * self.repeats + self.others
        if self.labelled.has_pairs:
            return pa.table([pa.array(side, pa.large_string()) for side in zip(*texts, strict=True)], names=PAIR)
        return pa.chunked_array([pa.array(texts, pa.large_string())])

    def truth(self, labels: LabelSpace) -> np.ndarray:
        """The labelled rows' targets, with a probability for each class in place of a class."""
        targets = labels.encode(self.labelled)
        if labels.problem_type != "single":
            return targets
        return (targets[:, None] == np.arange(len(labels.names))).astype(np.float32)

    @abstractmethod
    def targets(self, labels: LabelSpace) -> np.ndarray:
        """One for each of `inputs`."""

    def epochs(self, usual: int) -> int:
        return usual

    def compare(self, student: Predictor) -> dict[str, Any]:
        """Facts about the teacher for the run's summary."""
        return {}


def device_for(settings: Settings) -> str:
    return "cpu" if on_cpu(settings) else "cuda"


def texts_of(inputs: pa.ChunkedArray | pa.Table) -> list[Any]:
    """Strings, or for pairs tuples."""
    if isinstance(inputs, pa.Table):
        return list(zip(*(side.to_pylist() for side in inputs.columns), strict=True))
    return inputs.to_pylist()


def _key(text: Text) -> Text:
    return name_key(text) if isinstance(text, str) else tuple(map(name_key, text))
