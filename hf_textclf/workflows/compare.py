"""Which model should I use? Every entry is trained on the same rows, and scored on the same other rows."""

import logging
import math
import os
import tempfile
import time
from collections.abc import Sequence
from functools import partial, reduce
from pathlib import Path
from typing import Any

import numpy as np

from hf_textclf.data.labelled import from_lists
from hf_textclf.data.loading import Splits, check_trainable, load_splits
from hf_textclf.data.options import ProblemType
from hf_textclf.errors import UserError, one_line
from hf_textclf.evaluation.intervals import intervals
from hf_textclf.evaluation.metrics import MAIN_FIGURES, is_error, main_figures
from hf_textclf.evaluation.paired import paired_p_value
from hf_textclf.models import FAMILIES
from hf_textclf.prediction.predictor import Predictor
from hf_textclf.publishing.saving import save_model
from hf_textclf.training.run_folder import RunFolder
from hf_textclf.training.settings import Settings, canonical_key, config_keys, read_yaml
from hf_textclf.workflows.cross_validation import logging_only
from hf_textclf.workflows.entries import Entry, baseline_entry, network_entry
from hf_textclf.workflows.inputs import with_validation

logger = logging.getLogger(__name__)

BASELINE = "tfidf"
Location = str | os.PathLike[str]


def compare(
    data: Any,
    labels: Any = None,
    *,
    validation: Any = None,
    test: Any = None,
    configs: Sequence[Location] = (),
    minutes: float | None = None,
    output: Location | None = None,
    overwrite: bool = False,
    **settings: Any,
) -> list[dict[str, Any]]:
    """A dict for each entry, the best first. `data` is as for `audit`, and the settings hold for every network."""
    deadline = math.inf if minutes is None else time.time() + 60 * minutes
    shared = Settings.of(settings)
    if shared.start_from:
        raise UserError("--from fixes the model, which leaves nothing to compare. Put it in a --config file.")
    if output:
        RunFolder(output).check(resume=False, overwrite=overwrite)
    source = data if labels is None else from_lists(data, labels, shared.reading.problem_type)
    splits = with_validation(load_splits(source, shared.reading, validation, test), shared)
    check_trainable(splits.train)
    with tempfile.TemporaryDirectory(prefix="hf-textclf-") as scratch:
        networks = partial(_network, splits, {canonical_key(key): value for key, value in settings.items()}, deadline)
        jobs = {BASELINE: partial(baseline_entry, splits, deadline)}
        for index, name in enumerate([*([shared.model] if shared.model else FAMILIES), *map(str, configs)]):
            jobs[name] = partial(networks, name, Path(scratch, str(index)))
        entries, failures = _run(jobs)
        if not entries:
            raise UserError(f"No entry finished. The last said: {failures[-1]['error']}")
        results = _ranked(entries, splits.train.problem_type)
        if output:
            _keep_best(results, entries, output, overwrite)
    return results + failures


def _network(splits: Splits, given: dict[str, Any], deadline: float, name: str, folder: Path) -> Entry:
    """A setting of one family's config, such as num_filters, passes the other families by."""
    values = {"model": name} if name in FAMILIES else read_yaml(name)
    family = Settings.of(values).model or given.get("model") or "cnn"
    foreign = Settings.of(given).config.keys() - config_keys(family)
    values = ({"model": given.get("model")} | values) | {
        key: value for key, value in given.items() if key not in {"model", *foreign}
    }
    return network_entry(splits, Settings.of(values), folder, deadline)


def _run(jobs: dict[str, Any]) -> tuple[dict[str, Entry], list[dict[str, Any]]]:
    entries, failures = {}, []
    for number, (name, job) in enumerate(jobs.items(), 1):
        logger.info("Entry %d of %d: %s.", number, len(jobs), name)
        try:
            with logging_only(logging.WARNING):
                entries[name] = job()
        except Exception as error:  # the others are not lost, and a bug still shows its traceback
            logger.warning("%s did not finish: %s", name, one_line(error), exc_info=not isinstance(error, UserError))
            failures.append({"model": name, "score": None, "error": one_line(error)})
    return entries, failures


def _ranked(entries: dict[str, Entry], kind: ProblemType) -> list[dict[str, Any]]:
    """On the rows that every entry scored. Of equal scores, the quicker model comes first."""
    common = reduce(np.intersect1d, (entry.keys for entry in entries.values()))
    if not len(common):
        raise UserError("The entries were scored on different rows. Give --validation, or --validation-fraction.")
    predicted = {name: entry.predicted[np.isin(entry.keys, common)] for name, entry in entries.items()}
    first = next(iter(entries.values()))
    true, metric = first.true[np.isin(first.keys, common)], MAIN_FIGURES[kind][0]
    scores = {name: main_figures(kind, each, true)[metric] for name, each in predicted.items()}
    sign = 1 if is_error(metric) else -1
    names = sorted(entries, key=lambda name: (sign * scores[name], -entries[name].texts_per_second))
    results = []
    for name in names:
        entry, p_value = entries[name], paired_p_value(kind, predicted[name], predicted[names[0]], true)
        results.append(
            {
                "model": name,
                "metric": metric,
                "score": scores[name],
                "interval": intervals(kind, predicted[name], true, {metric: scores[name]})[metric],
                "rows": len(true),
                "p_value": p_value,
                "worse_than_best": p_value < 0.05,
                "test_score": entry.test_figures.get(metric),
                "training_seconds": round(entry.training_seconds, 2),
                "texts_per_second": round(entry.texts_per_second),
                "megabytes": round(entry.megabytes, 2),
                "kept": False,
            }
        )
    return results


def _keep_best(results: list[dict[str, Any]], entries: dict[str, Entry], output: Location, overwrite: bool) -> None:
    """The baseline is no Hugging Face model, so the best network is kept."""
    for result in results:
        if folder := entries[result["model"]].folder:
            predictor = Predictor.from_pretrained(folder)
            with RunFolder(output).held() as target:
                target.check(resume=False, overwrite=overwrite)
                save_model(predictor, predictor.summary, target.path)
            result["kept"] = True
            logger.info("Saved %s in %s.", result["model"], output)
            return
    logger.warning("No network finished, so nothing is saved in %s.", output)
