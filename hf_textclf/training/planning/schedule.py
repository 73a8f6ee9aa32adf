"""The batch size, the epochs and the step sizes."""

import math
from dataclasses import dataclass, replace
from typing import Any

from hf_textclf.data.labelled import LabelledData
from hf_textclf.data.messages import counted
from hf_textclf.training import recipe
from hf_textclf.training.planning.model import ModelPlan
from hf_textclf.training.planning.parent import Parent
from hf_textclf.training.planning.rehearsal import Rehearsal
from hf_textclf.training.planning.teaching import Teaching
from hf_textclf.training.planning.trainer_arguments import device_note, trainer_arguments, watches_validation
from hf_textclf.training.settings import Settings


@dataclass(frozen=True)
class Schedule:
    epochs: int
    batch_size: int
    arguments: dict[str, Any]  # for TrainingArguments, with the two above
    table_steps: recipe.TableSteps | None  # None if the user's `optim` trains the tables too
    watches_validation: bool
    reason: str  # for the epochs
    device: str

    def describe(self) -> str:
        return f"{counted(self.epochs, 'epoch')} ({self.reason}) in batches of {self.batch_size}, on the {self.device}"


def choose_schedule(
    train: LabelledData, model: ModelPlan, teaching: Teaching | None, rehearsal: Rehearsal | None, settings: Settings
) -> Schedule:
    pace, examples, tokens = recipe.pace(model.config), len(train), model.tokens
    if teaching:
        examples = teaching.repeats * len(train) + len(teaching.transfer_set)
        if not teaching.is_distillation:
            pace = replace(
                pace, epochs=recipe.epochs_with_an_encoder(pace.epochs, len(train), len(teaching.transfer_set))
            )
    if rehearsal:
        repeats = rehearsal.repeats(examples)
        examples, tokens = repeats * examples + len(rehearsal.ids), repeats * tokens + int(rehearsal.ids.lengths.sum())
        pace = replace(pace, epochs=math.ceil(min(pace.epochs, recipe.REHEARSING_READS) / repeats))
    labels = len(train.label_names)
    most_rows = recipe.most_rows_read(labels)
    if teaching or rehearsal:  # soft targets reward more steps than labels do
        pace, most_rows = replace(pace, batch_growth=1), max(recipe.MOST_ROWS_READ)
    elif recipe.has_long_texts(examples, tokens):  # larger batches of them cost accuracy, and save little time
        pace = replace(pace, batch_growth=1)
    usual_size = settings.batch_size or recipe.batch_size(examples, tokens)
    affordable = recipe.affordable_epochs(pace, examples, tokens, most_rows)
    epochs, reason = _choose_epochs(pace, examples, affordable, usual_size, settings)
    batch_size = settings.batch_size or recipe.grown_batch_size(pace, usual_size, epochs * examples)
    factors = recipe.step_factors(recipe.repetition(len(train), labels, settings.epochs))
    usual_rate = factors["layers"] * recipe.learning_rate(pace, batch_size, train.problem_type)
    arguments = trainer_arguments(
        settings,
        learning_rate=usual_rate * (recipe.REHEARSING_STEP_SHARE if rehearsal else 1),
        weight_decay=0.0 if rehearsal else recipe.weight_decay(model.tokens, train.problem_type),
        num_train_epochs=epochs,
        per_device_train_batch_size=batch_size,
    )
    # Whoever lowers the learning rate of a trained model wants all of it to move less, the tables too.
    slowdown = min(arguments["learning_rate"] / usual_rate, 1) if isinstance(model.start, Parent) else 1
    steps = _choose_table_steps(model, slowdown * recipe.step_share(batch_size), factors, settings)
    return Schedule(epochs, batch_size, arguments, steps, watches_validation(settings), reason, device_note(settings))


def _choose_epochs(
    pace: recipe.Pace, examples: int, affordable: int, batch_size: int, settings: Settings
) -> tuple[int, str]:
    if settings.epochs:
        return settings.epochs, "as given"
    for_enough_steps = recipe.epochs_for_enough_steps(examples, batch_size)
    if affordable < max(pace.epochs, for_enough_steps):
        return affordable, f"cut to save time, at {examples:,} texts each"
    if for_enough_steps > pace.epochs:
        return for_enough_steps, f"raised towards {recipe.FEWEST_STEPS} steps"
    return pace.epochs, "the recipe's usual number"


def _choose_table_steps(
    model: ModelPlan, share: float, factors: dict[str, float], settings: Settings
) -> recipe.TableSteps | None:
    if "optim" in settings.trainer:
        return None
    config, embedding = model.config, settings.embedding_learning_rate
    if embedding is None:
        is_random = config.embedding_source == "random"
        embedding = share * (
            recipe.RANDOM_EMBEDDING_STEP if is_random else factors["embedding"] * recipe.EMBEDDING_STEP
        )
    return recipe.TableSteps(embedding, share * factors["ngrams"] * recipe.NGRAM_STEPS[str(config.problem_type)])
