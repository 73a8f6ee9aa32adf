"""Writes a copy of a model that takes a few megabytes, and that everything still loads."""

import json
import logging
import math
import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import save_file

from hf_textclf.data.loading import load_for_evaluation
from hf_textclf.data.options import ReadOptions
from hf_textclf.errors import UserError
from hf_textclf.evaluation.figures import headline
from hf_textclf.evaluation.outcomes import Outcomes
from hf_textclf.prediction.predictor import Predictor
from hf_textclf.publishing.quantising import quantised
from hf_textclf.publishing.saving import save_model
from hf_textclf.publishing.sensitivity import Sensitivity
from hf_textclf.storage.layout import TOKENIZER_NAME, WEIGHTS_NAME
from hf_textclf.storage.loading import open_model
from hf_textclf.storage.ownership import check_replaceable, model_files

logger = logging.getLogger(__name__)

USUAL_MEGABYTES = 3
# The standard deviation that rounding may add to a logit, or to a predicted value in units of the target's own.
# A single label is decided by the difference of two logits, which has the noise of both.
MOST_NOISE = {"single": 0.2, "multi": 0.3, "regression": 0.05}
_HEADER_BYTES = 20_000  # room for the list of tensors that starts the file


@dataclass(frozen=True)
class Compression:
    bytes_before: int
    bytes_after: int
    scores_before: dict[str, Any] | None = None  # on `data`: its rows, and the main figures with their intervals
    scores_after: dict[str, Any] | None = None


def compress(
    model: str | os.PathLike[str],
    output: str | os.PathLike[str],
    data: Any = None,
    megabytes: float | None = None,
    overwrite: bool = False,
    **reading: Any,
) -> Compression:
    """Without `megabytes` the folder takes at most 3 MB, unless that would harm the model.

    `data` only gives the scores. `reading` says how to read it, as in `text_column="body"`.
    """
    if megabytes is not None and not megabytes > 0:
        raise UserError(f"megabytes is {megabytes}. Give a number above 0.")
    saved, folder = open_model(model), Path(output).expanduser()
    _check_folder(folder, saved.folder, overwrite)
    original = Predictor.from_saved(saved)
    summary, problem_type = original.summary, original.labels.problem_type
    labelled = before = None
    if data is not None:
        options = replace(
            ReadOptions(**reading), as_trained=summary.columns if summary else {}, problem_type=problem_type
        )
        labelled = load_for_evaluation(data, options)
        before = headline(Outcomes.of(original, labelled))

    weights = {name: each.astype(np.float32) if each.ndim > 1 else each for name, each in saved.weights().items()}
    most_bytes = (megabytes or USUAL_MEGABYTES) * 1e6
    most_noise = math.inf if megabytes else MOST_NOISE[problem_type]

    def shrink(draft: Path) -> None:
        tokenizer = json.loads((draft / TOKENIZER_NAME).read_bytes())
        (draft / TOKENIZER_NAME).write_text(json.dumps(tokenizer, ensure_ascii=False, separators=(",", ":")), "utf-8")
        others = _size(draft) - (draft / WEIGHTS_NAME).stat().st_size + _HEADER_BYTES
        small = quantised(weights, Sensitivity.of(original.readonly_model), most_bytes - others, most_noise)
        save_file(small, draft / WEIGHTS_NAME, metadata={"format": "pt"})
        if megabytes and _size(draft) > most_bytes:
            raise UserError(f"This model cannot fit in {megabytes:g} MB. Give a larger size, or leave it out.")

    save_model(original, summary.shareable() if summary else None, folder, edit=shrink)
    if _size(folder) > most_bytes:
        logger.info(
            "This model would lose accuracy at %s MB, so it is larger. --megabytes sets a size.", USUAL_MEGABYTES
        )
    after = None if labelled is None else headline(Outcomes.of(Predictor.from_pretrained(folder), labelled))
    return Compression(_size(saved.folder), _size(folder), before, after)


def _check_folder(folder: Path, source: Path, overwrite: bool) -> None:
    if folder.is_file():
        raise UserError(f"{folder} is a file. Give --output a folder.")
    if folder.resolve() == source.resolve():
        raise UserError("Compressing cannot be undone, so the model itself is kept. Give another --output.")
    if (folder / WEIGHTS_NAME).exists() and not overwrite:
        raise UserError(f"{folder} already holds a model. Add --overwrite, or give another --output.")
    check_replaceable(folder, overwrite)


def _size(folder: Path) -> int:
    return sum((folder / name).stat().st_size for name in model_files(folder))
