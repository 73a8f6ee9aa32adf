"""TrainingArguments for a run: the recipe's values under the user's."""

from pathlib import Path
from typing import Any

import torch
from torch import nn
from transformers import TrainingArguments

from hf_textclf.errors import explained
from hf_textclf.fast.hardware import is_fast
from hf_textclf.models.classification import TextClfForSequenceClassification
from hf_textclf.models.embedding import EMBEDDING_STD
from hf_textclf.training import recipe
from hf_textclf.training.settings import Settings


def training_arguments(settings: Settings, folder: Path, **chosen: Any) -> TrainingArguments:
    on_cpu = settings.trainer.get("use_cpu", not torch.cuda.is_available())
    defaults: dict[str, Any] = recipe.TRAINER_DEFAULTS | {
        "use_cpu": on_cpu,  # without it, torchrun's processes would each train a model of their own
        "bf16": on_cpu and is_fast(torch.bfloat16),
        "seed": settings.seed,
        "logging_strategy": "epoch",
        "logging_nan_inf_filter": False,
        "disable_tqdm": False,
        "save_total_limit": 2,
        "restore_callback_states_from_checkpoint": True,
        "ddp_find_unused_parameters": False,
        "report_to": "none",
    }
    with explained("A training setting is wrong", "Correct it"):
        return TrainingArguments(**defaults | chosen | settings.trainer, output_dir=str(folder))


def table_steps(
    model: TextClfForSequenceClassification, settings: Settings, batch_size: int
) -> dict[nn.Module, float] | None:
    if "optim" in settings.trainer:
        return None
    share = recipe.step_share(batch_size)
    steps: dict[nn.Module, float] = {}
    embedding: Any = model.get_input_embeddings()
    if model.config.embedding_mode != "static":
        step = settings.embedding_learning_rate
        if step is None:
            step = share * (
                recipe.RANDOM_EMBEDDING_STEP if model.config.embedding_source == "random" else recipe.EMBEDDING_STEP
            )
        steps[embedding] = step * float(embedding.weight.detach().std()) / EMBEDDING_STD  # whatever the vectors' scale
    if model.head.ngrams:
        steps[model.head.ngrams] = share * recipe.NGRAM_STEPS[model.config.problem_type]
    return steps
