"""Entity annotations, from any tool, are refused: they label parts of texts."""

import re
from typing import NoReturn

from hf_textclf.data.column_names import LABEL_NAMES, is_named
from hf_textclf.data.table import Table
from hf_textclf.errors import UserError

RANK = 0
_SPAN = re.compile(r"""\[\W{0,2}[\[(]\d+, ?\d+, ?\\?["']|\[.{0,200}"start(_offset)?\\?": \d""")


def recognises(table: Table) -> bool:
    names = [name for name in table.first.cells.column_names if name != "annotations"]
    labels = {name for name in names if is_named(name, LABEL_NAMES) or name in ("cats", "accept")}
    spans = {name for name in labels | {"entities", "spans"} if any(map(_SPAN.match, table.sample(name)))}
    return bool(spans) and labels <= spans and not table.has("answer", "accept")


def read(table: Table) -> NoReturn:
    raise UserError(f"{table.name} marks spans (entities) within texts. Classification needs labels of whole texts.")
