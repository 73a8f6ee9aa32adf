"""Which fields of TrainingArguments a run honours. Any other is refused, a new field of transformers included."""

import re
from typing import Any

from hf_textclf.errors import UserError

HONOURED = frozenset(
    """
    max_steps learning_rate lr_scheduler_type lr_scheduler_kwargs warmup_steps gradient_accumulation_steps
    optim optim_args weight_decay adam_beta1 adam_beta2 adam_epsilon max_grad_norm
    use_cpu bf16 fp16 tf32 torch_empty_cache_steps full_determinism data_seed
    logging_strategy logging_steps logging_first_step include_num_input_tokens_seen
    log_level log_level_replica log_on_each_node disable_tqdm
    report_to run_name project trackio_space_id trackio_bucket_id trackio_static_space_id
    eval_strategy eval_steps eval_delay eval_on_start load_best_model_at_end metric_for_best_model greater_is_better
    save_strategy save_steps save_total_limit
    ddp_backend ddp_timeout ddp_bucket_cap_mb ddp_broadcast_buffers ddp_find_unused_parameters
    """.split()  # noqa: SIM905
)
_REASONS = {
    "push_to_hub|hub_": "training uploads nothing. Run hf-textclf push on the finished model, and leave this out",
    "resume_from|ignore_data_skip|save_only_model": "--resume goes on from the newest checkpoint. Leave this out",
    "dataloader_|train_sampling|length_column|auto_find": "batches are cut in memory, by length. Leave it out",
    "eval_|per_device_eval|.*_full_eval|prediction_": "prediction chooses its own batches and precision. Leave it out",
    "torch_compile": "training has fast layers of its own. Leave it out",
    "": "these models and their training do not support it. Leave it out",
}


def check_trainer_setting(name: str, value: Any, default: Any) -> None:
    """The message never shows a refused value, which may be a token."""
    if name not in HONOURED:
        if value or default:  # to switch off what is off already does no harm
            reason = next(reason for start, reason in _REASONS.items() if re.match(start, name))
            raise UserError(f"{name} cannot be set: {reason}.")
    elif type(value) in (int, float):
        least = 1 if name == "gradient_accumulation_steps" else -1 if name == "max_steps" else 0
        if not least <= value < float("inf"):
            raise UserError(f"{name} is {value}. Give a number from {least} up.")
