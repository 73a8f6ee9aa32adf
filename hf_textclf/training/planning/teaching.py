"""Whether a teacher is used, which one, and on what texts."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum
from typing import Any

from hf_textclf.data.inputs import Inputs, concatenated, texts_of
from hf_textclf.data.labelled import LabelledData
from hf_textclf.data.labels import LabelSpace
from hf_textclf.data.loading import Splits
from hf_textclf.distillation import augmentation, frozen
from hf_textclf.distillation.augmentation import Augmentation, Text, words_of
from hf_textclf.distillation.classifier import PretrainedClassifier, is_classifier
from hf_textclf.distillation.fine_tuning import FineTunedEncoder
from hf_textclf.distillation.sentence_vectors import SentenceVectors
from hf_textclf.distillation.soft_targets import ClassifierTeacher
from hf_textclf.distillation.teacher import TeacherSource
from hf_textclf.distillation.transfer_set import TransferSet
from hf_textclf.embeddings.pretrained import Encoder, load_encoder, public_name
from hf_textclf.errors import UserError
from hf_textclf.text.scripts import Language
from hf_textclf.training import recipe
from hf_textclf.training.planning.config import can_take_pretrained_layers, choose_label_balance
from hf_textclf.training.planning.encoder import EncoderChoice
from hf_textclf.training.settings import Settings

_MANY_ROWS_A_LABEL, _MANY_LABELS = 30, 30


class TeacherKind(Enum):
    FROZEN = "frozen, under a linear head"
    FINE_TUNED = "fine-tuned, unless it scores better frozen"
    CLASSIFIER = "a classifier"


@dataclass(frozen=True)
class Teaching:
    kind: TeacherKind
    name: str
    source: TeacherSource
    transfer_set: TransferSet
    repeats: int  # how often an epoch holds each labelled row
    asked_for: bool  # by --teacher. Only then is the teacher scored beside its student
    reason: str

    @property
    def is_distillation(self) -> bool:
        """Whether the labelled rows get soft targets too, which then do the regularising."""
        return self.kind is not TeacherKind.FROZEN

    def inputs(self, rows: LabelledData, transfer_set: TransferSet) -> Inputs:
        """The texts of one epoch: the rows, repeated, and then the transfer set."""
        return concatenated([*[rows.inputs] * self.repeats, transfer_set.inputs])

    def describe(self) -> str:
        texts = f"{len(self.transfer_set.unlabelled):,} unlabelled and {len(self.transfer_set.copies):,} augmented"
        return f"{self.name} ({self.kind.value}) labels {texts} texts, as {self.reason}"


def choose_teacher_kind(train: LabelledData, settings: Settings) -> TeacherKind:
    """Fine-tuning a plain encoder on few rows makes it worse than it was frozen."""
    if settings.teacher and is_classifier(settings.teacher):
        return TeacherKind.CLASSIFIER
    enough = max(recipe.FEWEST_ROWS_TO_FINE_TUNE, recipe.ROWS_A_LABEL_TO_FINE_TUNE * len(train.label_names))
    return TeacherKind.FINE_TUNED if settings.teacher and len(train) >= enough else TeacherKind.FROZEN


def choose_teaching(
    rows: Splits,
    labels: LabelSpace,
    descriptions: Mapping[str, str],
    unlabelled: Any,
    encoder: EncoderChoice | None,
    language: Language,
    settings: Settings,
) -> Teaching | None:
    """The teacher is the one that --teacher names, or else the `encoder` that gives the model its vectors."""
    train = rows.train
    few_rows = _has_few_rows(train, language)
    name = settings.teacher or (encoder.name if encoder else None)
    if name is None and unlabelled is not None and settings.embeddings != "word2vec":
        raise UserError("Nothing would use --unlabelled. Add --teacher, or leave out --embeddings and --from.")
    if name is None or not (reason := reason_to_teach(train, language, settings)):
        return None

    kind = choose_teacher_kind(train, settings)
    if kind is TeacherKind.FINE_TUNED and rows.validation is None:  # nothing could show that it had become better
        kind = TeacherKind.FROZEN
    held_out = rows.held_out_keys
    texts = TransferSet.of(unlabelled, train).without(held_out)
    if kind is TeacherKind.FROZEN:
        count = settings.augment if settings.augment is not None or few_rows or settings.teacher else 0
        texts = _for_a_frozen_encoder(train, texts, load_encoder(name), count, settings.seed).without(held_out)
        repeats = max(round(recipe.LABELLED_SHARE * len(texts) / len(train)), 1)
        if not texts:
            return None
    else:
        texts, repeats = _for_a_classifier(train, texts, unlabelled, settings).without(held_out), 1
    source = _teacher_source(kind, name, rows, labels, descriptions, settings)
    return Teaching(kind, public_name(name), source, texts, repeats, bool(settings.teacher), reason)


def _has_few_rows(train: LabelledData, language: Language) -> bool:
    return recipe.encoder_teaches(len(train), train.inputs.nbytes, len(train.label_names), language)


def reason_to_teach(train: LabelledData, language: Language, settings: Settings) -> str | None:
    if settings.teacher:
        return "--teacher asks"
    if settings.unlabelled is not None:
        return "there is --unlabelled text"
    if settings.augment is not None:
        return "--augment asks" if settings.augment else None
    # An encoder that the user names may be slow, and a model with pretrained layers has its knowledge already.
    suits = settings.embeddings == "auto" and not train.has_pairs and not can_take_pretrained_layers(settings)
    return "the encoder knows more than so few rows would teach" if suits and _has_few_rows(train, language) else None


def _for_a_frozen_encoder(
    train: LabelledData, texts: TransferSet, encoder: Encoder, count: int | None, seed: int
) -> TransferSet:
    """Copies make up for missing unlabelled text. Their new words carry the encoder's knowledge beyond the data's."""
    texts = texts.select(frozen.evenly_spread(len(texts)))
    originals: list[Text] = texts_of(train.inputs) + texts_of(texts.unlabelled)
    if count is None:
        words = sum(min(len(words_of(text)), augmentation.MOST_WORDS_IN_A_COPY) for text in originals)
        words = round(words / _share_of_usual_words(train, bool(texts)))
        count = 0 if train.has_pairs else recipe.copies_for_a_frozen_encoder(words, bool(texts))
    return texts.with_copies(originals, Augmentation.from_encoder(encoder, texts_of(train.texts), count), count, seed)


def _share_of_usual_words(train: LabelledData, has_unlabelled: bool) -> float:
    """Copies add little to many rows a label, and most where many labels have nothing else to learn from."""
    labels = max(len(train.label_names), 2)
    if len(train) >= _MANY_ROWS_A_LABEL * labels:
        return 0.5
    return 2.5 if labels > _MANY_LABELS and not has_unlabelled else 1


def _for_a_classifier(train: LabelledData, texts: TransferSet, unlabelled: Any, settings: Settings) -> TransferSet:
    if (count := settings.augment) is None:
        count = recipe.copies_for_a_classifier(train.inputs.nbytes, 0 if unlabelled is None else unlabelled.nbytes)
    own = texts_of(train.inputs) if count else []
    return texts.with_copies(own, Augmentation.from_data(own), count, settings.seed)


def _teacher_source(
    kind: TeacherKind, name: str, rows: Splits, labels: LabelSpace, descriptions: Mapping[str, str], settings: Settings
) -> TeacherSource:
    device = settings.device
    if kind is TeacherKind.CLASSIFIER:
        return ClassifierTeacher(PretrainedClassifier(name, device), labels, settings.teacher_labels)
    balance = choose_label_balance(rows.train, settings, distilled=False)
    encoder = frozen.FrozenEncoder(
        SentenceVectors(load_encoder(name), device), labels, descriptions, balance, recipe.BALANCE_PRIOR_ROWS
    )
    if kind is TeacherKind.FINE_TUNED and rows.validation:
        return FineTunedEncoder(name, encoder, rows.validation, settings.seed)
    return encoder
