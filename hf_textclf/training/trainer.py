"""The stock Trainer with our batches, optimiser and prediction path, through its public hooks."""

from typing import Any

import torch
from torch import nn
from torch.utils.data import DataLoader
from transformers import Trainer, TrainerCallback, TrainingArguments
from transformers.trainer_utils import EvalLoopOutput

from hf_textclf.errors import UserError
from hf_textclf.evaluation.headline import headline_metrics
from hf_textclf.models.loss import classification_loss
from hf_textclf.prediction.predictor import Predictor
from hf_textclf.training.batches import Examples, LengthSampler
from hf_textclf.training.optimizer import TableAdamW
from hf_textclf.training.progress import Progress

MAX_STEPS_BETWEEN_CHECKPOINTS = 5000


class TextClfTrainer(Trainer):
    def __init__(
        self,
        predictor: Predictor,
        args: TrainingArguments,
        train: Examples,
        validation: Examples | None,
        table_steps: dict[nn.Module, float] | None,
    ) -> None:
        """`table_steps` gives the tables' step lengths. With None, `args.optim` trains every weight."""
        if validation and args.metric_for_best_model:
            _check_metric(args.metric_for_best_model, predictor, validation)
        super().__init__(
            predictor.model, args, train_dataset=train, eval_dataset=validation, processing_class=predictor.tokenizer
        )
        self.predictor = predictor
        self.table_steps = table_steps
        self.table_optimizer: TableAdamW | None = None
        batch_size = args.per_device_train_batch_size  # shared out, so that the process count leaves the recipe alone
        self.sampler = LengthSampler(train.ids.lengths, batch_size, args.seed, args.process_index, args.world_size)
        Progress.replace_stock(self)
        self.add_callback(_Epochs(self.sampler))

    def get_train_dataloader(self) -> DataLoader:
        # With its own generator, the loader leaves alone the random state that a resumed run restores.
        return DataLoader(self.train_dataset, batch_sampler=self.sampler, collate_fn=dict, generator=torch.Generator())  # type: ignore[arg-type]

    def create_optimizer(self, model: nn.Module | None = None) -> torch.optim.Optimizer:
        if self.table_steps is None:
            return super().create_optimizer(model)
        tables: dict[Any, float] = {module.weight: step for module, step in self.table_steps.items()}
        layers = [each for each in self.predictor.model.parameters() if each not in tables]
        groups = [
            {"params": [each for each in layers if each.dim() > 1], "weight_decay": self.args.weight_decay},
            {"params": [each for each in layers if each.dim() == 1], "weight_decay": 0.0},
        ]
        betas = (self.args.adam_beta1, self.args.adam_beta2)
        self.optimizer = self.table_optimizer = TableAdamW(
            groups, tables, lr=self.args.learning_rate, betas=betas, eps=self.args.adam_epsilon
        )
        return self.optimizer

    def train(self, *args: Any, **kwargs: Any) -> Any:
        # NCCL cannot average sparse gradients, and the finished model has to work under the stock Trainer.
        tables: list[Any] = list(self.table_steps or ())
        for table in tables:
            table.sparse = self.args.device.type == "cpu"
        try:
            return super().train(*args, **kwargs)
        finally:
            for table in tables:
                table.sparse = False

    def training_step(self, model: nn.Module, inputs: dict[str, Any], num_items_in_batch: Any = None) -> torch.Tensor:
        loss = super().training_step(model, inputs, num_items_in_batch)
        if not loss.isfinite():
            raise UserError(
                f"The loss became {float(loss)} at step {self.state.global_step + 1}, so training stopped. "
                "Lower learning_rate, and train again with --overwrite."
            )
        if self.table_optimizer and self.accelerator.sync_gradients:
            self.table_optimizer.take_table_gradients()
        return loss

    def get_eval_dataloader(self, eval_dataset: Any = None) -> Any:
        return self.eval_dataset if eval_dataset is None else eval_dataset

    def evaluation_loop(self, dataloader: Any, *args: Any, metric_key_prefix: str = "eval", **kwargs: Any) -> Any:
        """Every process scores all the rows, which is quick and leaves nothing to gather."""
        examples: Examples = dataloader
        predictions = self.predictor.score_ids(examples.ids)
        logits, targets = torch.from_numpy(predictions.logits), torch.from_numpy(examples.targets)
        metrics = headline_metrics(predictions, examples.targets)
        metrics["loss"] = float(classification_loss(logits, targets, predictions.config, training=False))
        metrics = {f"{metric_key_prefix}_{name}": value for name, value in metrics.items()}
        return EvalLoopOutput(predictions.logits, examples.targets, metrics, len(examples))

    def floating_point_ops(self, inputs: dict[str, Any]) -> int:
        return 0  # the stock estimate is for transformers, and walks every parameter at every step


def _check_metric(name: str, predictor: Predictor, validation: Examples) -> None:
    """Trainer would find it missing only after an epoch."""
    known = [*headline_metrics(predictor.score_ids(validation.ids), validation.targets), "loss"]
    if name.removeprefix("eval_") not in known:
        raise UserError(f"metric_for_best_model is {name!r}. Choose from {', '.join(known)}.")


class _Epochs(TrainerCallback):
    def __init__(self, sampler: LengthSampler) -> None:
        self.sampler = sampler

    def on_epoch_begin(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        self.sampler.epoch = int(state.epoch or 0)

    def on_step_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        within_epoch = state.epoch != int(state.epoch)
        if args.save_strategy == "epoch" and within_epoch and state.global_step % MAX_STEPS_BETWEEN_CHECKPOINTS == 0:
            control.should_save = True
