"""The record by which --resume knows that it continues the same run."""

import hashlib
import json
from pathlib import Path
from typing import Any

import xxhash

from hf_textclf.data.inputs import texts_in_parts
from hf_textclf.data.loading import Splits
from hf_textclf.distillation.descriptions import read_descriptions
from hf_textclf.embeddings.pretrained import local_folder, model_files
from hf_textclf.embeddings.sources import is_encoder
from hf_textclf.training.planning.parent import Parent
from hf_textclf.training.settings import Settings

# These do not change the model, so a resumed run may set them anew.
_UNRECORDED = {"report_to", "disable_tqdm", "log_level", "logging_steps", "logging_strategy", "run_name", "unlabelled"}
_SOURCES = {"embeddings", "start_from", "teacher", "metric"}


def fingerprint(data: Splits, unlabelled: Any, parent: Parent | None, settings: Settings) -> dict[str, Any]:
    """The settings given, and a hash of all that the run reads. It is saved with the model, so it holds no path."""
    record = {key: value for key, value in settings.flat().items() if key not in _UNRECORDED}
    for key in _SOURCES & record.keys():
        path = Path(record[key]).expanduser()
        if key == "start_from" and parent:
            record[f"{key} data"] = parent.fingerprint
        elif path.is_file():
            record[f"{key} data"] = _hash_of_files([path])
        elif key == "teacher" or (key == "embeddings" and is_encoder(record[key])):
            record[f"{key} data"] = _hash_of_files(model_files(local_folder(record[key])))
        if path.exists():
            record[key] = path.resolve().name
    if "labels" in record:
        record["labels data"] = xxhash.xxh3_128_hexdigest(json.dumps(read_descriptions(record.pop("labels"))).encode())
    if not parent:
        record["model"] = settings.model or "cnn"
    # The test rows are part of the run, since a teacher leaves out their texts.
    record |= {f"{name} data": part.fingerprint() for name, part in data._asdict().items() if part}
    if unlabelled is not None:
        digest = xxhash.xxh3_128()
        for texts in texts_in_parts(unlabelled):
            digest.update("".join(f"{text}\0" for text in texts).encode())
        record["unlabelled data"] = digest.hexdigest()
    return record


def _hash_of_files(paths: list[Path]) -> str:
    digest: Any = xxhash.xxh3_128()
    for path in paths:
        with path.open("rb") as file:
            hashlib.file_digest(file, lambda: digest)
    return digest.hexdigest()
