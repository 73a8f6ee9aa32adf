"""Streams texts from a pipe as they arrive. This imports without pyarrow."""

import io
import json
import re
from collections.abc import Iterator
from typing import Any

from hf_textclf.data.column_names import evident_delimiter
from hf_textclf.data.decoding import detect_encoding
from hf_textclf.data.options import MAX_TEXT_CHARACTERS, ReadOptions
from hf_textclf.errors import UserError, explained
from hf_textclf.text.values import cell_text

# gzip, workbooks, Parquet, UTF-16, JSON, fastText, and lines that end in CR
_NOT_PLAIN = re.compile(
    rb'\A(\x1f\x8b|PK\x03|\xd0\xcf\x11|PAR1|\xff\xfe|\xfe\xff|\s*[\[{]\s*(["{\[]|$)|[^\n]*\r[^\n]+\Z)|\0|__label__'
)


def arriving_texts(pipe: Any, options: ReadOptions) -> Iterator[list[Any]] | None:
    """Stream batches of texts or pairs from plain lines or JSON Lines.

    Returns None, having consumed nothing, for any other format, which needs `read_rows`.
    """
    start = pipe.peek(1).removeprefix(b"\xef\xbb\xbf") if hasattr(pipe, "peek") else b"\0"
    if options.header or (options.text_column, options.text_pair_column, options.delimiter) != (None, None, None):
        return None
    sides = [options.as_trained.get(role) or [role] for role in ("text", "text_pair")]
    sides = sides[: 1 + ("text_pair" in options.as_trained)]
    first = start.partition(b"\n")[0].strip()
    if options.format in (None, "json") and re.fullmatch(rb"\{.*\}", first) and b"[{" not in first.replace(b" ", b""):
        with explained("Standard input has broken JSON at line 1", "Mend or remove that line"):
            record = json.loads(first.decode(errors="replace"), strict=False)
        if all(isinstance(record.get(name), str) for side in sides for name in side):
            return ([_inputs(line, sides) for line in lines] for lines in _lines(pipe, options.encoding))
    is_table = _NOT_PLAIN.search(start) or evident_delimiter(start.decode(errors="replace"), options)
    is_plain = options.format == "lines" or (options.format is None and not is_table)
    return _lines(pipe, options.encoding) if is_plain and b"\0" not in start and len(sides) == 1 else None


def _lines(pipe: Any, encoding: str | None) -> Iterator[list[str]]:
    while block := pipe.read1(1 << 20):
        block += b"" if block.endswith(b"\n") else pipe.readline(4 * MAX_TEXT_CHARACTERS)
        if len(block) > 4 * MAX_TEXT_CHARACTERS:
            raise UserError(f"A line of standard input has over {MAX_TEXT_CHARACTERS:,} characters. Shorten it.")
        encoding = encoding or (None if block.isascii() else detect_encoding(io.BytesIO(block)))
        with explained("Cannot read standard input", "Name its encoding with --encoding"):
            text = block.decode(encoding or "utf-8")
        yield text.removeprefix("\ufeff").replace("\r\n", "\n").removesuffix("\n").split("\n")


def _inputs(line: str, sides: list[list[str]]) -> str | tuple[str, ...]:
    with explained("Standard input has a line that is no JSON object", "Mend or remove it"):
        record = json.loads(line.strip() or "{}", strict=False)
        texts = tuple(" ".join(filter(None, (cell_text(record.get(name)) for name in side))) for side in sides)
    return texts if len(texts) > 1 else texts[0]
