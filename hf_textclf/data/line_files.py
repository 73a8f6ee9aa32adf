"""Files with one text a line: plain, or with fastText's __label__ words."""

import re
from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from hf_textclf.data.decoding import TextFile
from hf_textclf.data.table import Table, numbered

FASTTEXT = "fastText"
# Tutorials often write "__label__1 , text", with a comma that belongs to neither.
_LABEL = re.compile(r"(?<!\S)__label__(\S*[^\s,]),?(?:\s+,(?!\S))?\s*")


def looks_like_fasttext(head: str) -> bool:
    lines = [line for line in head.split("\n", 200)[:-1] if line.strip()]
    return sum(bool(_LABEL.search(line)) for line in lines) * 2 >= max(1, len(lines))


def _line_blocks(file: TextFile) -> Iterator[pa.Array]:
    with file.open() as stream:
        while block := stream.read_block():
            yield pc.split_pattern(pa.scalar(block).cast(pa.string()), "\n").values[:-1]


def read_plain_lines(file: TextFile, has_header: bool) -> Table:
    skipped = int(has_header)
    blocks = (lines if index else lines[skipped:] for index, lines in enumerate(_line_blocks(file)))
    parts = (pa.table({"text": lines}) for lines in blocks)
    return Table(file.name, "plain lines", numbered(parts, 1 + skipped), file.encoding, row_word="line")


def read_fasttext(file: TextFile) -> Table:
    parts = (_split_labels(lines.to_pylist()) for lines in _line_blocks(file))
    return Table(file.name, FASTTEXT, numbered(parts), file.encoding, row_word="line")


def _split_labels(lines: list[str]) -> pa.Table:
    pieces = [_LABEL.split(line) for line in lines]  # text and labels by turns
    texts = pa.array(["".join(line[::2]).strip() for line in pieces], pa.string())
    return pa.table({"text": texts, "label": pa.array([line[1::2] for line in pieces], pa.list_(pa.string()))})
