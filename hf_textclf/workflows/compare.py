"""Ranks several models. Each is trained on the same rows, and scored on the same other rows."""

import logging
import math
import os
import pickle
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

import numpy as np

from hf_textclf.data.labelled import from_lists
from hf_textclf.data.labels import LabelSpace
from hf_textclf.data.loading import Splits, check_trainable, load_splits
from hf_textclf.data.options import ProblemType
from hf_textclf.embeddings.sources import is_encoder
from hf_textclf.errors import UserError, one_line
from hf_textclf.evaluation.folds import Fold, out_of_fold, scored_rows
from hf_textclf.evaluation.intervals import SIGNIFICANCE, clusters_of, intervals, paired_p_value
from hf_textclf.evaluation.metrics import MAIN_FIGURES, higher_is_better, main_figure
from hf_textclf.models import FAMILIES, MODELS
from hf_textclf.publishing.saving import save_model
from hf_textclf.training.planning.rows import Rows, choose_rows
from hf_textclf.training.planning.withholding import separate_other_rows
from hf_textclf.training.run_folder import RunFolder
from hf_textclf.training.settings import Settings, canonical_key, config_keys, read_yaml
from hf_textclf.training.train import Trained
from hf_textclf.workflows.baseline import Baseline
from hf_textclf.workflows.candidates import Clock, Costs, run_candidate, sample_rows, texts_per_second

logger = logging.getLogger(__name__)

BASELINE = "tfidf"
_PILOT_ROWS = 2000
Location = str | os.PathLike[str]


@dataclass(frozen=True)
class Entry:
    positions: np.ndarray  # of the scored rows in their source
    clusters: np.ndarray
    predicted: np.ndarray
    true: np.ndarray
    test_score: float | None
    costs: Costs
    trained: Trained | None = None  # None for the baseline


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
    """Train each family, the cascade and a TF-IDF baseline, and rank them on the same unseen rows.

    Args:
        data: A file, folder, Hub id, Dataset or DataFrame; or texts, if `labels` is given.
        labels: The labels of those texts.
        validation: The rows to rank on. By default they are taken from the data.
        test: Rows that each entry is also scored on, but that choose nothing.
        configs: YAML files of settings, each of which is one more entry.
        minutes: Stop whatever has not finished by then.
        output: A folder in which to keep the best network.
        overwrite: Whether a model in `output` may be replaced.
        **settings: Settings of `hf-textclf train`, which hold for every network.

    Returns:
        A dict for each entry, the best first. If the best network cannot be saved, its `save_error` says why.

    Example:
        >>> best = compare("tickets.csv", minutes=10)[0]
        >>> best["model"], best["score"]
        ('rcnn', 0.93)
    """
    deadline = math.inf if minutes is None else time.time() + 60 * minutes
    shared = Settings.of(settings)
    if shared.start_from:
        raise UserError("--from fixes the model, which leaves nothing to compare. Put it in a --config file.")
    if output:
        RunFolder(output).check(resume=False, overwrite=overwrite)
    source = data if labels is None else from_lists(data, labels, shared.reading.problem_type)
    splits = load_splits(source, shared.reading, validation, test)
    labelled, _ = separate_other_rows(splits, shared)
    check_trainable(labelled.train)
    rows = choose_rows(labelled, shared, parent=None)

    given = {canonical_key(key): value for key, value in settings.items()}
    has_encoder = shared.embeddings == "auto" or is_encoder(shared.embeddings)
    names = [*([shared.model] if shared.model else MODELS if has_encoder else FAMILIES), *map(str, configs)]
    jobs: dict[str, Callable[[], Entry]] = {BASELINE: partial(_baseline_entry, rows, deadline)}
    jobs |= {
        name: partial(_network_entry, name, splits if shared.other else rows.whole, given, deadline) for name in names
    }
    entries, failures = _run(jobs)
    if not entries:
        raise UserError(f"No entry finished. The last said: {failures[-1]['error']}")
    results = _ranked(entries, splits.train.problem_type)
    if output:
        _keep_best(results, entries, output, overwrite)
    return results + failures


def _run(jobs: dict[str, Callable[[], Entry]]) -> tuple[dict[str, Entry], list[dict[str, Any]]]:
    entries, failures = {}, []
    for number, (name, job) in enumerate(jobs.items(), 1):
        logger.info("Entry %d of %d: %s.", number, len(jobs), name)
        try:
            entries[name] = job()
        except Exception as error:  # the others are not lost, and a bug still shows its traceback
            logger.warning("%s did not finish: %s", name, one_line(error), exc_info=not isinstance(error, UserError))
            failures.append({"model": name, "score": None, "error": one_line(error)})
    return entries, failures


