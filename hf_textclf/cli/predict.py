"""hf-textclf predict: labels for texts or for the rows of a file."""

import argparse
import json
import logging
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hf_textclf.cli.parser import MODEL_HELP, add_overrides, add_read_options, count, overrides, read_options
from hf_textclf.data.arriving import arriving_texts
from hf_textclf.data.options import ReadOptions
from hf_textclf.errors import UserError
from hf_textclf.prediction.inputs import beside
from hf_textclf.prediction.predictions import FLAGS, Predictions
from hf_textclf.prediction.predictor import Predictor
from hf_textclf.storage.ownership import RESULTS, check_replaceable, record_results
from hf_textclf.threads import prefetched

if TYPE_CHECKING:
    import pyarrow as pa

logger = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", help=MODEL_HELP)
    file = parser.add_argument("file", metavar="[file]", help="a table or one text a line; - is standard input")
    file.required = False  # with nargs="?", Python 3.11 would refuse a file that follows a flag
    parser.add_argument("--text", action="append", help="a text to classify; may be repeated")
    parser.add_argument("--text-pair", action="append", help="for a model of pairs, the text to compare --text with")
    parser.add_argument("--top-k", type=count, metavar="K", help="also list the K best labels")
    add_overrides(parser)
    parser.add_argument("--most-uncertain", type=count, metavar="N", help="only the N rows most worth labelling next")
    parser.add_argument(
        "--output", metavar="FILE", help="write the input's columns and ours to a .jsonl, .csv, .xlsx or .parquet file"
    )
    parser.add_argument("--overwrite", action="store_true", help="let --output replace any file")
    parser.add_argument("--revision", help="a branch, tag or commit of a model on the Hub")
    add_read_options(parser)


def main(given: argparse.Namespace) -> None:
    if given.text and given.file:
        raise UserError("There are both a file and --text. Give one of them.")
    if given.text and given.most_uncertain:
        raise UserError("--most-uncertain picks among the rows of a file. Give one in place of --text.")
    if not given.text and not given.file and sys.stdin.isatty():
        raise UserError("There is nothing to classify. Give a file, --text TEXT, or - for standard input.")
    predictor = Predictor.from_pretrained(given.model, revision=given.revision, **overrides(given))
    if given.text_pair and not predictor.config.text_pairs:
        raise UserError("This model reads single texts. Leave out --text-pair.")
    if predictor.config.text_pairs and len(given.text_pair or ()) != len(given.text or ()):
        raise UserError("This model compares two texts. Give one --text-pair for each --text.")
    options = read_options(given, predictor.summary.columns if predictor.summary else None)
    if given.output:
        _write(given, (beside(table, found, given.top_k) for table, found in _scored(predictor, given, options)))
    elif given.text:
        _print_rows(predictor.score(_argument_texts(given)).rows(given.top_k))
    elif given.most_uncertain:  # the order changes, so each row's own columns are printed too
        from hf_textclf.data.json_text import json_lines

        _print(json_lines(beside(*next(_scored(predictor, given, options)), given.top_k)))
    elif given.file in (None, "-") and (arriving := arriving_texts(sys.stdin.buffer, options)):
        for texts in arriving:
            _print_rows(predictor.score(texts).rows(given.top_k))
    else:
        for _, found in _scored(predictor, given, options):
            _print(_lines(found.table(given.top_k)))


def _write(given: argparse.Namespace, tables: Iterator["pa.Table"]) -> None:
    from hf_textclf.data.writing import check_output, write_tables

    def checked_tables() -> Iterator["pa.Table"]:
        check_replaceable(output, given.overwrite, RESULTS, given.file)
        yield from tables
        check_replaceable(output, given.overwrite, RESULTS, given.file)  # it may have been edited during a long run

    output = check_output(given.output)
    write_tables(output, checked_tables())
    record_results(output)
    logger.info("Wrote %s.", given.output)


def _argument_texts(given: argparse.Namespace) -> dict[str, list[str]]:
    columns = {"text": given.text, "text_pair": given.text_pair}
    if any("\udc80" <= character <= "\udcff" for texts in columns.values() for character in "".join(texts or [])):
        raise UserError("A text is not in the terminal's encoding. Put it in a file, whose encoding can be found.")
    return {name: texts for name, texts in columns.items() if texts}


def _scored(predictor: Predictor, given: Any, options: ReadOptions) -> Iterator[tuple["pa.Table", Predictions]]:
    """Chunks of rows with their predictions. A file is read, scored and written concurrently."""
    import pyarrow as pa

    from hf_textclf.data.rows import read_rows
    from hf_textclf.prediction.uncertain import most_uncertain

    def scored(chunks: Any) -> Iterator[tuple[pa.Table, Predictions]]:
        for rows in chunks:
            start = 0
            for found in predictor.stream(rows.inputs) if len(rows.table) else [predictor.score([])]:
                yield rows.table.slice(start, len(found.logits)), found
                start += len(found.logits)

    if given.text:
        return iter([(pa.table(_argument_texts(given)), predictor.score(_argument_texts(given)))])
    chunks = read_rows(given.file or "-", options)
    if given.most_uncertain:
        return iter([most_uncertain(predictor, chunks, given.most_uncertain)])
    return prefetched(scored(prefetched(chunks))) if Path(given.file or "-").expanduser().is_file() else scored(chunks)


def _lines(ours: "pa.Table") -> bytes:
    """The JSON lines of `Predictions.rows`, built column by column."""
    from hf_textclf.data.json_text import json_lines

    flags = [name for name in FLAGS if name in ours.column_names]
    unused = [name for name in flags if not ours[name].to_numpy().any()]
    lines = json_lines(ours.drop_columns(unused))
    for name in {*flags} - {*unused}:
        lines = lines.replace(f', "{name}": false'.encode(), b"")  # in a label, the quotes would be escaped
    return lines


def _print_rows(rows: list[dict[str, Any]]) -> None:
    """Print JSON lines. One json.dumps for all the rows takes half the time of one for each."""
    start = f'{{"{next(iter(rows[0]))}"'
    _print(f"{json.dumps(rows, ensure_ascii=False)[1:-1]}\n".replace(f"}}, {start}", f"}}\n{start}").encode())


def _print(lines: bytes) -> None:
    sys.stdout.buffer.write(lines)
    sys.stdout.buffer.flush()
