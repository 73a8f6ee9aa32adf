"""hf-textclf diff: what a new model changes, and whether it is really worse than the old one."""

import argparse
import json

from hf_textclf.cli.parser import DATA_HELP, MODEL_HELP, add_read_options, reading, share
from hf_textclf.cli.terminal import print_figures
from hf_textclf.workflows.diff import diff
from hf_textclf.workflows.diffing.tables import overview, tables


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "The exit status is 1 if the new model is really worse, 2 on an error, and otherwise 0."
    parser.add_argument("old", help=MODEL_HELP)
    parser.add_argument("new", help="the model that is to replace it")
    parser.add_argument("data", help=f"{DATA_HELP}; with labels or without")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.add_argument(
        "--output",
        metavar="FILE",
        help="write the broken rows, or without labels the changed ones, to a .jsonl, .csv, .xlsx or .parquet file",
    )
    parser.add_argument("--overwrite", action="store_true", help="let --output replace any file")
    parser.add_argument("--other", metavar="LABEL", help="the label of rows that fit no label, and should get none")
    parser.add_argument("--min-score", type=share, metavar="S", help="for both models, give no label below S")
    add_read_options(parser)


def main(given: argparse.Namespace) -> int:
    options = {name: getattr(given, name) for name in ("output", "overwrite", "other", "min_score")}
    figures = diff(given.old, given.new, given.data, **options, **reading(given))
    if given.json:
        print(json.dumps(figures))
    else:
        print_figures(overview(figures), tables(figures))
    return int(figures["verdict"] == "worse")
