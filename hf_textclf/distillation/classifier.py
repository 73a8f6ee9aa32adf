"""Any Hugging Face sequence classifier, as a source of logits."""

from functools import cached_property
from typing import Any

import numpy as np
import torch
import xxhash
from tqdm.auto import tqdm
from transformers import AutoConfig, AutoModelForSequenceClassification, AutoTokenizer

from hf_textclf.data.inputs import Inputs, texts_in_parts
from hf_textclf.data.labels import LabelSpace
from hf_textclf.data.messages import listed_quoted
from hf_textclf.distillation.augmentation import Text
from hf_textclf.distillation.cache import ScoreCache, cache_entry
from hf_textclf.distillation.inference import batches, encoded, quantized
from hf_textclf.embeddings.pretrained import local_folder, public_name
from hf_textclf.errors import UserError, explained
from hf_textclf.models.classification import TextClfForSequenceClassification
from hf_textclf.prediction.predictions import label_space
from hf_textclf.prediction.predictor import Predictor

_REMEDY = "Give --teacher the folder or Hub id of a sequence classifier or an encoder, with safetensors weights"


def is_classifier(source: str) -> bool:
    with explained(f"The teacher {source} cannot be loaded", _REMEDY):
        architectures = AutoConfig.from_pretrained(local_folder(source), trust_remote_code=False).architectures
    return any(name.endswith("ForSequenceClassification") for name in architectures or ())


class PretrainedClassifier:
    def __init__(self, source: str, device: str, **new_head: Any) -> None:
        with explained(f"The teacher {source} cannot be loaded", _REMEDY):
            folder = local_folder(source)
            self.tokenizer: Any = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
            self.model, found = AutoModelForSequenceClassification.from_pretrained(
                folder,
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
        self.name, self.device = public_name(source), device
        digest = xxhash.xxh3_128(f"{self.model.config.to_json_string()}{sorted(self.tokenizer.get_vocab())}".encode())
        self.bytes = 0
        for weights in self.model.state_dict().values():
            digest.update(weights.contiguous().numpy().data)
            self.bytes += weights.nbytes
        self.fingerprint = digest.hexdigest()

    @property
    def labels(self) -> LabelSpace:
        return label_space(self.model.config)

    @property
    def thresholds(self) -> list[float]:
        """The multi-label thresholds: 0.5, unless it is a model of ours."""
        return getattr(self.model.config, "label_thresholds", None) or [0.5] * self.model.config.num_labels

    @cached_property
    def _runner(self) -> Any:
        """The quickest form of the model. One of this package runs as it does when predicting."""
        if isinstance(self.model, TextClfForSequenceClassification) and self.device == "cpu":
            return Predictor.from_model(self.model, self.tokenizer, follow=False)
        return quantized(self.model, self.device)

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
        columns = LabelSpace(self.label_names(renames), own.problem_type).find(labels.names)
        if unmatched := [name for name, column in zip(labels.names, columns, strict=True) if column is None]:
            example = ",".join(f"{theirs}={ours}" for theirs, ours in zip(own.names[:2], labels.names, strict=False))
            raise UserError(
                f"The teacher has no label {listed_quoted(unmatched)}; its labels are {listed_quoted(own.names, 10)}. "
                f"Map its names to the data's, in the form --teacher-labels {example}"
            )
        return [column for column in columns if column is not None]

    def label_names(self, renames: str | None) -> tuple[str, ...]:
        pairs = [pair.partition("=") for pair in renames.split(",")] if renames else []
        renamed = self.labels.find(theirs for theirs, _, _ in pairs)
        new_names = {column: ours.strip() for column, (_, _, ours) in zip(renamed, pairs, strict=True)}
        names = tuple(new_names.get(column, name) for column, name in enumerate(self.labels.names))
        if None in new_names or "" in names or len(set(names)) < len(names):
            raise UserError(
                f"--teacher-labels {renames} does not fit the labels {listed_quoted(self.labels.names, 10)}. "
                "Give TEACHER=DATA pairs with commas between them, each name once."
            )
        return names

    def logits(self, texts: Inputs | list[Text]) -> np.ndarray:
        """The logits of each text, from the cache where it has them."""
        cache, found = ScoreCache(cache_entry(self.fingerprint), self.model.config.num_labels), []
        with tqdm(desc="Teacher", total=len(texts), unit=" texts", disable=None, leave=False) as bar:
            for part in texts_in_parts(texts):
                found.append(cache.scores(part, lambda new: self.run(new, bar)))
                bar.update(sum(map(len, found)) - bar.n)  # those that `run` did not count
        return np.concatenate(found)

    @torch.no_grad()
    def run(self, texts: list[Text], bar: tqdm | None = None) -> np.ndarray:
        if isinstance(self._runner, Predictor):
            return self._runner.score(texts).logits
        model, config = self._runner, self.model.config
        logits = np.zeros((len(texts), config.num_labels), np.float32)
        for rows, batch in batches(encoded(texts, self.tokenizer, config), config.pad_token_id, model.device):
            logits[rows] = model(**batch).logits.float().cpu().numpy()
            if bar is not None:
                bar.update(len(rows))
        return logits
