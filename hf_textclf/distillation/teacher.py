"""Any Hugging Face sequence classifier, as a source of scores."""

from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
import xxhash
from tqdm.auto import tqdm
from transformers import AutoConfig, AutoModelForSequenceClassification, AutoTokenizer

from hf_textclf.data.labels import LabelSpace, label_name
from hf_textclf.data.messages import listed_quoted
from hf_textclf.distillation.augmenting import MASK
from hf_textclf.distillation.cache import cache_entry, cached_scores
from hf_textclf.errors import UserError, explained
from hf_textclf.fast.hardware import is_fast
from hf_textclf.prediction.predictions import label_space
from hf_textclf.text.token_ids import TokenIds

_TOKENS_PER_BATCH = 2048
_REMEDY = "Give --teacher the folder or Hub id of a sequence classifier or an encoder, with safetensors weights"


def is_classifier(source: str) -> bool:
    with explained(f"The teacher {source} cannot be loaded", _REMEDY):
        architectures = AutoConfig.from_pretrained(source, trust_remote_code=False).architectures
    return any(name.endswith("ForSequenceClassification") for name in architectures or ())


class Teacher:
    def __init__(self, source: str, **new_head: Any) -> None:
        with explained(f"The teacher {source} cannot be loaded", _REMEDY):
            self.tokenizer = AutoTokenizer.from_pretrained(source, trust_remote_code=False)
            self.model, found = AutoModelForSequenceClassification.from_pretrained(
                source,
                trust_remote_code=False,
                use_safetensors=True,
                output_loading_info=True,
                dtype=torch.float32,
                **new_head,
            )
        if found["missing_keys"] and not new_head:
            raise UserError(f"The teacher {source} has no weights for {min(found['missing_keys'])}. {_REMEDY}.")
        if self.tokenizer.pad_token is None:  # as in GPT-2
            self.tokenizer.pad_token = self.tokenizer.eos_token
        if self.model.config.pad_token_id is None:
            self.model.config.pad_token_id = self.tokenizer.pad_token_id
        self.tokenizer.padding_side = "right"
        self.name = Path(source).resolve().name if Path(source).is_dir() else source
        self.model.to("cuda" if torch.cuda.is_available() else "cpu")

    @property
    def labels(self) -> LabelSpace:
        return label_space(self.model.config)

    @property
    def thresholds(self) -> list[float]:
        """For multi-label. A model of ours has its own."""
        return getattr(self.model.config, "label_thresholds", None) or [0.5] * self.model.config.num_labels

    @cached_property
    def fingerprint(self) -> str:
        digest = xxhash.xxh3_128(f"{self.model.config.to_json_string()}{sorted(self.tokenizer.get_vocab())}".encode())
        for weights in self.model.state_dict().values():
            digest.update(weights.cpu().contiguous().numpy().data)
        return digest.hexdigest()

    def columns_for(self, labels: LabelSpace, renames: str | None) -> list[int]:
        """Which of the teacher's outputs stands for each of the labels."""
        own = self.labels
        if (own.problem_type == "regression") != (labels.problem_type == "regression"):
            raise UserError(
                f"The teacher's problem type is {own.problem_type}, and the data's is {labels.problem_type}. "
                "Give another --teacher, or set --problem-type."
            )
        if labels.problem_type == "regression":
            return [0]
        columns = {_key(name): column for column, name in enumerate(self.label_names(renames))}
        if unmatched := [name for name in labels.names if _key(name) not in columns]:
            example = ",".join(f"{theirs}={ours}" for theirs, ours in zip(own.names[:2], labels.names, strict=False))
            raise UserError(
                f"The teacher has no label {listed_quoted(unmatched)}; its labels are {listed_quoted(own.names, 10)}. "
                f"Map its names to the data's, in the form --teacher-labels {example}"
            )
        return [columns[_key(name)] for name in labels.names]

    def label_names(self, renames: str | None) -> tuple[str, ...]:
        pairs = [pair.partition("=") for pair in renames.split(",")] if renames else []
        new_names = {_key(theirs): label_name(ours) for theirs, _, ours in pairs}
        names = tuple(new_names.get(_key(name), label_name(name)) for name in self.labels.names)
        if new_names.keys() - set(map(_key, self.labels.names)) or "" in names or len(set(names)) < len(names):
            raise UserError(
                f"--teacher-labels {renames} does not fit the labels {listed_quoted(self.labels.names, 10)}. "
                "Give TEACHER=DATA pairs with commas between them, each name once."
            )
        return names

    def encode(self, texts: list[str]) -> list[list[int]]:
        limit = min(self.tokenizer.model_max_length, getattr(self.model.config, "max_position_embeddings", 4096), 4096)
        if self.tokenizer.mask_token:
            texts = [text.replace(MASK, self.tokenizer.mask_token) for text in texts]
        return self.tokenizer(texts, truncation=True, max_length=limit)["input_ids"]

    def scores(self, texts: list[str]) -> np.ndarray:
        """Logits, from the cache where it has them."""
        with tqdm(desc="Teacher", unit=" texts", disable=None, leave=False) as bar:
            return cached_scores(cache_entry(self.fingerprint), texts, lambda new: self.run(new, bar), bar.reset)

    @torch.inference_mode()
    def run(self, texts: list[str], bar: tqdm | None = None) -> np.ndarray:
        ids, device = TokenIds.from_lists(self.encode(texts)), self.model.device
        logits = np.zeros((len(texts), self.model.config.num_labels), np.float32)
        self.model.eval()
        with torch.autocast("cpu", enabled=device.type == "cpu" and is_fast(torch.bfloat16)):
            for rows in ids.rows_by_length(_TOKENS_PER_BATCH):
                tokens, mask = (torch.from_numpy(each).to(device) for each in ids.padded(rows).values())
                padded = tokens.masked_fill(~mask, self.model.config.pad_token_id)
                logits[rows] = self.model(input_ids=padded, attention_mask=mask.long()).logits.float().cpu().numpy()
                if bar is not None:
                    bar.update(len(rows))
        return logits


def _key(name: str) -> str:
    return label_name(name).casefold()
