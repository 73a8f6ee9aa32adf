"""JSON Lines, and JSON documents that hold a table."""

import json
from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.json

from hf_textclf.data.decoding import TextFile, count_lines
from hf_textclf.data.messages import listed_quoted
from hf_textclf.data.table import CHUNK_ROWS, Table, numbered, to_cells, unique_names
from hf_textclf.errors import UserError

# Not strict: a raw tab inside a string can only mean a tab.
_decode = json.JSONDecoder(strict=False).decode
_SCHEMA_LINES = 200


def starts_like_json(head: str) -> bool:
    """For a file whose name does not tell. A text such as '[sic] it was fine' is no JSON."""
    first = head.lstrip().partition("\n")[0].strip()
    return first in ("[", "{") or first.replace(" ", "").startswith(('[{"', '{"')) or first == "[{"


def read_json(file: TextFile) -> Table:
    if _has_record_per_line(file.head):
        return Table(file.name, "JSON Lines", numbered(_line_blocks(file)), file.encoding, row_word="line")
    with file.open() as stream:
        document = stream.read_block(-1).decode()
    records = _records_in(_parse(document, file.name, 1), file.name)
    parts = (_to_table(records[start : start + CHUNK_ROWS]) for start in range(0, len(records), CHUNK_ROWS))
    return Table(file.name, "JSON", numbered(parts), file.encoding, row_word="record")


def _has_record_per_line(head: str) -> bool:
    first, _, rest = head.strip().partition("\n")
    first = first.strip()
    return bool(rest) and (first[0] + first[-1] in ("{}", "[]", '""') or first[0] == rest.lstrip()[0] == "{")


def _parse(text: str, name: str, line: int) -> Any:
    try:
        return _decode(text)
    except json.JSONDecodeError as error:
        cause = f"line {line + error.lineno - 1}, column {error.colno}: {error.msg.removesuffix(' at')}"
    except (RecursionError, ValueError):
        cause = f"line {line}: a value is too deeply nested or too long"
    raise UserError(f"{name} has broken JSON at {cause}. Mend or remove that line.")


def _line_blocks(file: TextFile) -> Iterator[pa.Table]:
    # pyarrow gets the types from us, since by itself it would turn the string "2024-01-02" into a timestamp.
    schema = _parse_lines(file.head.split("\n")[:-1][:_SCHEMA_LINES], file.name, 1).schema
    line = 1
    with file.open() as stream:
        while block := stream.read_block(trim_end=True):
            cells = _parse_regular(block, schema)
            if cells is None:
                cells = _parse_lines(block.decode().split("\n")[:-1], file.name, line)
                schema = cells.schema
            line += len(cells)
            yield cells


def _parse_regular(block: bytes, schema: pa.Schema) -> pa.Table | None:
    """pyarrow's fast reading of a block, or None unless each line is one object that fits the schema."""
    if not block.startswith(b"{"):
        return None
    try:
        cells = pyarrow.json.read_json(
            pa.BufferReader(block),
            pyarrow.json.ReadOptions(use_threads=False, block_size=len(block) + 1),
            pyarrow.json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="error"),
        )
        cells.validate(full=True)  # an escape can spell half of an emoji
    except pa.ArrowException:
        return None
    return cells if len(cells) == count_lines(block) else None


def _parse_lines(lines: list[str], name: str, first: int) -> pa.Table:
    return _to_table([_parse(line, name, number) if line.strip() else None for number, line in enumerate(lines, first)])


def _records_in(document: Any, name: str) -> list[Any]:
    """The rows of a list, of an object around one list of records, or of an object of columns as pandas writes."""
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document]
    if isinstance(document.get("columns"), list) and isinstance(document.get("data"), list):
        return [dict(zip(document["columns"], _as_record(row).values(), strict=False)) for row in document["data"]]
    tables = [
        key for key, value in document.items() if value and isinstance(value, list) and isinstance(value[0], dict)
    ]
    if len(tables) > 1:
        raise UserError(f"{name} holds several tables: {listed_quoted(tables)}. Save each as a file of its own.")
    if tables:
        return document[tables[0]]
    values = list(document.values())
    if all(isinstance(value, list) for value in values):
        if len(set(map(len, values))) > 1:
            raise UserError(f"The lists in {name} differ in length. Save it as a list of records, one for each text.")
        return [dict(zip(document, row, strict=True)) for row in zip(*values, strict=True)]
    if all(isinstance(value, dict) for value in values):
        if not all(key.isdecimal() for key in values[0]):
            return values  # records under their ids
        rows = dict.fromkeys(row for column in values for row in column)
        return [{key: column.get(row) for key, column in document.items()} for row in rows]
    return [document]


def _as_record(value: Any) -> dict[str, Any]:
    if isinstance(value, dict):
        return value
    if isinstance(value, list):
        return dict(zip(unique_names([""] * len(value)), value, strict=True))
    return {} if value is None else {"text": value}


def _to_table(values: list[Any]) -> pa.Table:
    records = [_as_record(value) for value in values]
    keys = list(dict.fromkeys(key for record in records for key in record)) or ["text"]
    return to_cells({key: [record.get(key) for record in records] for key in keys})
