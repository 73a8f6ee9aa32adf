"""hf-textclf evaluate: how good a model is on labelled data."""

import argparse
import json
import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

from rich.console import Console

from hf_textclf.cli.parser import read_options
from hf_textclf.cli.terminal import literal, print_table
from hf_textclf.data.loading import load_for_evaluation
from hf_textclf.evaluation.figures import all_figures
from hf_textclf.evaluation.outcomes import Outcomes
from hf_textclf.evaluation.report import write_report
from hf_textclf.evaluation.tables import overview, tables
from hf_textclf.inference.loading import load_predictor
from hf_textclf.inference.pages import check_writable
from hf_textclf.publishing.hub import find_summary

logger = logging.getLogger(__name__)


def main(given: argparse.Namespace) -> None:
    report = Path(given.report).expanduser() if given.report else None
    if report:
        check_writable(report)
    predictor = load_predictor(given.model)
    summary = find_summary(given.model)
    options = read_options(given, summary.columns if summary else None)
    data = load_for_evaluation(given.data, replace(options, problem_type=predictor.labels.problem_type))
    outcomes = Outcomes.of(predictor, data)
    figures = all_figures(outcomes)
    if report:
        title = f"{Path(given.model).resolve().name} on {Path(data.name).name}"
        write_report(report, predictor, data, outcomes, title, summary.history if summary else ())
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
