"""A model and tokenizer for people who train with their own Trainer."""

from dataclasses import replace
from typing import Any

from transformers import PreTrainedTokenizerFast

from hf_textclf.data.labelled import from_lists
from hf_textclf.data.loading import Splits
from hf_textclf.errors import UserError
from hf_textclf.models.classification import TextClfForSequenceClassification
from hf_textclf.training import recipe
from hf_textclf.training.batches import Examples
from hf_textclf.training.building import build
from hf_textclf.training.cascade import assemble
from hf_textclf.training.plan import make_plan
from hf_textclf.training.settings import Settings


def build_model(
    texts: Any, labels: Any, **settings: Any
) -> tuple[TextClfForSequenceClassification, PreTrainedTokenizerFast]:
    """Build an untrained model and its tokenizer, shaped by the data, for your own Trainer.

    Args:
        texts: The training texts, and no others: they choose the vocabulary.
        labels: Their labels.
        **settings: Settings of `hf-textclf train` that concern the model, such as `model` and `embeddings`.

    Returns:
        The model and the tokenizer. `model.config.label2id` numbers the labels.

    Example:
        >>> model, tokenizer = build_model(["good", "bad"], ["yes", "no"], model="rcnn", embeddings="random")
        >>> model.config.label2id
        {'no': 0, 'yes': 1}
    """
    chosen = Settings.of(settings)
    if chosen.trainer:
        raise UserError(f"{min(chosen.trainer)} is not a setting of the model. Give it to your TrainingArguments.")
    data = from_lists(texts, labels, chosen.reading.problem_type)
    plan = make_plan(Splits(data), replace(chosen, validation_fraction=0, teacher=None, augment=0, rehearse=False))
    rows, planned = plan.rows.train, plan.model
    ids = planned.encoder.encode_all(rows.inputs).cut(recipe.training_length(planned.config))
    model = build(planned, Examples(ids, plan.labels.encode(rows, sparse=True)), plan.seed)
    model.config.min_score = plan.withholding.min_score
    return assemble(model, plan.cascade) if plan.cascade else model, planned.tokenizer
