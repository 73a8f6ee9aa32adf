import argparse
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from hf_textclf.cli.parser import flat_settings
from hf_textclf.data.loading import Splits
from hf_textclf.errors import UserError, one_line
from hf_textclf.evaluation.outcomes import Outcomes
from hf_textclf.evaluation.report import REPORT_NAME, write_report
from hf_textclf.inference.pages import is_our_page
from hf_textclf.training.inputs import load_data
from hf_textclf.training.run import Trained, train
from hf_textclf.training.run_folder import RunFolder
from hf_textclf.training.settings import Settings

logger = logging.getLogger(__name__)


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
