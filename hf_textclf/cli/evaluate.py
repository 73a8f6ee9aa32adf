"""hf-textclf evaluate: how good a model is on labelled data."""

import argparse
import json
import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

from rich.console import Console

from hf_textclf.cli.parser import (
    DATA_HELP,
    MODEL_HELP,
    add_read_options,
    read_options,
)
from hf_textclf.cli.terminal import literal, print_table
from hf_textclf.data.loading import load_for_evaluation
from hf_textclf.evaluation.figures import all_figures, headline
from hf_textclf.evaluation.named_metric import NamedMetric
from hf_textclf.evaluation.outcomes import Outcomes
from hf_textclf.evaluation.report import write_report
from hf_textclf.evaluation.seen import seen_by
from hf_textclf.evaluation.tables import overview, tables
from hf_textclf.explaining.pages import check_writable
from hf_textclf.prediction.predictor import Predictor

logger = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", help=MODEL_HELP)
    parser.add_argument("data", help=DATA_HELP)
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.add_argument("--report", metavar="FILE.html", help="also write a report")
    parser.add_argument("--metric", metavar="NAME", help="also report this metric of the evaluate library, or script")
    add_read_options(parser)


def main(given: argparse.Namespace) -> None:
    report = Path(given.report).expanduser() if given.report else None
    if report:
        check_writable(report)
    predictor = Predictor.from_pretrained(given.model)
    summary = predictor.summary
    options = read_options(given, summary.columns if summary else None)
    data = load_for_evaluation(given.data, replace(options, problem_type=predictor.labels.problem_type))
    metric = NamedMetric.of(given.metric, predictor.labels)
    outcomes = Outcomes.of(predictor, data, probabilities=bool(metric))
    figures = all_figures(outcomes)
    if metric:
        named = metric.figures(outcomes)
        figures = named | figures | {"metric": named}
    if (seen := seen_by(summary, data)).any():
        figures |= {"seen_rows": int(seen.sum()), "unseen": None if seen.all() else headline(outcomes.select(~seen))}
    if report:
        title = f"{Path(given.model).resolve().name} on {Path(data.name).name}"
        write_report(report, predictor, data, outcomes, title, summary.history if summary else (), figures)
        logger.info("Wrote %s.", report)
    if given.json:
        print(json.dumps(figures))
    else:
        _print_figures(figures)


def _print_figures(figures: dict[str, Any]) -> None:
    console = Console()
    for name, value, remark in overview(figures):
        console.print(literal(console, f"{name:<18}{value}{f' ({remark})' if remark else ''}"), soft_wrap=True)
    for table in tables(figures).values():
        title = f"{table.title}. {table.note}" if table.note else table.title
        print_table(console, title, table.headings, table.rows, table.text_columns)
