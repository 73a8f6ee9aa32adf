"""A run's data, and the record by which a resumed run knows that it is the same run."""

import logging
from pathlib import Path
from typing import Any

import xxhash

from hf_textclf.data.columns import NoLabelsError
from hf_textclf.data.labelled import LabelledData
from hf_textclf.data.loading import Splits, load_splits
from hf_textclf.data.splitting import split_validation
from hf_textclf.distillation.lesson import texts_of
from hf_textclf.distillation.taught import labelled_by_teacher
from hf_textclf.training import recipe
from hf_textclf.training.arguments import watches_validation
from hf_textclf.training.building import load_unlabelled
from hf_textclf.training.settings import Settings

logger = logging.getLogger(__name__)

# These do not change the model, so a resumed run may set them anew.
_UNRECORDED = {"report_to", "disable_tqdm", "log_level", "logging_steps", "logging_strategy", "run_name"}
_SOURCES = {"embeddings", "start_from", "teacher", "metric"}
FEWEST_ROWS_TO_HOLD_OUT = 4000


def load_data(source: Any, settings: Settings, validation: Any = None, test: Any = None) -> Splits:
    """With a teacher, the source may be texts alone."""
    try:
        if not isinstance(source, list | tuple):
            return load_splits(source, settings.reading, validation, test)
    except NoLabelsError:
        if not settings.teacher:
            raise
    return load_splits(labelled_by_teacher(source, settings), settings.reading, validation, test)


def with_validation(splits: Splits, settings: Settings) -> Splits:
    """Holds rows out, unless validation rows are given or the run cross-validates."""
    if splits.validation is not None or cross_validates(splits.train, settings):
        return splits
    given = settings.validation_fraction
    fraction = recipe.validation_fraction(len(splits.train)) if given is None else given
    train, validation = split_validation(splits.train, fraction)
    if validation is not None:
        logger.info("Holding out %s of %s rows for validation.", f"{len(validation):,}", f"{len(splits.train):,}")
    return Splits(train, validation, splits.test)


def cross_validates(data: LabelledData, settings: Settings) -> bool:
    """Small data can spare no rows, and a tenth of it scores nothing reliably. A teacher is too slow to repeat."""
    wants_held_out = settings.validation_fraction is not None or settings.teacher or watches_validation(settings)
    return len(data) < FEWEST_ROWS_TO_HOLD_OUT and not wants_held_out


def identity(splits: Splits, settings: Settings) -> dict[str, Any]:
    """The settings given and a hash of the data. It is saved with the model, so local files go by their names alone."""
    record = {key: value for key, value in settings.flat().items() if key not in {*_UNRECORDED, "unlabelled"}}
    if not settings.start_from:
        record["model"] = settings.model or "cnn"
    for key in _SOURCES & record.keys():
        if (path := Path(record[key]).expanduser()).exists():
            record[key] = path.resolve().name
            record[f"{key} data"] = _file_fingerprint(path)
    # A student leaves out the texts that it is tested on, so for it the test rows are part of the run.
    used = splits._asdict() if settings.teacher else {"train": splits.train, "validation": splits.validation}
    record |= {f"{name} data": data.fingerprint() for name, data in used.items() if data}
    if settings.unlabelled is not None:
        digest = xxhash.xxh3_128()
        for text in texts_of(load_unlabelled(settings.unlabelled, settings, splits.train.has_pairs)):
            digest.update(f"{text}\0".encode())
        record["unlabelled data"] = digest.hexdigest()
    return record


def _file_fingerprint(path: Path) -> str:
    """Sizes and first bytes, since a vector file can run to gigabytes."""
    digest = xxhash.xxh3_128()
    for file in [path] if path.is_file() else sorted(path.glob("tokenizer.json")):
        with file.open("rb") as handle:
            digest.update(handle.read(2**22) + str(file.stat().st_size).encode())
    return digest.hexdigest()
