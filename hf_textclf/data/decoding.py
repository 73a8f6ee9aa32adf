"""A file's bytes as text."""

import codecs
import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import IO, cast

import chardet
import numpy as np
import pyarrow as pa

from hf_textclf.data.messages import first_line
from hf_textclf.data.options import MAX_LINE_SIZE
from hf_textclf.errors import UserError

# Left to choose among every encoding, chardet misreads short cp1252 files. GB18030 includes GBK.
LIKELY_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "gb18030", "cp1252")
BLOCK_SIZE = 7_000_000  # about as much text as prediction takes at a time
_HEAD_SIZE = 200_000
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
    """The lines that are not ASCII, however late they come. Among many English ones, GBK passes for cp1252."""
    evidence = b""
    while len(evidence) < _EVIDENCE_BYTES and (stretch := stream.read(4096) + stream.readline(_EVIDENCE_BYTES)):
        if b"\0" in stretch:  # UTF-16 or binary, which has no lines to pick from
            evidence += stretch
        elif not stretch.isascii():
            evidence += b"".join(line for line in stretch.splitlines(keepends=True) if not line.isascii())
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
        with self.open() as lines:
            return lines.read_block(_HEAD_SIZE).decode()

    @contextmanager
    def open(self) -> Iterator["Utf8Lines"]:
        with open_bytes(self.path, self.name) as binary:
            try:
                text = io.TextIOWrapper(binary, self.encoding, newline="\n")
            except LookupError:
                raise UserError(f"--encoding {self.encoding} is unknown. Try utf-8, utf-16, gbk or cp1252.") from None
            try:
                yield Utf8Lines(_from_the_start(text, binary), self.name)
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


def _from_the_start(text: io.TextIOWrapper, binary: IO[bytes]) -> IO[str] | IO[bytes]:
    """The stream to read, placed after any byte-order mark."""
    start = text.read(_HEAD_SIZE)
    text.seek(0)
    # A lone CR ends a line only in a file without LF. Elsewhere it is part of a text.
    if "\r" in start and "\n" not in start.rstrip("\n"):
        text.reconfigure(newline=None)
    elif codecs.lookup(text.encoding).name in ("utf-8", "utf-8-sig"):
        # Arrow wants UTF-8 too. Decoding and encoding again would be a third of the reading time.
        binary.seek(3 if binary.read(3) == codecs.BOM_UTF8 else 0)
        return binary
    if start.startswith("\ufeff"):
        text.read(1)
    return text


class Utf8Lines:
    """Reads whole lines as valid UTF-8, with LF for CRLF."""

    def __init__(self, stream: IO[str] | IO[bytes], name: str) -> None:
        self._stream = stream
        self._name = name

    def read_line(self) -> str:
        return self._rest_of_line().decode().replace("\r\n", "\n")

    def read_block(self, size: int | None = None, *, trim_end: bool = False) -> bytes:
        """Lines that each end in LF: all for a size of -1, none at the end. trim_end drops closing empty lines."""
        block = _as_utf8(self._stream.read(size or BLOCK_SIZE))
        rest = self._rest_of_line()
        block += rest
        if trim_end and not rest:
            block = block.rstrip(b"\r\n")
        if block and not block.endswith(b"\n"):
            block += b"\n"
        try:
            pa.scalar(block).cast(pa.string())
        except pa.ArrowInvalid:
            raise UnicodeError from None
        return block.replace(b"\r\n", b"\n") if b"\r" in block else block

    def _rest_of_line(self) -> bytes:
        line = self._stream.readline(MAX_LINE_SIZE + 1)
        if len(line) > MAX_LINE_SIZE:
            raise UserError(
                f"{self._name} has a line of over {MAX_LINE_SIZE // 10**6} MB. Put each row on its own line."
            )
        return _as_utf8(line)


def _as_utf8(piece: str | bytes) -> bytes:
    return piece.encode() if isinstance(piece, str) else piece


def count_lines(block: bytes) -> int:
    """Several times as fast as bytes.count."""
    return int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))
