"""Writes a model folder, whole or not at all."""

import json
import logging
import os
import shutil
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from transformers import CONFIG_NAME

from hf_textclf import models
from hf_textclf.errors import UserError, explained
from hf_textclf.prediction.predictor import Predictor
from hf_textclf.publishing.card import CARD_NAME, is_generated_card, model_card
from hf_textclf.storage.summary import SUMMARY_NAME, Summary

logger = logging.getLogger(__name__)

_STAGING_NAME = ".staging"


def check_replaceable(folder: Path) -> None:
    """Saving may replace a model's files, but not the user's own files of the same names."""
    if (folder / SUMMARY_NAME).exists() or (folder / _STAGING_NAME).exists():
        return
    kind = None
    with suppress(OSError, ValueError, LookupError, TypeError):
        kind = str(json.loads((folder / CONFIG_NAME).read_bytes())["model_type"])
    if kind and kind.startswith("textclf_"):
        return
    names = {path.name for path in Path(models.__file__).parent.glob("[a-z]*.py")}
    names |= set() if kind else {CONFIG_NAME, "model.safetensors", "tokenizer.json", "tokenizer_config.json"}
    if taken := sorted(name for name in names if (folder / name).exists()):
        raise UserError(f"The model's own {taken[0]} would replace the one in {folder}. Give another folder.")


def save_model(predictor: Predictor, summary: Summary | None, folder: Path) -> None:
    def write(staging: Path) -> None:
        write_model(predictor, summary, staging)
        readme = folder / CARD_NAME
        if readme.exists() and not (readme.is_file() and is_generated_card(readme)):
            logger.warning("%s is your own, so it is kept, and no model card is written.", readme)
            (staging / CARD_NAME).unlink()

    with explained(f"The model cannot be saved in {folder}", "Free some space, or choose another folder"):
        replace_model(folder, write, outdated=[SUMMARY_NAME])


def write_model(predictor: Predictor, summary: Summary | None, empty: Path, repo_id: str | None = None) -> None:
    """All of a model's own files, into an empty folder."""
    predictor.model.save_pretrained(empty)
    predictor.tokenizer.save_pretrained(empty)
    for weights in empty.glob("*.safetensors"):
        shutil.copymode(empty / CONFIG_NAME, weights)  # safetensors lets only the owner read, whatever the umask
    if summary:
        summary.save(empty)
    (empty / CARD_NAME).write_text(model_card(predictor.model.config, summary, repo_id), "utf-8")


def replace_model(folder: Path, save: Callable[[Path], None], outdated: Sequence[str] = ()) -> None:
    """Write a model beside the old one, then move it in. Other files are left alone, unless named as `outdated`."""
    staging = folder / _STAGING_NAME
    shutil.rmtree(staging, ignore_errors=True)
    staging.mkdir(parents=True)
    try:
        save(staging)
        files = sorted(staging.iterdir(), key=lambda path: path.name == CONFIG_NAME)
        for file in files:
            with file.open("rb+") as handle:
                os.fsync(handle.fileno())
    except BaseException:
        shutil.rmtree(staging, ignore_errors=True)
        raise
    # The config goes first and comes last, so a mixture of two models never loads.
    for name in (CONFIG_NAME, *outdated):
        (folder / name).unlink(missing_ok=True)
    for file in files:
        file.replace(folder / file.name)
    staging.rmdir()
