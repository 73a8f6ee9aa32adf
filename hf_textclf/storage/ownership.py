"""The one answer to "may this be replaced?": who owns an existing file, and what each kind of output may replace."""

import hashlib
import json
import pkgutil
import re
from contextlib import suppress
from enum import Flag, auto
from pathlib import Path
from typing import Any, NamedTuple

import xxhash

from hf_textclf import models
from hf_textclf.errors import UserError
from hf_textclf.files import cache_folder, trim_cache
from hf_textclf.storage import layout
from hf_textclf.storage.layout import CARD_NAME, CONFIG_NAME, GRAPH_NAME, HASHES_NAME, SUMMARY_NAME, WEIGHTS_NAME
from hf_textclf.storage.summary import Summary
from hf_textclf.storage.weights import checksum

PAGE_SIGNATURE = '<meta name="generator" content="hf-textclf">'
_SIGNATURE_COMMENTS = {CARD_NAME: "<!-- {} -->", "best_settings.yaml": "# {}"}
_MAX_RECORD_BYTES = 16_000  # the checksums of a thousand result files
_CODE_NAMES = {f"{module.name}.py" for module in pkgutil.iter_modules(models.__path__)}


class Existing(Flag):
    """What is already at an output's path."""

    NOTHING = 0
    OUR_MODEL = auto()
    OTHER_MODEL = auto()
    ONNX_EXPORT = auto()
    OUR_PAGE = auto()
    OUR_RESULTS = auto()  # a table that `predict` or `audit` wrote, unchanged since
    USER_FILE = auto()
    ANY_MODEL = OUR_MODEL | OTHER_MODEL | ONNX_EXPORT


class Output(NamedTuple):
    """A kind of output, and what it may replace."""

    names: frozenset[str] | None  # the files that it writes in a folder; None if it is a single file
    unasked: Existing = Existing.NOTHING
    with_overwrite: Existing = Existing.NOTHING
    user_file: str = "is in the way of the model's files"  # how an error describes a file that is not ours


_MODEL_NAMES = frozenset({*layout.NEEDED, *layout.EXTRA_TOKENS, SUMMARY_NAME, HASHES_NAME, *_CODE_NAMES})
SAVED_MODEL = Output(_MODEL_NAMES, unasked=Existing.OUR_MODEL)  # save_pretrained
NEW_MODEL = Output(_MODEL_NAMES, with_overwrite=Existing.ANY_MODEL)  # train, tune, compare and compress
EXPORT = Output(
    frozenset({GRAPH_NAME, CONFIG_NAME, layout.TOKENIZER_NAME}),
    with_overwrite=Existing.ONNX_EXPORT | Existing.USER_FILE,
)
RESULTS = Output(
    None,
    unasked=Existing.OUR_RESULTS,
    with_overwrite=Existing.OUR_PAGE | Existing.USER_FILE,
    user_file="exists, and is not the unchanged output of an earlier run",
)
PAGE = Output(None, unasked=Existing.OUR_PAGE, user_file="is not a page that hf-textclf wrote, so it was kept")


def check_replaceable(
    path: Path, overwrite: bool = False, output: Output = SAVED_MODEL, source: str | None = None
) -> None:
    """Raise a UserError unless `output` may be written at `path`. The file `source` is its input."""
    found = _in_file(path, output, source) if output.names is None else _in_folder(path, output)
    for existing, cause in found:
        if existing in output.unasked or (overwrite and existing in output.with_overwrite):
            continue
        if existing in output.with_overwrite:
            raise UserError(f"{cause}. Add --overwrite, or give another --output.")
        raise UserError(f"{cause}. Move it, or give another {'path' if output.names is None else 'folder'}.")


def model_files(folder: Path) -> set[str]:
    """The names of the files that belong to the model in a folder, or describe it."""
    config, names = _config(folder), set(_text(folder / layout.JOURNAL_NAME).splitlines())
    if "model_type" in config:
        names |= {*layout.EXTRA_TOKENS, *(_listed_files(config) or _inferred_files(folder))}
    with suppress(OSError, TypeError, ValueError):
        names |= {SUMMARY_NAME, HASHES_NAME} if Summary.load(folder) else set()
    names |= {name for name in _SIGNATURE_COMMENTS if _is_signed(folder / name)}
    names |= {"report.html"} if _is_our_page(folder / "report.html") else set()
    return names & {path.name for path in folder.glob("*") if path.is_file()}


