"""hf-textclf compress: a copy of a model that takes a few megabytes."""

import argparse
import json
from dataclasses import asdict

from rich.console import Console

from hf_textclf.cli.parser import DATA_HELP, MODEL_HELP, add_read_options, positive, reading
from hf_textclf.cli.terminal import print_table
from hf_textclf.publishing.compressing import compress


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", help=MODEL_HELP)
    parser.add_argument("--output", required=True, metavar="DIR", help="folder for the small model")
    parser.add_argument("--data", help=f"score the model before and after on this, for its card: {DATA_HELP}")
    parser.add_argument(
        "--megabytes", type=positive, help="the folder's size (default: 3, or more if the model needs it)"
    )
    parser.add_argument("--overwrite", action="store_true", help="replace a model in the output folder")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    add_read_options(parser)


def main(given: argparse.Namespace) -> None:
    result = compress(given.model, given.output, given.data, given.megabytes, given.overwrite, **reading(given))
    if given.json:
        print(json.dumps(asdict(result)))
        return
    rows = [("size", f"{result.bytes_before / 1e6:.2f} MB", f"{result.bytes_after / 1e6:.2f} MB")]
    before, after = result.scores_before or {}, result.scores_after or {}
    rows += [(name, f"{value:.4f}", f"{after[name]:.4f}") for name, value in before.items() if isinstance(value, float)]
    title = f"Saved {given.output}" + (f", and scored on {before['rows']:,} rows" if before else "")
    print_table(Console(), title, ["", "Before", "After"], rows)
