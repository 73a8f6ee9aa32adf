"""Writes a quantized copy of a model, which takes a few megabytes."""

import json
import logging
import math
import os
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import save_file

from hf_textclf.data.options import ReadOptions
from hf_textclf.errors import UserError, explained
from hf_textclf.evaluation.figures import headline
from hf_textclf.evaluation.intervals import clusters_of
from hf_textclf.evaluation.opening import rows_to_score
from hf_textclf.evaluation.outcomes import Outcomes
from hf_textclf.evaluation.seen import seen_by
from hf_textclf.prediction.predictions import is_cascade
from hf_textclf.prediction.predictor import Predictor
from hf_textclf.publishing.quantization import quantize, quantize_encoder_stage
from hf_textclf.publishing.saving import save_model, write_model
from hf_textclf.publishing.sensitivity import ENCODER_STAGE, Sensitivity
from hf_textclf.storage.layout import TOKENIZER_NAME, WEIGHTS_NAME
from hf_textclf.storage.loading import SavedModel, open_model
from hf_textclf.storage.ownership import NEW_MODEL, check_replaceable, model_files, record_model_files
from hf_textclf.storage.quantized_scores import without_original_scores
from hf_textclf.storage.summary import HELD_OUT, ON_QUANTIZED, Summary

logger = logging.getLogger(__name__)

DEFAULT_MEGABYTES = 3
# The standard deviation that quantization may add to a logit, or to a predicted value in units of the target's own.
# A single label is decided by the difference of two logits, which has the noise of both.
MAX_NOISE = {"single": 0.2, "multi": 0.3, "regression": 0.05}
_HEADER_BYTES = 16_000  # room for the header of model.safetensors
_TENSOR_HEADER_BYTES = 150
_SCORES_BYTES = 4_000  # room for new scores in the card and the summary


@dataclass(frozen=True)
class Compression:
    """The result of `compress`.

    Attributes:
        bytes_before: The size of the original's files.
        bytes_after: The size of the copy's files.
        scores_before: The original's main metrics on `data`, with their intervals and the row count. None without data.
        scores_after: The same for the copy.
    """

    bytes_before: int
    bytes_after: int
    scores_before: dict[str, Any] | None = None
    scores_after: dict[str, Any] | None = None


def compress(
    model: str | os.PathLike[str],
    output: str | os.PathLike[str],
    data: Any = None,
    megabytes: float | None = None,
    overwrite: bool = False,
    **reading: Any,
) -> Compression:
    """Write a quantized copy of a model, which loads wherever the original does.

    Args:
        model: A model's folder or Hub id.
        output: The folder to write.
        data: Labelled data to score both models on. The copy's card holds its scores on this, and none without it.
        megabytes: The largest size of the copy. By default 3, or more if that would cost accuracy, plus about a byte
            for each weight of a cascade's encoder.
        overwrite: Whether to replace a model that `output` already holds.
        **reading: How to read `data`, as in `text_column="body"`.

    Returns:
        The sizes before and after, and with `data` the scores.

    Example:
        >>> compress("my-model", "small", megabytes=2).bytes_after <= 2_000_000
        True
    """
    if megabytes is not None and not megabytes > 0:
        raise UserError(f"megabytes is {megabytes}. Give a number above 0.")
    saved, folder = open_model(model), Path(output).expanduser()
    if folder.resolve() in (saved.folder, Path(model).expanduser().resolve()):
        raise UserError("Compressing cannot be undone, so the model itself is kept. Give another --output.")
    check_replaceable(folder, overwrite, NEW_MODEL)
    original = Predictor.from_saved(saved)
    labelled = before = after = None
    if data is not None:
        labelled, _ = rows_to_score(original, data, ReadOptions(**reading))
        clusters = clusters_of(labelled)
        before = headline(Outcomes.of(original, labelled), clusters)

    summary = saved.summary and without_original_scores(replace(saved.summary.shareable(), scores={}))
    small = Predictor.from_saved(_quantized_copy(saved, original, summary, megabytes))
    if labelled is not None:
        outcomes = Outcomes.of(small, labelled)
        after = headline(outcomes, clusters)
        summary = summary and _with_scores(summary, outcomes, clusters, seen_by(saved.summary, labelled))
    save_model(small, summary, folder)
    if not megabytes and not is_cascade(original.config) and _size(folder) > DEFAULT_MEGABYTES * 1e6:
        logger.info(
            "This model would lose accuracy at %s MB, so it is larger. --megabytes sets a size.", DEFAULT_MEGABYTES
        )
    return Compression(_size(saved.folder), _size(folder), before, after)


def _quantized_copy(
    saved: SavedModel, original: Predictor, summary: Summary | None, megabytes: float | None
) -> SavedModel:
    """The quantized model, in memory. It is written out once, to learn how much room its other files leave."""
    weights = {name: each.astype(np.float32) if each.ndim > 1 else each for name, each in saved.weights().items()}
    encoder = quantize_encoder_stage({name: weights.pop(name) for name in [*weights] if name.startswith(ENCODER_STAGE)})
    encoder_bytes = sum(array.nbytes + _TENSOR_HEADER_BYTES for array in encoder.values())
    max_bytes = (megabytes * 1e6 if megabytes else DEFAULT_MEGABYTES * 1e6 + encoder_bytes) - _SCORES_BYTES
    max_noise = math.inf if megabytes else MAX_NOISE[original.labels.problem_type]
    with (
        tempfile.TemporaryDirectory() as scratch,
        explained(f"The model cannot be compressed in {scratch}", "Free some space, or set TMPDIR"),
    ):
        write_model(original, summary, draft := Path(scratch))
        tokenizer = json.loads((draft / TOKENIZER_NAME).read_bytes())
        (draft / TOKENIZER_NAME).write_text(json.dumps(tokenizer, ensure_ascii=False, separators=(",", ":")), "utf-8")
        others = _size(draft) - (draft / WEIGHTS_NAME).stat().st_size + _HEADER_BYTES + encoder_bytes
        tensors = quantize(weights, Sensitivity.of(original.source.model), max_bytes - others, max_noise)
        save_file(tensors | encoder, draft / WEIGHTS_NAME, metadata={"format": "pt"})
        record_model_files(draft)
        if megabytes and _size(draft) > max_bytes:
            raise UserError(f"This model cannot fit in {megabytes:g} MB. Give a larger size, or leave it out.")
        copy = open_model(draft)
        copy.unmap()
    return copy


def _with_scores(summary: Summary, outcomes: Outcomes, clusters: np.ndarray, seen: np.ndarray) -> Summary:
    """The summary with the copy's scores as its test split. As in training, rows that were trained on count apart."""
    unseen = {"rows": 0} if seen.all() else headline(outcomes.select(~seen), clusters[~seen])
    metrics = {name: unseen[name] for name in outcomes.main_figures() if name in unseen}
    facts = {
        "rows": unseen["rows"],
        "intervals": {name: unseen.get(f"{name}_interval") for name in metrics},
        "method": HELD_OUT,
        "seen_rows": int(seen.sum()),
        "whole": outcomes.main_figures() if seen.any() else {},
        ON_QUANTIZED: True,
    }
    rows = summary.rows | {"test": unseen["rows"]}
    return replace(summary, rows=rows, metrics={"test": metrics} if metrics else {}, scores={"test": facts})


def _size(folder: Path) -> int:
    return sum((folder / name).stat().st_size for name in model_files(folder))