def record_model_files(folder: Path) -> None:
    """In a folder that holds only a new model, write the list of its files and its weights' checksum to its config."""
    config = json.loads((folder / CONFIG_NAME).read_bytes())
    with (folder / WEIGHTS_NAME).open("rb") as file:
        config[layout.CHECKSUM_FIELD] = checksum(file)
    # Users edit the card, so it is ours only while its signature holds.
    config[layout.FILES_FIELD] = sorted({path.name for path in folder.iterdir()} - {CARD_NAME})
    (folder / CONFIG_NAME).write_text(json.dumps(config, indent=2) + "\n", "utf-8")


def record_results(path: Path) -> None:
    """Remember that we wrote this table. If the cache cannot be written, the next run merely needs --overwrite."""
    record = _results_record(path)
    with suppress(OSError):
        record.parent.mkdir(parents=True, exist_ok=True)
        record.write_text(_file_checksum(path))
        trim_cache(record, _MAX_RECORD_BYTES)


def signed(name: str, text: str) -> str:
    """The text for a file of this name, with a last line that shows later whether someone has edited it."""
    signature = f"Written by hf-textclf ({hashlib.sha256(text.encode()).hexdigest()[:12]})."
    return f"{text}\n{_SIGNATURE_COMMENTS[name].format(signature)}\n"


def _in_file(path: Path, output: Output, source: str | None) -> list[tuple[Existing, str]]:
    """What writing this file would destroy, with the words for it."""
    if not path.exists() or (path.is_file() and not path.stat().st_size):
        return []
    if source and (given := Path(source).expanduser()).exists() and path.samefile(given):
        return [(Existing.USER_FILE, f"{path} is the input, and only its rows would be kept")]
    existing = Existing.OUR_PAGE if _is_our_page(path) else Existing.USER_FILE
    with suppress(OSError):
        if _results_record(path).read_text() == _file_checksum(path):
            existing = Existing.OUR_RESULTS
    return [(existing, f"{path} {output.user_file}")]


def _in_folder(folder: Path, output: Output) -> list[tuple[Existing, str]]:
    """What writing into this folder would destroy, with the words for each."""
    if folder.is_file():
        raise UserError(f"{folder} is a file. Give a folder.")
    found = []
    if model_type := str(_config(folder).get("model_type", "")):
        if _is_export(folder):
            found.append((Existing.ONNX_EXPORT, f"{folder} already holds an ONNX export"))
        elif model_type.startswith(layout.MODEL_TYPE_PREFIX):
            found.append((Existing.OUR_MODEL, f"{folder} already holds a model"))
        else:
            found.append((Existing.OTHER_MODEL, f"{folder} already holds a {model_type} model"))
    for name in sorted((output.names or set()) - model_files(folder)):
        if (folder / name).exists():
            found.append((Existing.USER_FILE, f"The {name} in {folder} {output.user_file}"))
    return found


def _listed_files(config: dict[str, Any]) -> set[str]:
    """The config's list of files. transformers' save_pretrained drops the checksum, and the list is then stale."""
    listed = config.get(layout.FILES_FIELD)
    return set(map(str, listed)) if layout.CHECKSUM_FIELD in config and isinstance(listed, list) else set()


def _inferred_files(folder: Path) -> set[str]:
    """The files of a model that has no list: the standard names, its family's code, and all that this imports."""
    code = set()
    waiting = {name for name in _CODE_NAMES if f'model_type = "{layout.MODEL_TYPE_PREFIX}' in _text(folder / name)}
    while waiting:
        code.add(name := waiting.pop())
        waiting |= {f"{stem}.py" for stem in re.findall(r"from \.(\w+) import", _text(folder / name))} - code
    return {*layout.NEEDED, *code, *([GRAPH_NAME] if _is_export(folder) else [])}


def _is_export(folder: Path) -> bool:
    return (folder / GRAPH_NAME).is_file() and not (folder / WEIGHTS_NAME).exists()


def _is_signed(path: Path) -> bool:
    text = _text(path)
    return text == signed(path.name, text[: -len(signed(path.name, ""))])


def _is_our_page(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return PAGE_SIGNATURE.encode() in file.read(256)


def _results_record(path: Path) -> Path:
    return cache_folder() / "outputs" / xxhash.xxh3_128_hexdigest(bytes(path.resolve()))


def _file_checksum(path: Path) -> str:
    with path.open("rb") as file:
        return checksum(file)


def _config(folder: Path) -> dict[str, Any]:
    with suppress(ValueError):
        if isinstance(config := json.loads(_text(folder / CONFIG_NAME)), dict):
            return config
    return {}


def _text(path: Path) -> str:
    return path.read_text("utf-8", errors="replace") if path.is_file() else ""
