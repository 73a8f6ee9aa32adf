"""Which rows train the model, and which score it."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from hf_textclf.data.hashes import is_among
from hf_textclf.data.labelled import LabelledData
from hf_textclf.data.loading import Splits
from hf_textclf.data.splitting import split_validation
from hf_textclf.distillation.zero_shot import ModelLabelled
from hf_textclf.errors import UserError
from hf_textclf.evaluation.folds import Fold, make_folds, scored_rows
from hf_textclf.evaluation.seen import seen_by
from hf_textclf.training import recipe
from hf_textclf.training.planning.described import with_description_rows
from hf_textclf.training.planning.parent import Parent
from hf_textclf.training.planning.teaching import TeacherKind, choose_teacher_kind
from hf_textclf.training.planning.trainer_arguments import watches_validation
from hf_textclf.training.settings import Settings


@dataclass(frozen=True)
class Rows:
    train: LabelledData  # it ends with a row for each description
    descriptions: int  # how many: one for each label that --labels names
    validation: LabelledData | None  # without the rows whose text is trained on, here or by the parent
    test: LabelledData | None  # likewise
    folds: list[Fold]  # of `train`. They stand in for validation rows, so there are never both
    whole: Splits  # with the rows that `validation` and `test` leave out
    newest_held_out: bool
    reason: str

    @property
    def labeller(self) -> str:
        """The encoder that labelled the training rows; empty if they came with their labels."""
        return self.train.labeller if isinstance(self.train, ModelLabelled) else ""

    def describe(self) -> str:
        if self.folds:
            scoring = f"{len(scored_rows(self.folds)):,} scored by cross-validation in {len(self.folds)} folds"
        else:
            scoring = f"{len(self.validation):,} for validation" if self.validation else "none for validation"
        test = f"; {len(self.test):,} for the test" if self.test else ""
        origin = f", model-labelled by {self.labeller}" if self.labeller else ""
        origin += f", with {self.descriptions:,} descriptions of labels among them" if self.descriptions else ""
        return f"{len(self.train):,} to train on{origin}; {scoring} ({self.reason}){test}"


def choose_rows(
    data: Splits, settings: Settings, parent: Parent | None, descriptions: Mapping[str, str] | None = None
) -> Rows:
    """Validation rows are the given ones, or else held out from the data, or else the data is cross-validated."""
    train, validation, test = data
    hold_out_because = _reason_to_hold_out(train, settings, parent)
    reason = "as given"
    can_score = not isinstance(train, ModelLabelled)
    if validation is None and not can_score:
        if settings.validation_fraction or settings.reading.time_column is not None:
            raise UserError("Model-labelled rows cannot score a model. Give labelled rows as --validation instead.")
        reason = "model-labelled rows cannot score a model"
    elif validation is None and hold_out_because:
        given = settings.validation_fraction
        train, validation = split_validation(train, recipe.validation_fraction(len(train)) if given is None else given)
        reason = f"held out, as {hold_out_because}" if validation else "none can be spared, or none is asked for"
    own, train = train, with_description_rows(train, descriptions or {})
    whole = Splits(train, validation, test)
    validation, test = _unseen(validation, train, parent), _unseen(test, train, parent)
    if whole.validation and not validation:
        reason = "the validation rows' texts are all trained on"

    folds = []
    if validation is None and can_score and not hold_out_because:
        folds = make_folds(own, ~seen_by(parent.summary if parent else None, own), recipe.ENOUGH_ROWS_TO_SCORE)
        folds = [Fold(np.append(fold.train, np.arange(len(own), len(train))), fold.held_out) for fold in folds]
        reason = f"fewer than {recipe.FEWEST_ROWS_TO_HOLD_OUT:,} rows can spare none" if folds else "too few new texts"
    if validation is None and watches_validation(settings):
        raise UserError("The settings ask for scores during training, and there are no validation rows. Give some.")
    newest = data.validation is None and train.has_times
    return Rows(train, len(train) - len(own), validation, test, folds, whole, newest, reason)


def _reason_to_hold_out(train: LabelledData, settings: Settings, parent: Parent | None) -> str | None:
    """None if the data is better cross-validated: small data cannot spare a tenth, which would also score badly."""
    if train.has_times:
        return "--time-column asks for the newest"
    if settings.validation_fraction is not None:
        return "validation_fraction asks"
    if len(train) >= recipe.FEWEST_ROWS_TO_HOLD_OUT:
        return f"there are {recipe.FEWEST_ROWS_TO_HOLD_OUT:,} rows or more"
    if choose_teacher_kind(train, settings) in (TeacherKind.CLASSIFIER, TeacherKind.FINE_TUNED):
        return "this teacher's students are too slow to train for each fold"
    if watches_validation(settings):
        return "a setting needs scores during training"
    if parent and parent.lacks_row_hashes:  # a file that has only grown keeps its held-out texts
        return "the starting model does not list the rows that it trained on"
    return None


def _unseen(data: LabelledData | None, train: LabelledData, parent: Parent | None) -> LabelledData | None:
    """The rows whose text neither this run nor the parent trains on."""
    if data is None:
        return None
    seen = is_among(data.text_keys, train.text_keys) | seen_by(parent.summary if parent else None, data)
    return None if seen.all() else data.select(np.flatnonzero(~seen)) if seen.any() else data
