import argparse
import logging
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hf_textclf.cli.parser import DATA_HELP, _values, add_fields, add_read_options
from hf_textclf.data.loading import Splits
from hf_textclf.data.options import ReadOptions
from hf_textclf.errors import UserError, explained, one_line
from hf_textclf.evaluation.outcomes import Outcomes
from hf_textclf.evaluation.report import REPORT_NAME, write_report
from hf_textclf.explaining.pages import is_our_page
from hf_textclf.training.run_folder import RunFolder
from hf_textclf.training.settings import Settings, canonical_key, parse_yaml, read_yaml
from hf_textclf.workflows.inputs import load_data
from hf_textclf.workflows.train import Trained, train

logger = logging.getLogger(__name__)

_OPEN_ENDED = (
    "Any field of the model's config or of TrainingArguments is a flag too, with a YAML value: "
    "--kernel-sizes '[3, 4, 5]' --learning-rate 1e-3"
)


@dataclass(frozen=True)
class Job:
    splits: Splits
    settings: Settings
    output: Path
    resume: bool
    overwrite: bool

    @classmethod
    def of(cls, given: argparse.Namespace) -> "Job":
        values = flat_settings(given)
        output = values.pop("output", values.pop("output_dir", None))
        if not output:
            raise UserError("There is no folder for the model. Give --output DIR.")
        validation, test, resume, overwrite = (
            values.pop(key, None) for key in ("validation", "test", "resume", "overwrite")
        )
        settings = Settings.of(values)
        folder = RunFolder(output)
        folder.check(bool(resume), bool(overwrite))
        splits = load_data(given.data, settings, validation, test)
        return cls(splits, settings, folder.path, bool(resume), bool(overwrite))


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = _OPEN_ENDED
    parser.add_argument("data", help=DATA_HELP)
    parser.add_argument("--output", metavar="DIR", help="folder for the finished model (required)")
    parser.add_argument("--config", metavar="FILE.yaml", help="settings in a file; a flag overrides it")
    parser.add_argument("--validation", metavar="FILE", help="rows for calibration (default: held out from the data)")
    parser.add_argument("--test", metavar="FILE", help="rows that are scored once, at the end")
    parser.add_argument("--resume", action="store_true", help="go on with the unfinished run in DIR")
    parser.add_argument(
        "--overwrite", action="store_true", help="replace the model in DIR once the new one is complete"
    )
    add_fields(parser, Settings)
    add_read_options(parser)


def flat_settings(given: argparse.Namespace) -> dict[str, Any]:
    """The YAML file's values under the flags'."""
    values = read_yaml(given.config) if given.config else {}
    run = {key: value for key in ("validation", "test", "output") if (value := getattr(given, key))}
    switches = {key: True for key in ("resume", "overwrite") if getattr(given, key)}
    return values | _other_flags(given.rest) | _values(given, Settings) | _values(given, ReadOptions) | run | switches


def _other_flags(words: list[str]) -> dict[str, Any]:
    values: dict[str, Any] = {}
    key = None
    for word in (part for each in words for part in (each.split("=", 1) if each.startswith("--") else [each])):
        if word.startswith("--"):
            key = canonical_key(word[2:])
            values[key] = True
        elif key is None:
            raise UserError(f"{word!r} follows no flag. See hf-textclf train --help.")
        else:
            with explained(f"The value of --{key} cannot be read", "Write it as in a YAML file"):
                values[key], key = parse_yaml(f"[{word}]" if re.fullmatch(r"\d+(,\d+)+", word) else word), None
    return values


def main(given: argparse.Namespace) -> None:
    job = Job.of(given)
    with resumable():
        trained = train(job.splits, job.settings, job.output, job.resume, job.overwrite)
    if os.environ.get("RANK", "0") == "0":
        print_summary(trained, job.output)
        save_report(trained, job.output)


@contextmanager
def resumable() -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        raise KeyboardInterrupt("To go on from where it stopped, repeat the command with --resume.") from None


def save_report(trained: Trained, output: Path) -> None:
    """Call once the model is saved, on the first process. A failure here is a warning, since the run succeeded."""
    path, predictor, splits = output / REPORT_NAME, trained.predictor, trained.splits
    split, data = ("test", splits.test) if splits.test else ("validation", splits.validation)
    try:
        if is_our_page(path):
            path.unlink()  # it describes an earlier model
        if data:
            title = f"{output.resolve().name} on the {split} rows"
            write_report(path, predictor, data, Outcomes.of(predictor, data), title, trained.summary.history)
            print(f"  report      {path}")
    except Exception as error:
        logger.warning("The model is saved, but with no report: %s.", one_line(error))


def print_summary(trained: Trained, output: Path) -> None:
    summary, config = trained.summary, trained.predictor.model.config
    megabytes = (output / "model.safetensors").stat().st_size / 1e6
    print(f"Saved {type(trained.predictor.model).__name__} ({megabytes:.1f} MB) in {output}")
    print(f"  embeddings  {config.embedding_source}, {config.embedding_mode}")
    print(f"  training    {summary.rows['train']:,} rows, {summary.epochs} epochs, {summary.seconds:.0f} s")
    for split, metrics in summary.metrics.items():
        shown = ", ".join(f"{name} {value:.4f}" for name, value in metrics.items())
        print(f"  {split:<11} {summary.rows[split]:,} rows, {shown}")
    if teacher := summary.teacher:
        print(f"  taught by   {teacher['name']}")
        for who in ("student", "teacher") if "split" in teacher else ():
            shown = ", ".join(f"{name} {value:,.{4 if value < 10 else 0}f}" for name, value in teacher[who].items())
            print(f"  {who:<11} {shown}")
        if "agreement" in teacher:
            print(f"  agreement   {teacher['agreement']:.4f} on the {teacher['split']} rows")
