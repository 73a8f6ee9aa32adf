"""Converts single values to names and text. It imports without pyarrow."""

import datetime
import json
import math
import re
import unicodedata
from contextlib import suppress
from typing import Any

# How spreadsheets, pandas and databases write a missing value, as `name_key` gives it.
MISSING = frozenset({"", "-", "na", "n/a", "#n/a", "nan", "nat", "none", "null"})


def name_key(name: str) -> str:
    """Return a key that is equal for spellings that differ only in letter case, character width or spacing."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def split_camel_case(name: str) -> str:
    """Turn "reviewText" into "review Text"."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)


def plain_value(value: Any) -> Any:
    """Convert NumPy, torch and pandas values to Python's own, with None for every kind of missing value."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, set | frozenset):
        return sorted(map(plain_value, value), key=str)
    if isinstance(value, list | tuple):
        return [plain_value(item) for item in value]
    if isinstance(value, dict):
        return {key: plain_value(item) for key, item in value.items()}
    is_missing = (isinstance(value, float) and math.isnan(value)) or type(value).__name__ in ("NAType", "NaTType")
    return None if is_missing else value


def cell_text(value: Any) -> str:
    """Format a value as a person would type it: 1.0 is "1", and a missing value is ""."""
    match value if isinstance(value, str) else plain_value(value):
        case None:
            return ""
        case float(number) if number.is_integer():
            return str(int(number))
        case bytes(raw):
            return raw.decode("utf-8", "backslashreplace")
        case datetime.date() | datetime.time() as moment:
            return moment.isoformat()
        case plain:
            text = json.dumps(plain, ensure_ascii=False, default=str) if isinstance(plain, list | dict) else str(plain)
    # Half of an emoji, which cut-off tweets hold as a JSON escape, has no UTF-8 form.
    return text.encode("utf-8", "replace").decode()


def parsed(cell: Any) -> Any:
    """Parse a cell that holds a JSON list or object. Any other cell is returned as it is."""
    with suppress(ValueError, RecursionError):
        return json.loads(cell) if isinstance(cell, str) and cell.startswith(("[", "{")) else cell
    return cell


def majority(answers: list[list[Any]]) -> Any:
    """Return the labels that over half of the annotators gave, or the mean of numbers. None if they disagree."""
    given = [label for answer in answers for label in answer]
    if any(isinstance(label, float) for label in given):
        return sum(given) / len(given)
    agreed = [label for label in dict.fromkeys(given) if 2 * given.count(label) > len(answers)]
    return agreed or ([] if 2 * answers.count([]) > len(answers) else None)
