import argparse
import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from hf_textclf.cli.parser import DATA_HELP, positive
from hf_textclf.cli.settings import add_settings, given_settings
from hf_textclf.data.loading import Splits
from hf_textclf.data.messages import counted
from hf_textclf.errors import UserError, one_line
from hf_textclf.evaluation.figures import all_figures
from hf_textclf.evaluation.report import REPORT_NAME, write_report
from hf_textclf.evaluation.tables import withholding_text
from hf_textclf.prediction.predictor import Predictor
from hf_textclf.storage.summary import score_origin
from hf_textclf.training.inputs import load_data
from hf_textclf.training.plan import make_plan
from hf_textclf.training.run_folder import RunFolder, is_first_process
from hf_textclf.training.settings import Settings
from hf_textclf.training.train import Trained, train

logger = logging.getLogger(__name__)

_RUN_KEYS = ("output", "validation", "test", "resume", "overwrite")


@dataclass(frozen=True)
class Job:
    splits: Splits
    settings: Settings
    output: Path
    resume: bool
    overwrite: bool

    @classmethod
    def of(cls, given: argparse.Namespace, writes: bool = True) -> "Job":
        values = given_settings(given, given.config)
        values |= {key: value for key in _RUN_KEYS if (value := getattr(given, key))}
        output = values.pop("output", values.pop("output_dir", None))
        if writes and not output:
            raise UserError("There is no folder for the model. Give --output DIR.")
        validation, test, resume, overwrite = (values.pop(key, None) for key in _RUN_KEYS[1:])
        settings = Settings.of(values)
        folder = RunFolder(output or "")
        if writes:
            folder.check(bool(resume), bool(overwrite))
        splits = load_data(given.data[0], settings, validation, test, later=given.data[1:])
        return cls(splits, settings, folder.path, bool(resume), bool(overwrite))


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_job_arguments(parser)
    parser.add_argument("--dry-run", action="store_true", help="print the plan, and stop before training")
    parser.add_argument("--minutes", type=positive, metavar="M", help="take fewer steps if needed, to end in this time")


def add_job_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", nargs="+", help=f"{DATA_HELP}; or several, of which a later one corrects an earlier")
    parser.add_argument("--output", "--output-dir", metavar="DIR", help="folder for the finished model (required)")
    parser.add_argument("--config", metavar="FILE.yaml", help="settings in a file; a flag overrides it")
    parser.add_argument(
        "--validation", metavar="FILE", help="rows for calibration and scores (default: taken from DATA)"
    )
    parser.add_argument("--test", metavar="FILE", help="rows that are scored once, at the end")
    parser.add_argument("--resume", action="store_true", help="go on with the unfinished run in DIR")
    parser.add_argument(
        "--overwrite", action="store_true", help="replace the model in DIR once the new one is complete"
    )
    add_settings(parser)


def seconds_to_start() -> float:
    """The time that importing took. It is capped, since the command may be a call in a long-running process."""
    return min(time.time() - psutil.Process().create_time(), 10)


def main(given: argparse.Namespace) -> None:
    deadline = given.minutes and time.time() - seconds_to_start() + 60 * given.minutes
    job = Job.of(given, writes=not given.dry_run)
    if given.dry_run:
        print(make_plan(job.splits, job.settings).describe())
        return
    with resumable():
        trained = train(job.splits, job.settings, job.output, job.resume, job.overwrite, deadline=deadline)
    if is_first_process():
        print_summary(trained, job.output)
        save_report(trained, job.output)
        Predictor.from_pretrained(job.output)  # caches its tables, so that the first predict is as quick as any


@contextmanager
def resumable() -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        raise KeyboardInterrupt("To go on from where it stopped, repeat the command with --resume.") from None


def save_report(trained: Trained, output: Path) -> None:
    """Call once the model is saved, on the first process. A failure here is a warning, since the run succeeded."""
    path, split = output / REPORT_NAME, "test" if "test" in trained.scored else "validation"
    try:
        if scored := trained.scored.get(split):
            title = f"{output.resolve().name} on the {split} rows"
            figures = all_figures(
                scored.outcomes, scored.clusters, trained.predictor.config.min_score, scored.other_scores
            )
            write_report(path, trained.predictor, scored.data, scored.outcomes, title, trained.summary.history, figures)
            print(f"  report      {path}")
    except Exception as error:
        logger.warning("The model is saved, but with no report: %s.", one_line(error))


def print_summary(trained: Trained, output: Path) -> None:
    summary, config = trained.summary, trained.predictor.config
    megabytes = (output / "model.safetensors").stat().st_size / 1e6
    print(f"Saved {config.architectures[0]} ({megabytes:.1f} MB) in {output}")
    print(f"  embeddings  {config.embedding_source}, {config.embedding_mode}")
    print(f"  training    {summary.rows['train']:,} rows, {counted(summary.epochs, 'epoch')}, {summary.seconds:.0f} s")
    if summary.labelled_by:
        print(f"  labels      it learnt from model-labelled text, which {summary.labelled_by} labelled from --labels")
        if not summary.scores:
            print("  scores      none; for some, give labelled rows as --validation or --test")
    for split, facts in summary.scores.items():
        print(f"  {split:<11} " + f"\n{'':14}".join(_score_lines(summary.metrics.get(split, {}), facts)))
    if lines := list(_cascade_lines(summary.cascade, getattr(config, "defer", None))):
        print("  cascade     " + f"\n{'':14}".join(lines))
    if teacher := summary.teacher:
        print(f"  taught by   {teacher['name']}")
        for who in ("student", "teacher") if "split" in teacher else ():
            shown = ", ".join(f"{name} {value:,.{4 if value < 10 else 0}f}" for name, value in teacher[who].items())
            print(f"  {who:<11} {shown}")
        if "agreement" in teacher:
            print(f"  agreement   {teacher['agreement']:.4f} on the {teacher['split']} rows")


def _cascade_lines(facts: dict[str, Any], chosen: float | None) -> Iterator[str]:
    if "encoder_score" in facts:
        yield f"--model cascade would reach about {facts['metric']} {facts['encoder_score']:.2f}, as its encoder does"
    for point in facts.get("curve", ()):
        cost = f"{point['texts_per_second']:>9,} texts/s on one thread"
        mark = " (chosen)" if point["defer"] == chosen else ""
        yield f"defer {point['defer']:<4g} validation {facts['metric']} {point['score']:.4f} {cost}{mark}"


def _score_lines(metrics: dict[str, float], facts: dict[str, Any]) -> Iterator[str]:
    method = f"; {origin}" if (origin := score_origin(facts)) else ""
    for index, (name, value) in enumerate(metrics.items()):
        interval = facts["intervals"].get(name)
        score = f"{name} {value:.4f}" + (" (95% interval {:.3f} to {:.3f})".format(*interval) if interval else "")
        if index == 0:
            yield f"{facts['rows']:,} rows, {score}{method}"
        elif name != "micro_f1" or value != metrics["accuracy"]:  # with one label a row, the two are the same
            yield score
    if old := facts.get("starting_model"):
        name, lacked = next(iter(metrics)), old["rows_of_new_labels"]
        new = f", and lacks a label for {lacked:,} of them" if lacked else ""
        yield f"the starting model has {name} {old[name]:.4f} on these rows{new}"
    if step := facts.get("withholding"):
        yield f"min_score {step['min_score']:g}: {withholding_text(step)}"
    if facts["seen_rows"]:
        name, value = next(iter(facts["whole"].items()))
        yield f"left out: {facts['seen_rows']:,} rows whose text was trained on; with them, {name} is {value:.4f}"
