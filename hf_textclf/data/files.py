"""Opens a file with the reader of its format."""

import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from hf_textclf.data.decoding import TextFile, open_bytes
from hf_textclf.data.delimited import evident_delimiter, read_delimited
from hf_textclf.data.json_files import read_json, starts_like_json
from hf_textclf.data.line_files import looks_like_fasttext, read_fasttext, read_plain_lines
from hf_textclf.data.options import ReadOptions, TextFormat
from hf_textclf.data.parquet import read_parquet
from hf_textclf.data.table import Table
from hf_textclf.errors import UserError

_DELIMITED_SUFFIXES = frozenset({".csv", ".tsv", ".tab", ".psv"})
_JSON_SUFFIXES = frozenset({".json", ".jsonl", ".ndjson"})
TABLE_SUFFIXES = _DELIMITED_SUFFIXES | _JSON_SUFFIXES | {".parquet", ".xlsx", ".xlsm", ".xls", ".ods"}
_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def format_suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


@contextmanager
def open_file(path: Path, options: ReadOptions, *, labelled: bool) -> Iterator[Table]:
    """The table in a file, or in standard input for "-". Unless labelled, it may be plain lines."""
    is_stdin = str(path) == "-"
    name = "standard input" if is_stdin else str(path)
    if not is_stdin and not path.exists():
        raise UserError(f"{name} does not exist. Check the path (a Hub dataset id has the form owner/name).")
    if not is_stdin and path.is_dir():
        raise UserError(f"{name} is a folder. Give one of the files in it.")
    if not is_stdin and path.is_file():
        yield _read(path, name, options, labelled)
        return
    # A pipe can be read only once, and its encoding and format must be known before its rows are read.
    with tempfile.TemporaryDirectory(prefix="hf-textclf-") as folder:
        copy = Path(folder) / f"input{format_suffix(path)}"
        with copy.open("wb") as target:
            if is_stdin:
                shutil.copyfileobj(sys.stdin.buffer, target)
            else:
                with path.open("rb") as pipe:
                    shutil.copyfileobj(pipe, target)
        yield _read(copy, name, options, labelled)


def _read(path: Path, name: str, options: ReadOptions, labelled: bool) -> Table:
    with open_bytes(path, name) as stream:
        signature = stream.read(5)
        if signature.startswith(_WORKBOOK_SIGNATURES):
            from hf_textclf.data.workbooks import read_workbook

            return read_workbook(signature + stream.read(), name, options)
    if signature == b"PAR1\x15" or (signature.startswith(b"PAR1") and format_suffix(path) == ".parquet"):
        return read_parquet(path, name)
    file = TextFile(path, name, options.encoding)
    text_format = options.format or _text_format(file, options, labelled)
    if text_format != "lines" and not file.head.strip():
        raise UserError(f"{name} is empty. Check that it was saved or exported in full.")
    match text_format:
        case "json":
            return read_json(file)
        case "fasttext":
            return read_fasttext(file)
        case "lines":
            return read_plain_lines(file, bool(options.header))
        case "csv":
            return read_delimited(file, options)
    raise UserError(f"--format {text_format} is unknown. Give csv, json, fasttext or lines.")


def _text_format(file: TextFile, options: ReadOptions, labelled: bool) -> TextFormat:
    suffix = format_suffix(file.path)
    if options.delimiter:
        return "csv"
    if suffix in _JSON_SUFFIXES or starts_like_json(file.head):
        return "json"
    if looks_like_fasttext(file.head):
        return "fasttext"
    # Commas alone do not make a table of a file that may hold plain sentences.
    is_table = labelled or suffix in _DELIMITED_SUFFIXES or options.text_column is not None
    return "csv" if is_table or evident_delimiter(file.head, options) else "lines"
