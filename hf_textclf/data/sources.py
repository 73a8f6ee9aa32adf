"""Resolves a path, a Hub id or a Python object into splits that can be opened."""

import logging
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

import pyarrow as pa

from hf_textclf.data import folders
from hf_textclf.data.column_names import SPLIT_NAMES
from hf_textclf.data.decoding import File, format_suffix
from hf_textclf.data.formats.json import named_tables
from hf_textclf.data.in_memory import read_object
from hf_textclf.data.messages import listed_quoted
from hf_textclf.data.options import ReadOptions
from hf_textclf.data.records import Records
from hf_textclf.data.registry import interpret_export, read_file
from hf_textclf.data.storage import in_temporary_folder
from hf_textclf.data.table import Chunk, Table
from hf_textclf.errors import UserError, explained

logger = logging.getLogger(__name__)


class Part(NamedTuple):
    """One split of a source, not yet read."""

    name: str  # for messages
    content: Any  # a list of paths, a Table, Records, a Dataset, a DataFrame or LabelledData


def find_parts(source: Any, options: ReadOptions, role: str = "train") -> dict[str, Part]:
    """Find the splits of a source. One that has none is filed under `role`."""
    name = "the dataset" if isinstance(source, Mapping) else f"the {role} data"
    if isinstance(source, str | os.PathLike):
        name, path = str(source), Path(source).expanduser()
        is_local = path.exists() or format_suffix(path) in folders.DATA_SUFFIXES or not isinstance(source, str)
        is_on_hub = not is_local and re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", name, re.ASCII)
        if is_on_hub or (path / "dataset_dict.json").is_file() or (path / "state.json").is_file():
            import datasets

            remedy = "Check the path or the Hub id; --subset names a configuration"
            with explained(f"{name} is no data file here, and did not load as a dataset", remedy):
                source = datasets.load_dataset(name, options.subset) if is_on_hub else datasets.load_from_disk(path)
        elif path.is_dir():
            return {split: Part(name, paths) for split, paths in folders.find_splits(path).items()}
        elif not _split_keys(source := named_tables(File(path, name, options))):
            return {role: Part(name, [path])}
    if not isinstance(source, Mapping):
        return {role: Part(name, source)}
    if not (keys := _split_keys(source)) and len(source) != 1:
        raise UserError(f"{name} has the splits {listed_quoted(list(source))}. Give one that is named train or test.")
    keys = keys or {role: next(iter(source))}
    if left_out := [key for key in source if key not in keys.values()]:
        logger.info("%s: left out %s, which are not train, validation or test.", name, listed_quoted(left_out))
    return {split: Part(f"{name} ({key})", source[key]) for split, key in keys.items()}


def _split_keys(source: Mapping[str, Any]) -> dict[str, str]:
    return {split: key for split, names in SPLIT_NAMES.items() for key in reversed(names) if key in source}


@contextmanager
def open_part(part: Part, options: ReadOptions, *, labelled: bool) -> Iterator[Table]:
    """Open a split as a table. "-" is standard input. Unless `labelled`, a file may be plain lines."""
    paths = part.content if isinstance(part.content, list) and isinstance(next(iter(part.content), 0), Path) else []
    with _seekable(paths[0]) if paths else nullcontext((Path(), "")) as (first, name):
        if isinstance(part.content, Table):
            table = part.content
        elif isinstance(part.content, Records):
            table = part.content.table()
        elif not paths:
            table = read_object(part.content, part.name)
        elif first.is_dir():
            table = folders.read_classes(first, options)
        else:
            table = read_file(File(first, name, options, labelled))
            table = replace(
                table, name=part.name if paths[1:] else name, chunks=_joined(table, paths, part, options, labelled)
            )
        yield interpret_export(table) if labelled else table


@contextmanager
def _seekable(path: Path) -> Iterator[tuple[Path, str]]:
    """Yield a path that can be read more than once, and its name. A pipe is copied to a temporary file."""
    is_stdin = str(path) == "-"
    if not is_stdin and not path.exists():
        raise UserError(f"{path} does not exist. Check the path (a Hub dataset id has the form owner/name).")
    if not is_stdin and (path.is_file() or path.is_dir()):
        yield path, str(path)
        return
    with in_temporary_folder():
        folder = tempfile.TemporaryDirectory(prefix="hf-textclf-")
        copy = Path(folder.name) / f"input{format_suffix(path)}"
        with copy.open("wb") as target, nullcontext(sys.stdin.buffer) if is_stdin else path.open("rb") as pipe:
            shutil.copyfileobj(pipe, target)
    with folder:
        yield copy, "standard input" if is_stdin else str(path)


def _joined(first: Table, paths: list[Path], part: Part, options: ReadOptions, labelled: bool) -> Iterator[Chunk]:
    """The chunks of all the shards. A folder named `column=value` gives its files that column."""
    options = replace(options, header=first.has_header, delimiter=first.delimiter[0]) if first.delimiter else options
    for index, path in enumerate(paths):
        below = path.parent.parts[len(Path(part.name).expanduser().parts) :]
        for chunk in (read_file(File(path, str(path), options, labelled)) if index else first).chunks:
            for name, _, value in (unquote(folder).partition("=") for folder in below if "=" in folder):
                values = pa.repeat(value.replace("__HIVE_DEFAULT_PARTITION__", ""), len(chunk.cells))
                chunk.cells = chunk.cells.add_column(0, name, values)
                chunk.overlong = {row: [value, *cells] for row, cells in chunk.overlong.items()}
            yield chunk
