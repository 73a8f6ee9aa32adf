import argparse
import logging
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from hf_textclf.cli.parser import (
    MODEL_HELP,
    add_read_options,
    count,
    read_options,
    share,
)
from hf_textclf.data.json_text import json_lines
from hf_textclf.data.options import ReadOptions
from hf_textclf.errors import UserError
from hf_textclf.prediction.predictor import Predictor
from hf_textclf.text.tokenizing import chunks

logger = logging.getLogger(__name__)

_PREFIX = "predicted_"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", help=MODEL_HELP)
    parser.add_argument("file", nargs="?", help="a table or one text a line; - is standard input")
    parser.add_argument("--text", action="append", help="a text to classify; may be repeated")
    parser.add_argument("--top-k", type=count, metavar="K", help="also list the K best labels")
    parser.add_argument("--min-score", type=share, metavar="S", help="give no label that scores below S")
    parser.add_argument(
        "--output", metavar="FILE", help="write the input's columns and ours to a .jsonl, .csv, .xlsx or .parquet file"
    )
    parser.add_argument("--overwrite", action="store_true", help="let --output replace any file")
    add_read_options(parser)


def main(given: argparse.Namespace) -> None:
    if given.text and given.file:
        raise UserError("There are both a file and --text. Give one of them.")
    if not given.text and not given.file and sys.stdin.isatty():
        raise UserError("There is nothing to classify. Give a file, --text TEXT, or - for standard input.")
    if given.output and not given.overwrite:
        _check_replaceable(Path(given.output).expanduser(), given.file)
    predictor = Predictor.from_pretrained(given.model)
    results = ((table, _results(predictor, texts, given)) for table, texts in _inputs(predictor, given))
    if given.output:
        from hf_textclf.data.writing import write_tables

        write_tables(Path(given.output).expanduser(), (_beside(*pair) for pair in results))
        logger.info("Wrote %s.", given.output)
    else:
        for _, ours in results:
            sys.stdout.buffer.write(_lines(ours))


def _results(predictor: Predictor, texts: pa.Array, given: argparse.Namespace) -> pa.Table:
    parts = predictor.stream(texts) if len(texts) else [predictor.score([])]
    return pa.concat_tables(part.table(given.top_k, given.min_score) for part in parts)


def _inputs(predictor: Predictor, given: argparse.Namespace) -> Iterator[tuple[pa.Table, pa.Array]]:
    if given.text:
        yield from ((pa.table({"text": texts}), texts) for texts in chunks(given.text))
    else:
        from hf_textclf.data.rows import read_rows

        summary = predictor.summary
        yield from read_rows(given.file or "-", read_options(given, summary.columns if summary else None))


def _check_replaceable(output: Path, source: str | None) -> None:
    """Only earlier predictions are replaced unasked."""
    if not output.is_file() or not output.stat().st_size:
        return
    from hf_textclf.data.files import open_file

    remedy = "Add --overwrite, or give another --output."
    if source and (path := Path(source).expanduser()).exists() and output.samefile(path):
        raise UserError(f"{output} is the input, and only its rows would be kept. {remedy}")
    with suppress(UserError), open_file(output, ReadOptions(header=True), labelled=False) as table:
        if any(name.startswith(_PREFIX) for name in table.peek().cells.column_names):
            return
    raise UserError(f"{output} exists, and holds no earlier predictions. {remedy}")


def _beside(inputs: pa.Table, ours: pa.Table) -> pa.Table:
    """A column of an earlier prediction keeps its place; ours takes the next free name."""
    for name, column in zip(ours.column_names, ours.columns, strict=True):
        names = (f"{_PREFIX}{name}{f'_{n}' if n > 1 else ''}" for n in range(1, inputs.num_columns + 2))
        inputs = inputs.append_column(next(each for each in names if each not in inputs.column_names), column)
    return inputs


def _lines(ours: pa.Table) -> bytes:
    """`unreadable` is printed only where it is true."""
    if not pc.any(ours["unreadable"]).as_py():
        return json_lines(ours.drop_columns("unreadable"))
    return json_lines(ours).replace(b', "unreadable": false}\n', b"}\n")
