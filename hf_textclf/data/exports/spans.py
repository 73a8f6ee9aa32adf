"""Refuses entity annotations, from any tool: they label parts of texts."""

import ast
from contextlib import suppress
from typing import Any, NoReturn

from hf_textclf.data.column_names import LABEL_NAMES, is_named
from hf_textclf.data.table import Table
from hf_textclf.errors import UserError
from hf_textclf.text.values import parsed

RANK = 0


def recognises(table: Table) -> bool:
    names = [name for name in table.first.cells.column_names if name != "annotations"]
    labels = {name for name in names if is_named(name, LABEL_NAMES) or name in ("cats", "accept")}
    spans = {name for name in labels | {"entities", "spans"} if any(map(holds_spans, table.sample(name)))}
    return bool(spans) and labels <= spans and not table.has("answer", "accept")


def read(table: Table) -> NoReturn:
    raise UserError(f"{table.name} marks spans (entities) within texts. Classification needs labels of whole texts.")


def holds_spans(cell: Any) -> bool:
    """Whether a cell is a list of [start, end, label], or of objects with a start, as JSON or as Python prints it."""
    match parsed(items[0]) if isinstance(items := _literal(cell), list) and items else None:
        case [int() | str() as start, int() | str() as end, str()]:
            return f"{start}{end}".isdecimal()
        case {"start": int()} | {"start_offset": int()}:
            return True
    return False


def _literal(cell: Any) -> Any:
    if isinstance(cell := parsed(cell), str) and cell.startswith(("[(", "[[", "[{")):
        with suppress(SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
            return ast.literal_eval(cell)
    return cell
