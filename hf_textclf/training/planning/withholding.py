"""When the model is to give no label: its min_score, and the rows that teach it to be unsure."""

from dataclasses import dataclass

from hf_textclf.data.labelled import LabelledData
from hf_textclf.data.labels import LabelSpace
from hf_textclf.data.loading import Splits
from hf_textclf.data.messages import quoted
from hf_textclf.data.other_rows import split_off_other
from hf_textclf.data.splitting import split_validation
from hf_textclf.errors import UserError
from hf_textclf.prediction.predictions import check_min_score
from hf_textclf.training.planning.parent import Parent
from hf_textclf.training.planning.rows import Rows
from hf_textclf.training.settings import Settings

_OTHER_VALIDATION_FRACTION = 0.2


@dataclass(frozen=True)
class OtherRows:
    """The rows that fit no label, by split."""

    train: LabelledData | None = None
    validation: LabelledData | None = None
    test: LabelledData | None = None
    share: float = 0.0  # how many there are for each row that has a label


@dataclass(frozen=True)
class Withholding:
    min_score: float | None
    target_accuracy: float | None  # if given, it chooses min_score on the validation rows
    other: OtherRows

    def describe(self) -> str | None:
        parts = []
        if self.target_accuracy:
            parts.append(f"below the score at which {self.target_accuracy:.1%} of the labels are right")
        elif self.min_score is not None:
            parts.append(f"below a score of {self.min_score:g}")
        if self.other.train:
            parts.append(f"{len(self.other.train):,} other rows teach it to be unsure")
        return "; ".join(parts) or None


def separate_other_rows(data: Splits, settings: Settings) -> tuple[Splits, OtherRows]:
    if settings.other is None:
        return data, OtherRows()
    (train, validation, test), others = zip(*(split_off_other(part, settings.other) for part in data), strict=True)
    if not any(others) or train is None:
        amount = "no row" if train else "every training row"
        raise UserError(f"--other is {quoted(settings.other)}, and {amount} has that label. Correct it.")
    share = sum(map(len, filter(None, others))) / sum(map(len, filter(None, (train, validation, test))))
    return Splits(train, validation, test), OtherRows(*others, share=share)  # type: ignore[misc]


def choose_withholding(
    rows: Rows, other: OtherRows, labels: LabelSpace, parent: Parent | None, settings: Settings
) -> Withholding:
    is_scored = bool(rows.validation or rows.folds)
    check_min_score(settings.min_score if settings.target_accuracy is None else 0.5, labels.problem_type)
    if settings.target_accuracy and not is_scored:
        raise UserError("target_accuracy needs validation rows to choose a min_score on. Give some, or leave it out.")
    if settings.other and labels.find([settings.other]) != [None]:
        raise UserError(f"--other is {quoted(settings.other)}, which is a class of the model of --from. Leave it out.")
    if is_scored and other.train and not other.validation:
        other = OtherRows(*split_validation(other.train, _OTHER_VALIDATION_FRACTION), other.test, other.share)
    min_score = settings.min_score
    if min_score is None and parent and parent.is_continued_by(labels):
        min_score = parent.model.config.min_score
    return Withholding(min_score, settings.target_accuracy, other)
