"""Reads spaCy's `cats`, which give each label 1 or 0: in a record, in [text, annotations], or in v2's `paragraphs`."""

from typing import Any

from hf_textclf.data.table import Table
from hf_textclf.errors import explained
from hf_textclf.text.values import parsed


def recognises(table: Table) -> bool:
    if table.has("sentences", "cats") or any('"cats"' in cell for cell in table.sample("paragraphs")):
        return True
    return any(cell.startswith("{") for name in ("cats", "column_1.cats") for cell in table.sample(name))


def read(table: Table) -> Table:
    are_documents, are_paragraphs = table.has("paragraphs"), table.has("sentences", "cats")
    rows = table.records()
    with explained(f"{table.name} is not as spaCy writes it", "Give each text with its `cats`"):
        if are_documents:
            rows = dict(enumerate((parsed(each) for row in rows.values() for each in row["paragraphs"] or []), 1))
        if are_documents or are_paragraphs:
            rows = {line: _from_paragraph(row) for line, row in rows.items()}
    names: dict[str, float] = {}
    for row in rows.values():
        given = parsed(row.pop("cats", None) or (row.pop("column_1", None) or {}).get("cats")) or {}
        cats = {name: value for name, value in given.items() if isinstance(value, int | float)}
        row["label"] = [name for name in cats if cats[name] >= 0.5] if cats else None
        names |= cats
    if any(row["label"] == [] for row in rows.values()):  # all 0 says that no label applies, and so is multi-label
        table.class_names["label"] = list(names)
    return table.rewritten("spaCy", rows, ["label"])


def _from_paragraph(paragraph: dict[str, Any]) -> dict[str, Any]:
    """Convert a v2 paragraph to a record. One without `raw` has only its tokens."""
    tokens = (token for sentence in paragraph.get("sentences") or [] for token in parsed(sentence)["tokens"])
    words = (token["orth"] + ("" if token.get("space") in ("", False) else " ") for token in tokens)
    cats = {each["label"]: each["value"] for each in map(parsed, paragraph.get("cats") or [])}
    return {"text": paragraph.get("raw") or "".join(words).strip(), "cats": cats}
