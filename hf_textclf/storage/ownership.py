"""Which files in a folder belong to a model, and so may be replaced, and which are the user's own."""

import hashlib
import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from hf_textclf import models
from hf_textclf.errors import UserError
from hf_textclf.storage.layout import (
    CARD_NAME,
    CONFIG_NAME,
    EXTRA_TOKENS,
    MODEL_TYPE_PREFIX,
    NEEDED,
    SUMMARY_NAME,
    WEIGHTS_NAME,
)
from hf_textclf.storage.summary import Summary

# While one model replaces another, this file lists the files of both. A killed process leaves it behind.
JOURNAL_NAME = ".hf-textclf-replacing"
_COMMENTS = {CARD_NAME: "<!-- {} -->", "best_settings.yaml": "# {}"}
PAGE_SIGNATURE = '<meta name="generator" content="hf-textclf">'


def check_replaceable(folder: Path, overwrite: bool = False) -> None:
    """Saving replaces a model of ours, another kind of model only with `overwrite`, and never a file of the user's."""
    kind = str(_config(folder).get("model_type", ""))
    if kind and not overwrite and not (kind.startswith(MODEL_TYPE_PREFIX) and not _is_export(folder)):
        other = "an ONNX export" if _is_export(folder) else f"a {kind} model"
        raise UserError(f"{folder} holds {other}, which would be lost. Give another folder.")
    for name in sorted({*NEEDED, *EXTRA_TOKENS, SUMMARY_NAME, *_package_code()} - model_files(folder)):
        if (folder / name).exists():
            raise UserError(
                f"The {name} in {folder} is in the way of the model's files. Move it, or give another folder."
            )


def model_files(folder: Path) -> set[str]:
    """The names of the files that belong to the model in the folder, or describe it."""
    names = set(_text(folder / JOURNAL_NAME).splitlines())
    if "model_type" in _config(folder):
        names |= {*NEEDED, *EXTRA_TOKENS, *(["model.onnx"] if _is_export(folder) else [])}
        names |= _code_files(folder)
    with suppress(OSError, TypeError, ValueError):
        names |= {SUMMARY_NAME} if Summary.load(folder) else set()
    names |= {name for name in _COMMENTS if _is_signed(folder / name)}
    names |= {"report.html"} if PAGE_SIGNATURE in _text(folder / "report.html")[:256] else set()
    return names & {path.name for path in folder.glob("*") if path.is_file()}


def signed(name: str, text: str) -> str:
    """The text for a file of this name, with a last line that shows later whether someone has edited it."""
    mark = f"Written by hf-textclf ({hashlib.sha256(text.encode()).hexdigest()[:12]})."
    return f"{text}\n{_COMMENTS[name].format(mark)}\n"


def _is_signed(path: Path) -> bool:
    text = _text(path)
    return text == signed(path.name, text[: -len(signed(path.name, ""))])


def _is_export(folder: Path) -> bool:
    return (folder / "model.onnx").is_file() and not (folder / WEIGHTS_NAME).exists()


def _code_files(folder: Path) -> set[str]:
    """What transformers copied beside the weights, in any format: a family's file, and all that it imports."""
    found = set()
    waiting = {name for name in _package_code() if f'model_type = "{MODEL_TYPE_PREFIX}' in _text(folder / name)}
    while waiting:
        found.add(name := waiting.pop())
        waiting |= {f"{stem}.py" for stem in re.findall(r"from \.(\w+) import", _text(folder / name))} - found
    return found


def _package_code() -> set[str]:
    return {path.name for path in Path(models.__file__).parent.glob("[a-z]*.py")}


def _config(folder: Path) -> dict[str, Any]:
    with suppress(ValueError):
        if isinstance(config := json.loads(_text(folder / CONFIG_NAME)), dict):
            return config
    return {}


def _text(path: Path) -> str:
    return path.read_text("utf-8", errors="replace") if path.is_file() else ""
