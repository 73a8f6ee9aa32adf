"""The stock Trainer with our batches, optimiser and prediction path."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.utils.data import DataLoader
from transformers import PreTrainedTokenizerFast, Trainer, TrainerCallback, TrainingArguments
from transformers.trainer_utils import EvalLoopOutput

from hf_textclf.errors import UserError
from hf_textclf.evaluation.named_metric import NamedMetric
from hf_textclf.evaluation.outcomes import Outcomes
from hf_textclf.fast.optimizer import TableAdamW
from hf_textclf.fast.replay import Replay
from hf_textclf.models.classification import TextClfForSequenceClassification
from hf_textclf.models.embedding import EMBEDDING_STD
from hf_textclf.models.loss import classification_loss
from hf_textclf.prediction.predictions import Predictions, label_space
from hf_textclf.prediction.predictor import MAX_LOGITS_AT_ONCE
from hf_textclf.prediction.torch_route import path_logits
from hf_textclf.progress import Progress
from hf_textclf.training.batches import Examples, LengthSampler
from hf_textclf.training.recipe import TableSteps

MAX_STEPS_BETWEEN_CHECKPOINTS = 5000


class TextClfTrainer(Trainer):
    def __init__(
        self,
        model: TextClfForSequenceClassification,
        tokenizer: PreTrainedTokenizerFast,
        args: TrainingArguments,
        train: Examples,
        validation: Examples | None,
        table_steps: TableSteps | None,
        metric: NamedMetric | None,
        callbacks: Sequence[TrainerCallback],
    ) -> None:
        """Without `table_steps`, `args.optim` trains every weight."""
        super().__init__(model, args, train_dataset=train, eval_dataset=validation, processing_class=tokenizer)
        self.classifier = model  # `self.model` may be wrapped
        self.table_steps = _steps_by_table(model, table_steps) if table_steps else None
        self.metric = metric
        self.table_optimizer: TableAdamW | None = None
        self.last_loss: torch.Tensor | None = None
        # One process, with a step for each batch and no loss scaling, needs none of accelerate's work around a step.
        shared = args.world_size > 1 or args.n_gpu > 1 or args.gradient_accumulation_steps > 1
        special = self.accelerator.scaler is not None or args.torch_compile or args.torch_empty_cache_steps
        self.simple = not (shared or special or table_steps is None)
        batch_size = args.per_device_train_batch_size  # shared out, so that the process count leaves the recipe alone
        seed = args.seed if args.data_seed is None else args.data_seed
        self.sampler = LengthSampler(train.ids.lengths, batch_size, seed, args.process_index, args.world_size)
        Progress.replace_stock(self)
        for callback in (_Epochs(self.sampler), *callbacks):
            self.add_callback(callback)
        if validation and (best := args.metric_for_best_model):  # Trainer would find it missing only after an epoch
            known = self._figures(validation)
            if best.removeprefix("eval_") not in known:
                raise UserError(f"metric_for_best_model is {best!r}. Choose from {', '.join(known)}, or add --metric.")

    def get_train_dataloader(self) -> DataLoader:
        # With its own generator, the loader leaves alone the random state that a resumed run restores.
        return DataLoader(self.train_dataset, batch_sampler=self.sampler, collate_fn=dict, generator=torch.Generator())  # type: ignore[arg-type]

    def create_optimizer(self, model: nn.Module | None = None) -> torch.optim.Optimizer:
        if self.table_steps is None:
            return super().create_optimizer(model)
        tables: dict[Any, float] = {module.weight: step for module, step in self.table_steps.items()}
        layers = [each for each in self.classifier.parameters() if each not in tables]
        groups = [
            {"params": [each for each in layers if each.dim() > 1], "weight_decay": self.args.weight_decay},
            {"params": [each for each in layers if each.dim() == 1], "weight_decay": 0.0},
        ]
        betas = (self.args.adam_beta1, self.args.adam_beta2)
        self.optimizer = self.table_optimizer = TableAdamW(
            groups, tables, lr=self.args.learning_rate, betas=betas, eps=self.args.adam_epsilon
        )
        return self.optimizer

    def create_scheduler(self, *args: Any, **kwargs: Any) -> Any:
        if self.simple:  # accelerate has just wrapped the optimiser, and would search for a package at every step
            self.optimizer = self.table_optimizer
        return super().create_scheduler(*args, **kwargs)

    def train(self, *args: Any, **kwargs: Any) -> Any:
        # NCCL cannot average sparse gradients, and the finished model has to work under the stock Trainer.
        tables: list[Any] = list(self.table_steps or ())
        for table in tables:
            table.sparse = self.args.device.type == "cpu" and table.weight.dtype == torch.float32
        self.replay = Replay(self.classifier) if self.simple and self.args.device.type == "cuda" else None
        try:
            return super().train(*args, **kwargs)
        finally:
            self.replay = None
            for table in tables:
                table.sparse = False

    def training_step(self, model: nn.Module, inputs: dict[str, Any], num_items_in_batch: Any = None) -> torch.Tensor:
        self._check_last_loss()
        loss = (
            self._simple_step(model, inputs)
            if self.simple
            else super().training_step(model, inputs, num_items_in_batch)
        )
        self.last_loss = loss
        if self.table_optimizer and self.accelerator.sync_gradients:
            scaler = self.accelerator.scaler
            self.table_optimizer.take_table_gradients(scaler.get_scale() if scaler else 1)
        return loss

    def _simple_step(self, model: Any, inputs: dict[str, Any]) -> torch.Tensor:
        if not model.training:
            model.train()
        if self.replay and Replay.suits(model, inputs):
            return self.replay.backward(inputs)
        loss = model(**{name: values.to(self.args.device) for name, values in inputs.items()}, return_dict=True).loss
        loss.backward()
        return loss.detach()

    def _check_last_loss(self) -> None:
        """Stop on a NaN loss. It is read a step late, so that a GPU can work on while the next batch is made."""
        if self.last_loss is not None and not math.isfinite(loss := self.last_loss.item()):
            raise UserError(
                f"The loss became {loss} at step {self.state.global_step}, so training stopped. "
                "Lower learning_rate, and train again with --overwrite."
            )

    def get_eval_dataloader(self, eval_dataset: Any = None) -> Any:
        return self.eval_dataset if eval_dataset is None else eval_dataset

    def evaluation_loop(self, dataloader: Any, *args: Any, metric_key_prefix: str = "eval", **kwargs: Any) -> Any:
        """Every process scores all the rows, which is quick and leaves nothing to gather."""
        self._check_last_loss()
        metrics = {f"{metric_key_prefix}_{name}": value for name, value in self._figures(dataloader).items()}
        return EvalLoopOutput(np.empty(0), None, metrics, len(dataloader))

    def _figures(self, examples: Examples) -> dict[str, float]:
        """The scores on some examples, with the one that matters most first."""
        config, losses = self.classifier.config, []

        def scored(rows: np.ndarray) -> Predictions:
            _, logits, readable = path_logits(self.classifier, examples.ids.take(rows))
            targets = torch.from_numpy(examples.dense_targets(rows))
            losses.append(len(rows) * float(classification_loss(torch.from_numpy(logits), targets, config, False)))
            return Predictions(logits, readable, config)

        step = MAX_LOGITS_AT_ONCE // config.num_labels
        parts = map(scored, np.split(np.arange(len(examples)), range(step, len(examples), step)))
        outcomes = Outcomes.gathered(label_space(config), examples.targets, parts, bool(self.metric))
        named = self.metric.figures(outcomes) if self.metric else {}
        return outcomes.main_figures() | named | {"loss": sum(losses) / len(examples)}

    def floating_point_ops(self, inputs: dict[str, Any]) -> int:
        return 0  # the stock estimate is for transformers, and walks every parameter at every step


def _steps_by_table(model: TextClfForSequenceClassification, steps: TableSteps) -> dict[nn.Module, float]:
    embedding: Any = model.get_input_embeddings()
    by_table: dict[nn.Module, float] = {}
    if model.config.embedding_mode != "static":
        by_table[embedding] = steps.embedding * float(embedding.weight.detach().std()) / EMBEDDING_STD
    if model.head.ngrams:
        by_table[model.head.ngrams] = steps.ngrams
    return by_table


class _Epochs(TrainerCallback):
    """Tells the sampler the epoch, and asks for checkpoints within a long one."""

    def __init__(self, sampler: LengthSampler) -> None:
        self.sampler = sampler

    def on_epoch_begin(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        self.sampler.epoch = int(state.epoch or 0)

    def on_step_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        within_epoch = state.epoch != int(state.epoch)
        if args.save_strategy == "epoch" and within_epoch and state.global_step % MAX_STEPS_BETWEEN_CHECKPOINTS == 0:
            control.should_save = True
