"""The plan of a training run. `Settings` is what the user asked for, and `Plan` is what will happen."""

from dataclasses import dataclass
from typing import Any

from hf_textclf.data.labels import LabelSpace
from hf_textclf.data.loading import Splits
from hf_textclf.evaluation.named_metric import NamedMetric
from hf_textclf.text.scripts import Language, detect_language
from hf_textclf.training.global_state import preserve_global_state
from hf_textclf.training.inputs import load_unlabelled, sample_texts
from hf_textclf.training.planning.cascade import (
    CascadePlan,
    check_encoder,
    choose_cascade,
    first_stage_settings,
    is_cascade,
)
from hf_textclf.training.planning.described import choose_classes
from hf_textclf.training.planning.encoder import EncoderChoice, choose_encoder, with_encoder
from hf_textclf.training.planning.fingerprint import fingerprint
from hf_textclf.training.planning.model import ModelPlan, choose_model, warn_of_unknown_tokens
from hf_textclf.training.planning.parent import Parent, choose_labels, load_parent, with_parent_problem_type
from hf_textclf.training.planning.rehearsal import Rehearsal, choose_rehearsal
from hf_textclf.training.planning.rows import Rows, choose_rows
from hf_textclf.training.planning.schedule import Schedule, choose_schedule
from hf_textclf.training.planning.teaching import Teaching, choose_teaching, reason_to_teach
from hf_textclf.training.planning.trainer_arguments import check_arguments
from hf_textclf.training.planning.withholding import Withholding, choose_withholding, separate_other_rows
from hf_textclf.training.settings import Settings
from hf_textclf.training.weights import row_weights


@dataclass(frozen=True)
class Plan:
    rows: Rows
    labels: LabelSpace
    language: Language
    encoder: EncoderChoice | None
    parent: Parent | None
    teaching: Teaching | None
    rehearsal: Rehearsal | None
    model: ModelPlan  # of a cascade, its first stage
    cascade: CascadePlan | None
    schedule: Schedule
    withholding: Withholding
    seed: int
    class_weight: Any
    calibrate: bool
    metric: NamedMetric | None
    fingerprint: dict[str, Any]

    def describe(self) -> str:
        """The decisions and their reasons, as the user sees them before the work starts."""
        kinds = {"single": "one for each row", "multi": "any number for each row"}
        kind = kinds.get(self.labels.problem_type)
        lines = {
            "rows": self.rows.describe(),
            "labels": f"{len(self.labels.names):,}, {kind}" if kind else "a number for each row",
            "encoder": self.encoder and self.encoder.describe(),
            "model": self.model.describe(),
            "cascade": self.cascade and self.cascade.describe(),
            "teacher": self.teaching.describe() if self.teaching else "none",
            "rehearsal": self.rehearsal and self.rehearsal.describe(),
            "schedule": self.schedule.describe(),
            "no label": self.withholding.describe(),
        }
        return "\n".join(["Plan", *(f"  {name:<11} {text}" for name, text in lines.items() if text)])


@preserve_global_state()
def make_plan(data: Splits, settings: Settings) -> Plan:
    """Make every decision of a run, and refuse whatever would fail later.

    It reads the files that the settings name. It writes nothing, and the same arguments give the same plan.
    """
    check_arguments(settings)
    parent = load_parent(settings, data.train)
    labelled, other = separate_other_rows(with_parent_problem_type(data, settings, parent), settings)
    labelled, descriptions = choose_classes(labelled, parent, settings)
    labels = choose_labels(labelled.train, parent)
    rows = choose_rows(labelled, settings, parent, descriptions)
    _check_targets(rows, labels, settings)

    language, cascades = detect_language(sample_texts(rows.train.texts)), is_cascade(parent, settings)
    network = first_stage_settings(settings)  # of the model that the Trainer will train
    teaches = not settings.teacher and bool(reason_to_teach(rows.train, language, network))
    encoder = choose_encoder(language, labels, teaches or cascades, parent, settings)
    if cascades:
        check_encoder(encoder, parent)
    unlabelled = load_unlabelled(settings.unlabelled, settings.reading, rows.train.has_pairs)
    unseen = Splits(rows.train, rows.validation, rows.test)
    teaching = choose_teaching(unseen, labels, descriptions, unlabelled, encoder, language, network)

    inputs = teaching.inputs(rows.train, teaching.transfer_set) if teaching else rows.train.inputs
    distilled = bool(teaching and teaching.is_distillation)
    model = choose_model(rows.train, labels, inputs, unlabelled, parent, distilled, with_encoder(network, encoder))
    rehearsal, model = choose_rehearsal(rows, labels, model, data.validation is not None, settings)
    for name, part in (("validation", rows.validation), ("test", rows.test)):
        if part:
            warn_of_unknown_tokens(model.encoder.encode_all(part.inputs), model.config, name)

    return Plan(
        rows=rows,
        labels=labels,
        language=language,
        encoder=encoder,
        parent=parent,
        teaching=teaching,
        rehearsal=rehearsal,
        model=model,
        cascade=choose_cascade(rows, labels, model, encoder, rehearsal, settings) if cascades else None,
        schedule=choose_schedule(rows.train, model, teaching, rehearsal, settings),
        withholding=choose_withholding(rows, other, labels, parent, settings),
        seed=settings.seed,
        class_weight=settings.class_weight,
        calibrate=settings.calibrate,
        metric=NamedMetric.of(settings.metric, labels),
        fingerprint=fingerprint(data, unlabelled, parent, settings),
    )


def _check_targets(rows: Rows, labels: LabelSpace, settings: Settings) -> None:
    """Refuse held-out labels that the model will lack, and wrong weights."""
    for part in filter(None, rows.whole[1:]):
        labels.encode(part, sparse=True)
    row_weights(rows.train, labels, settings.class_weight)
