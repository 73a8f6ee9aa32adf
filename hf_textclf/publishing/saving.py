"""Writes a model folder, whole or not at all."""

import os
import shutil
from collections.abc import Callable
from pathlib import Path

from transformers import CONFIG_NAME

from hf_textclf.errors import explained
from hf_textclf.inference.predictor import Predictor
from hf_textclf.publishing.summary import SUMMARY_NAME, Summary

_STAGING_NAME = ".staging"


def save_model(predictor: Predictor, summary: Summary | None, folder: Path) -> None:
    def write(staging: Path) -> None:
        predictor.model.save_pretrained(staging)
        predictor.tokenizer.save_pretrained(staging)
        if summary:
            summary.save(staging)

    with explained(f"The model cannot be saved in {folder}", "Free some space, or choose another folder"):
        replace_model(folder, write)


def replace_model(folder: Path, save: Callable[[Path], None]) -> None:
    """Write a model beside the old one, then move it in. Other files are left alone."""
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
    for name in (CONFIG_NAME, SUMMARY_NAME):
        (folder / name).unlink(missing_ok=True)
    for file in files:
        file.replace(folder / file.name)
    staging.rmdir()
