"""A file's bytes as text."""

import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import IO, cast

import chardet

from hf_textclf.data.limits import MAX_LINE_CHARACTERS
from hf_textclf.data.messages import first_line
from hf_textclf.errors import UserError

# Left to choose among every encoding, chardet misreads short cp1252 files. GB18030 includes GBK.
LIKELY_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "gb18030", "cp1252")
BLOCK_CHARACTERS = 4_000_000
_HEAD_CHARACTERS = 200_000
_EVIDENCE_BYTES = 200_000


@contextmanager
def open_bytes(path: Path, name: str) -> Iterator[IO[bytes]]:
    """The file's content, decompressed if it is gzip."""
    try:
        with path.open("rb") as file:
            yield cast(IO[bytes], gzip.GzipFile(fileobj=file)) if file.peek(2)[:2] == b"\x1f\x8b" else file
    except (OSError, EOFError, zlib.error) as error:
        raise UserError(f"Cannot read {name}: {first_line(error)}. Check the file, or copy it again.") from None


def _evidence(stream: IO[bytes]) -> bytes:
    """The stretches that are not plain ASCII, however late they come: only they tell encodings apart."""
    evidence = b""
    while len(evidence) < _EVIDENCE_BYTES and (stretch := stream.read(4096) + stream.readline(_EVIDENCE_BYTES)):
        if not stretch.isascii() or b"\0" in stretch:
            evidence += stretch
    return evidence


class TextFile:
    def __init__(self, path: Path, name: str, encoding: str | None) -> None:
        self.path = path
        self.name = name
        self.encoding = encoding or self._detect_encoding()

    def _detect_encoding(self) -> str:
        with open_bytes(self.path, self.name) as stream:
            evidence = _evidence(stream)
        found = chardet.detect(evidence, include_encodings=LIKELY_ENCODINGS, compat_names=False, no_match_encoding=None)
        if found["encoding"] is None:
            raise UserError(
                f"{self.name} is a binary file, or text in an unusual or damaged encoding. "
                "Give a CSV, TSV, xlsx, JSON or Parquet file, or name the encoding with --encoding."
            )
        return found["encoding"]

    @cached_property
    def head(self) -> str:
        """The first lines, enough to tell the format and the layout."""
        with self.open() as stream:
            return self.read_block(stream, _HEAD_CHARACTERS)

    @contextmanager
    def open(self) -> Iterator[IO[str]]:
        with open_bytes(self.path, self.name) as binary:
            try:
                stream = io.TextIOWrapper(binary, self.encoding, newline="\n")
            except LookupError:
                raise UserError(f"--encoding {self.encoding} is unknown. Try utf-8, utf-16, gbk or cp1252.") from None
            try:
                # A lone CR ends a line only in a file without LF. Elsewhere it is part of a text.
                start = stream.read(_HEAD_CHARACTERS)
                stream.seek(0)
                if "\r" in start and "\n" not in start.rstrip("\n"):
                    stream.reconfigure(newline=None)
                if start.startswith("\ufeff"):
                    stream.read(1)
                yield stream
            except UnicodeError:
                raise UserError(
                    f"{self.name} is not valid {self.encoding} at line {self._first_undecodable_line():,}. "
                    "Name its encoding with --encoding, or save it again as UTF-8."
                ) from None

    def _first_undecodable_line(self) -> int:
        with open_bytes(self.path, self.name) as binary:
            lines = io.TextIOWrapper(binary, self.encoding, errors="replace", newline="\n")
            try:
                return next((number for number, line in enumerate(lines, 1) if "\ufffd" in line), 1)
            except UnicodeError:  # UTF-16 without its byte-order mark
                return 1

    def read_line(self, stream: IO[str]) -> str:
        line = stream.readline(MAX_LINE_CHARACTERS + 1)
        if len(line) > MAX_LINE_CHARACTERS:
            raise UserError(
                f"{self.name} has a line of more than {MAX_LINE_CHARACTERS:,} characters. Put each row on its own line."
            )
        return line

    def read_block(self, stream: IO[str], size: int | None = None, *, trim_end: bool = False) -> str:
        """Whole lines, each ending in LF, or "" at the end. trim_end drops empty lines that close the file."""
        block = stream.read(size or BLOCK_CHARACTERS)
        rest = self.read_line(stream)
        block += rest
        if trim_end and not rest:
            block = block.rstrip("\r\n")
        if block and not block.endswith("\n"):
            block += "\n"
        return block.replace("\r\n", "\n") if "\r" in block else block
