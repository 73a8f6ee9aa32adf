"""Tells a file of our own results, which may be replaced unasked, from one that anybody has changed since."""

import hashlib
from contextlib import suppress
from pathlib import Path
from typing import Any

import xxhash

from hf_textclf.errors import UserError
from hf_textclf.files import cache_folder

_MOST_RECORDS = 1000


def check_replaceable(output: Path, source: str | None) -> None:
    if not output.is_file() or not output.stat().st_size:
        return
    remedy = "Add --overwrite, or give another --output."
    if source and (path := Path(source).expanduser()).exists() and output.samefile(path):
        raise UserError(f"{output} is the input, and only its rows would be kept. {remedy}")
    with suppress(OSError):
        if _record(output).read_text() == _checksum(output):
            return
    raise UserError(f"{output} exists, and is not the unchanged output of an earlier run. {remedy}")


def remember(output: Path) -> None:
    """The record is in the cache. Without it, the next run merely needs --overwrite."""
    record = _record(output)
    with suppress(OSError):
        record.parent.mkdir(parents=True, exist_ok=True)
        record.write_text(_checksum(output))
        for old in sorted(record.parent.iterdir(), key=lambda path: path.stat().st_mtime)[:-_MOST_RECORDS]:
            old.unlink()


def _record(output: Path) -> Path:
    return cache_folder() / "outputs" / xxhash.xxh3_128_hexdigest(bytes(output.resolve()))


def _checksum(path: Path) -> str:
    algorithm: Any = xxhash.xxh3_128
    with path.open("rb") as file:
        return hashlib.file_digest(file, algorithm).hexdigest()
