"""hf-textclf evaluate: how good a model is on labelled data."""

import argparse
import json

from hf_textclf.cli.parser import (
    DATA_HELP,
    MODEL_HELP,
    add_overrides,
    add_read_options,
    reading,
)
from hf_textclf.cli.terminal import print_figures
from hf_textclf.evaluation.evaluating import evaluate
from hf_textclf.evaluation.tables import overview, tables


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", help=MODEL_HELP)
    parser.add_argument("data", help=DATA_HELP)
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.add_argument("--report", metavar="FILE.html", help="also write a report")
    parser.add_argument("--by", metavar="COLUMN", help="also score each slice of the rows, such as a channel or month")
    parser.add_argument("--metric", metavar="NAME", help="also report this metric of the evaluate library, or script")
    parser.add_argument(
        "--other", metavar="LABEL", help="the label of rows that fit no label, to see how many are caught"
    )
    add_overrides(parser)
    add_read_options(parser)


def main(given: argparse.Namespace) -> None:
    options = {name: getattr(given, name) for name in ("by", "metric", "other", "report", "min_score", "defer")}
    figures = evaluate(given.model, given.data, **options, **reading(given))
    if given.json:
        print(json.dumps(figures))
    else:
        print_figures(overview(figures), tables(figures).values())
