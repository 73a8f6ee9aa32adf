"""spaCy: `cats` gives each label 1 or 0, in a record or in the second item of [text, annotations]."""

from hf_textclf.data.table import Table
from hf_textclf.data.values import parsed


def recognises(table: Table) -> bool:
    return any(cell.startswith("{") for name in ("cats", "column_1.cats") for cell in table.sample(name))


def read(table: Table) -> Table:
    rows = table.records()
    names: dict[str, float] = {}
    for row in rows.values():
        given = parsed(row.pop("cats", None) or (row.pop("column_1", None) or {}).get("cats")) or {}
        cats = {name: value for name, value in given.items() if isinstance(value, int | float)}
        row["label"], names = [name for name in cats if cats[name] >= 0.5] if cats else None, names | cats
    if any(row["label"] == [] for row in rows.values()):  # all 0 says that no label applies, and so is multi-label
        table.class_names["label"] = list(names)
    return table.rewritten("spaCy", rows, ["label"])
