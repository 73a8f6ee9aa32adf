"""The model that --from names, and what it fixes of a run: the problem type and the labels."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from transformers import PreTrainedTokenizerFast

from hf_textclf.data.labelled import LabelledData
from hf_textclf.data.labels import LabelSpace
from hf_textclf.data.loading import Splits
from hf_textclf.errors import UserError, explained
from hf_textclf.evaluation.seen import count_trained_texts
from hf_textclf.models import family_of
from hf_textclf.models.cascade import TextCascadeForSequenceClassification
from hf_textclf.models.classification import TextClfForSequenceClassification
from hf_textclf.models.cnn import TextCNNConfig, TextCNNForSequenceClassification
from hf_textclf.prediction.predictions import label_space
from hf_textclf.storage.loading import open_model
from hf_textclf.storage.summary import Summary
from hf_textclf.training.settings import Settings, config_keys


@dataclass(frozen=True)
class Parent:
    name: str
    model: TextClfForSequenceClassification  # of a cascade, its first stage
    tokenizer: PreTrainedTokenizerFast
    summary: Summary | None
    fingerprint: str
    cascade: TextCascadeForSequenceClassification | None

    @property
    def labels(self) -> LabelSpace:
        return label_space(self.model.config)

    @property
    def lacks_row_hashes(self) -> bool:
        """Whether it is unknown which rows it trained on, as for a model from the Hub."""
        return not (self.summary and self.summary.trained_texts)

    @property
    def rows_trained_on(self) -> int | None:
        """With those of the models that it went on from. None if that is unknown."""
        if self.summary is None or (self.lacks_row_hashes and "start_from" in self.summary.settings):
            return None
        return count_trained_texts(self.summary) or self.summary.rows["train"]

    def is_continued_by(self, labels: LabelSpace) -> bool:
        """Whether these labels go on with its task: they share one with it, or are a lone class, which is no task."""
        is_lone_class = len(labels.names) == 1 and labels.problem_type == self.labels.problem_type == "single"
        return is_lone_class or any(position is not None for position in self.positions_of(labels))

    def lacks_label_of(self, rows: LabelledData, labels: LabelSpace) -> np.ndarray:
        """Which rows have a label that is new to it. The `labels` start with its own."""
        targets, own = labels.encode(rows, sparse=True), len(self.labels.names)
        if labels.problem_type == "multi":
            return targets[:, own:].sum(1) > 0
        return (targets >= own) & (labels.problem_type == "single")

    def positions_of(self, labels: LabelSpace) -> list[int | None]:
        """Where each of these labels stands among its own; None for a new one."""
        same_type = labels.problem_type == self.labels.problem_type
        return self.labels.find(labels.names) if same_type else [None] * len(labels.names)


def load_parent(settings: Settings, data: LabelledData) -> Parent | None:
    if not settings.start_from:
        return None
    saved = open_model(settings.start_from)
    model, tokenizer = saved.load()
    if settings.model not in (None, family := family_of(model)) or settings.embeddings != "auto":
        raise UserError(
            f"--from keeps its model's family ({family}) and embeddings. Leave out --model and --embeddings."
        )
    if data.has_pairs != model.config.text_pairs:
        raise UserError(f"Either {settings.start_from} or the data has pairs of texts, but not both. Leave out --from.")
    cascade = model if isinstance(model, TextCascadeForSequenceClassification) else None
    first = _first_stage(cascade) if cascade else model
    return Parent(settings.start_from, first, tokenizer, saved.summary, saved.fingerprint, cascade)


def _first_stage(cascade: TextCascadeForSequenceClassification) -> TextCNNForSequenceClassification:
    config = TextCNNConfig(**{key: getattr(cascade.config, key) for key in config_keys("cnn")})
    weights = {name: each for name, each in cascade.state_dict().items() if not name.startswith("encoder.")}
    return TextCNNForSequenceClassification.from_pretrained(None, config=config, state_dict=weights)


def choose_labels(data: LabelledData, parent: Parent | None) -> LabelSpace:
    """The parent's labels, followed by the data's new ones. Data that shares no label with it is a new task."""
    labels = LabelSpace.of(data)
    if parent is None or not parent.is_continued_by(labels):
        return labels
    new = [name for name, position in zip(labels.names, parent.positions_of(labels), strict=True) if position is None]
    return LabelSpace((*parent.labels.names, *new), labels.problem_type)


def with_parent_problem_type(data: Splits, settings: Settings, parent: Parent | None) -> Splits:
    """The reader takes whole numbers, or one label a row, for classes. The parent may show that they are not."""
    if parent is None or settings.reading.problem_type or data.train.problem_type != "single":
        return data
    names, old = data.train.label_names, parent.labels
    if old.problem_type == "regression" and all(name.removeprefix("-").isdecimal() for name in names):
        retyped = _as_values
    elif old.problem_type == "multi" and any(position is not None for position in old.find(names)):
        retyped = _as_lists
    else:
        return data
    with explained("A held-out label is not a number", "Correct it, or give --problem-type single"):
        return Splits(retyped(data.train), *(part and retyped(part) for part in data[1:]))  # type: ignore[arg-type]


def _as_values(data: LabelledData) -> LabelledData:
    return data.with_labels(data.labels.cast(pa.float64()), problem_type="regression", declared_names=None)


def _as_lists(data: LabelledData) -> LabelledData:
    lists = pa.ListArray.from_arrays(range(len(data) + 1), data.labels.combine_chunks())
    return data.with_labels(lists, problem_type="multi")
