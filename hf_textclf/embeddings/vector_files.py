"""Streams word2vec (text or binary), GloVe and fastText .vec files, plain, .gz or .zip."""

import gzip
import re
import statistics
import zipfile
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

import numpy as np

from hf_textclf.errors import UserError, explained

_FASTTEXT_MAGIC = (793712314).to_bytes(4, "little")
_BLOCK = 2**20
_NUMBER = re.compile(rb"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?|[-+]?(nan|inf)", re.IGNORECASE)
_REMEDY = "Give a word2vec, GloVe or fastText .vec file"


class VectorFile:
    """Rows come with their numbers unparsed, because most rows of a large file are never needed."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.width = 0
        self.binary = False
        self.promised_rows: int | None = None
        self.skipped: Counter[str] = Counter()

    def rows(self) -> Iterator[tuple[str, bytes]]:
        self.skipped.clear()
        with explained(f"{self.path} cannot be read", _REMEDY), _opened(self.path) as file:
            first = file.readline(_BLOCK).removeprefix(b"\xef\xbb\xbf")
            if first.startswith(_FASTTEXT_MAGIC):
                raise UserError(f"{self.path} is a native fastText model, not a vector file. Give its .vec file.")
            start = file.tell()
            if header := re.fullmatch(rb"(\d+)[ \t]+(\d+)\s*", first):
                self.promised_rows, self.width = int(header[1]), int(header[2])
                self.binary = re.search(rb"[\x00-\x08\x0e-\x1f]", file.read(4096).partition(b" ")[2]) is not None
                file.seek(start)
                rows = self._binary_rows(file) if self.binary else self._text_rows(file, first_line=2)
            else:
                head = [first, *islice(file, 9)]
                self.width = statistics.mode([_trailing_numbers(line) for line in head if line.strip()] or [0])
                rows = self._text_rows(chain(head, file), first_line=1)
            if self.width < 2:
                raise UserError(f"{self.path} does not start with a word and its numbers. {_REMEDY}.")
            for word, numbers in rows:
                try:
                    yield word.decode(), numbers
                except UnicodeDecodeError:
                    self.skipped["whose word is not valid UTF-8"] += 1

    def parse(self, word: str, numbers: bytes) -> np.ndarray:
        with explained(f"The vector of {word!r} in {self.path} is not all numbers", _REMEDY):
            vector = np.frombuffer(numbers, "<f4") if self.binary else np.array(numbers.split(), np.float32)
        if len(vector) != self.width or not np.isfinite(vector).all():
            raise UserError(f"The vector of {word!r} in {self.path} is not {self.width} finite numbers. Repair it.")
        return vector

    def _text_rows(self, lines: Iterator[bytes] | IO[bytes], first_line: int) -> Iterator[tuple[bytes, bytes]]:
        for number, line in enumerate(lines, first_line):
            line = line.rstrip().replace(b"\t", b" ")
            if line.count(b" ") == self.width:
                word, _, numbers = line.partition(b" ")
                yield word, numbers
            elif line:
                # A word may hold spaces ("at name@domain.com", "route 66"), but not end in a decimal fraction.
                fields = line.split()
                word_fields = fields[: -self.width]
                short = len(fields) + line.startswith(b" ") <= self.width  # the word may itself be a space
                if short or any(b"." in field and _NUMBER.fullmatch(field) for field in word_fields[1:]):
                    raise UserError(
                        f"{self.path} is ragged: line {number:,} has {len(fields) - 1} numbers, not {self.width}. "
                        "Repair that line, or download the file again."
                    )
                yield b" ".join(word_fields), b" ".join(fields[-self.width :])

    def _binary_rows(self, file: IO[bytes]) -> Iterator[tuple[bytes, bytes]]:
        buffer, size = b"", 4 * self.width
        while block := file.read(_BLOCK):
            buffer, start = buffer + block, 0
            while 0 <= (space := buffer.find(b" ", start)) < len(buffer) - size:
                yield buffer[start:space].lstrip(b"\n"), buffer[space + 1 : space + 1 + size]
                start = space + 1 + size
            buffer = buffer[start:]
        if buffer.strip():
            self.skipped["cut short by the end of the file"] += 1


def _trailing_numbers(line: bytes) -> int:
    fields = line.split()[:0:-1]
    return next((count for count, field in enumerate(fields) if not _NUMBER.fullmatch(field)), len(fields))


@contextmanager
def _opened(path: Path) -> Iterator[IO[bytes]]:
    with ExitStack() as stack:
        if path.suffix.lower() != ".zip":
            opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
            yield stack.enter_context(opener(path, "rb"))
            return
        archive = stack.enter_context(zipfile.ZipFile(path))
        names = [name for name in archive.namelist() if not re.search(r"/$|^__MACOSX|readme|licen[cs]e", name, re.I)]
        if len(names) != 1:
            raise UserError(f"{path} holds {len(names)} files ({', '.join(names[:5])}). Unzip it, and give one.")
        yield stack.enter_context(archive.open(names[0]))
