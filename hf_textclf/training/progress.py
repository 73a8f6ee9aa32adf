"""A progress bar on a terminal, and a line for each epoch anywhere else."""

import logging
from typing import Any

from tqdm.auto import tqdm
from transformers import PrinterCallback, ProgressCallback, Trainer, TrainerCallback

logger = logging.getLogger(__name__)


class Progress(TrainerCallback):
    @classmethod
    def replace_stock(cls, trainer: Trainer) -> None:
        """The stock ones print every log entry to stdout."""
        trainer.remove_callback(PrinterCallback)
        trainer.remove_callback(ProgressCallback)
        trainer.add_callback(cls())

    def on_train_begin(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        hidden = not state.is_world_process_zero or args.disable_tqdm
        self.bar = tqdm(
            desc="Training", total=state.max_steps, initial=state.global_step, disable=hidden or None, leave=False
        )

    def on_step_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        self.bar.update()

    def on_evaluate(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        metrics = kwargs["metrics"]
        name = next(iter(metrics))
        status = f"validation {name.removeprefix('eval_')} {metrics[name]:.3f}"
        if self.bar.disable:
            logger.info("Epoch %.3g of %d: %s.", state.epoch, state.num_train_epochs, status)
        else:
            self.bar.set_postfix_str(status)

    def on_train_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        self.bar.close()
