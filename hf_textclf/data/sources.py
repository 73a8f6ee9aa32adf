"""Whatever a user may give as data, as splits that can be opened."""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from hf_textclf.data.files import format_suffix, open_file
from hf_textclf.data.folders import DATA_SUFFIXES, SPLIT_NAMES, find_splits, read_class_folders
from hf_textclf.data.in_memory import read_object
from hf_textclf.data.messages import first_line, listed_quoted
from hf_textclf.data.options import ReadOptions
from hf_textclf.data.table import Chunk, Table
from hf_textclf.errors import UserError

# A split's name for messages, and its paths, Dataset, DataFrame or LabelledData.
Part = tuple[str, Any]


def find_parts(source: Any, options: ReadOptions, role: str = "train") -> dict[str, Part]:
    """The splits in a source. One that is not divided into splits is filed under role."""
    name = f"the {role} data"
    if isinstance(source, str | os.PathLike):
        name, path = str(source), Path(source).expanduser()
        if (path / "dataset_dict.json").is_file() or (path / "state.json").is_file():
            source = _from_datasets(name, lambda datasets: datasets.load_from_disk(path))
        elif path.is_dir():
            return {split: (name, paths) for split, paths in find_splits(path).items()}
        elif isinstance(source, str) and _could_be_hub_id(source):
            source = _from_datasets(name, lambda datasets: datasets.load_dataset(name, options.subset))
        else:
            return {role: (name, [path])}
    elif isinstance(source, Mapping):
        name = "the dataset"
    if not isinstance(source, Mapping):
        return {role: (name, source)}
    keys = {split: key for split, names in SPLIT_NAMES.items() for key in reversed(names) if key in source}
    if not keys and len(source) == 1:
        keys = {role: next(iter(source))}
    if not keys:
        raise UserError(f"{name} has the splits {listed_quoted(list(source))}. Give one that is named train or test.")
    return {split: (f"{name} ({key})", source[key]) for split, key in keys.items()}


def _could_be_hub_id(source: str) -> bool:
    path = Path(source)
    is_local = path.exists() or format_suffix(path) in DATA_SUFFIXES or path.parent.is_dir()
    return not is_local and re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", source, re.ASCII) is not None


def _from_datasets(name: str, load: Callable[[Any], Any]) -> Any:
    import datasets

    try:
        return load(datasets)
    except Exception as error:  # datasets, the Hub client and its HTTP library share no base class
        raise UserError(
            f"{name} is no data file here, and did not load as a dataset ({first_line(error)}). "
            "Check the path or the Hub id; --subset names a configuration."
        ) from error


@contextmanager
def open_part(part: Part, options: ReadOptions, *, labelled: bool) -> Iterator[Table]:
    name, content = part
    if isinstance(content, list) and content and isinstance(content[0], Path):
        if content[0].is_dir():
            yield read_class_folders(content[0], options)
            return
        with open_file(content[0], options, labelled=labelled) as table:
            yield replace(table, chunks=_with_shards(table, content[1:], options, labelled))
    else:
        yield read_object(content, name)


def _with_shards(first: Table, shards: list[Path], options: ReadOptions, labelled: bool) -> Iterator[Chunk]:
    yield from first.chunks
    for path in shards:
        with open_file(path, options, labelled=labelled) as table:
            yield from table.chunks