def _network_entry(name: str, data: Splits, given: dict[str, Any], deadline: float) -> Entry:
    """`name` is a family or a file. A setting of one family's config, such as num_filters, passes the others by."""
    values = {"model": given.get("model")} | ({"model": name} if name in MODELS else read_yaml(name))
    model = Settings.of(values).model or "cnn"
    foreign = {*Settings.of(given).config, "defer"} - config_keys(model)
    values |= {key: value for key, value in given.items() if key not in {"model", *foreign}}
    trained, costs = run_candidate(data, Settings.of(values), deadline)
    scored, metric = trained.scored["validation"], MAIN_FIGURES[data.train.problem_type][0]
    test_score = trained.summary.metrics.get("test", {}).get(metric)
    predicted, true = scored.outcomes.predicted, scored.outcomes.true
    return Entry(scored.data.positions, scored.clusters, predicted, true, test_score, costs, trained)


def _baseline_entry(rows: Rows, deadline: float) -> Entry:
    train, labels = rows.train, LabelSpace.of(rows.train)
    if not (rows.validation or rows.folds):
        raise UserError("There are no unseen rows to score it on. Give other rows as --validation.")
    if math.isfinite(deadline) and len(train) > 5 * _PILOT_ROWS:  # a fit cannot be interrupted, so its time is foreseen
        pilot = Clock(deadline)
        Baseline(sample_rows(train, _PILOT_ROWS), labels)
        pilot.check((time.time() - pilot.started) * len(train) / _PILOT_ROWS)
    clock = Clock(deadline)
    model = Baseline(train, labels)
    clock.note_fit()

    def predict(fold: Fold) -> list[np.ndarray]:
        clock.check()
        return [Baseline(train.select(fold.train), labels).predict(train.select(fold.held_out))]

    scored = rows.validation or train.select(scored_rows(rows.folds))
    (predicted,) = [model.predict(scored)] if rows.validation else out_of_fold(rows.folds, predict)
    test_score = None
    if rows.test:
        _, test_score = main_figure(
            labels.problem_type, model.predict(rows.test), labels.encode(rows.test, sparse=True)
        )
    costs = Costs(clock.first_fit_seconds, texts_per_second(model.predict, train), len(pickle.dumps(model)) / 1e6)
    return Entry(
        scored.positions, clusters_of(scored), predicted, labels.encode(scored, sparse=True), test_score, costs
    )


def _ranked(entries: dict[str, Entry], kind: ProblemType) -> list[dict[str, Any]]:
    """Rank on the rows that every entry scored. Of equal scores, the quicker model comes first."""
    common = reduce(np.intersect1d, (entry.positions for entry in entries.values()))
    if not len(common):
        raise UserError("The entries were scored on different rows. Give --validation, or --validation-fraction.")
    predicted = {name: entry.predicted[np.isin(entry.positions, common)] for name, entry in entries.items()}
    first = next(iter(entries.values()))
    true, clusters = (each[np.isin(first.positions, common)] for each in (first.true, first.clusters))
    figures = {name: main_figure(kind, each, true) for name, each in predicted.items()}
    names = sorted(entries, key=lambda name: (-higher_is_better(*figures[name]), -entries[name].costs.texts_per_second))

    results = []
    for name in names:
        (metric, score), costs = figures[name], entries[name].costs
        p_value = paired_p_value(kind, predicted[name], predicted[names[0]], true, clusters)
        results.append(
            {
                "model": name,
                "metric": metric,
                "score": score,
                "interval": intervals(kind, predicted[name], true, {metric: score}, clusters)[metric],
                "rows": len(common),
                "p_value": p_value,
                "worse_than_best": p_value < SIGNIFICANCE,
                "test_score": entries[name].test_score,
                "training_seconds": round(costs.training_seconds, 2),
                "texts_per_second": round(costs.texts_per_second),
                "megabytes": round(costs.megabytes, 2),
                "kept": False,
            }
        )
    return results


def _keep_best(results: list[dict[str, Any]], entries: dict[str, Entry], output: Location, overwrite: bool) -> None:
    """Save the best network, since the baseline is no Hugging Face model. A failure must not cost the ranking."""
    for result in results:
        if trained := entries[result["model"]].trained:
            try:
                with RunFolder(output).held() as folder:
                    folder.check(resume=False, overwrite=overwrite)
                    save_model(trained.predictor, trained.summary, folder.path)
            except (UserError, OSError) as error:
                logger.error("%s was not saved: %s.", result["model"], one_line(error))
                result["save_error"] = one_line(error)
            else:
                logger.info("Saved %s in %s.", result["model"], output)
                result["kept"] = True
            return
    logger.warning("No network finished, so nothing is saved in %s.", output)
