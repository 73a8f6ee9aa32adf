"""Reads Label Studio's exports: JSON with a task a record, or CSV and JSON-MIN with an annotation a row."""

from collections import defaultdict
from typing import Any

from hf_textclf.data.exports import spans
from hf_textclf.data.table import Table
from hf_textclf.errors import UserError, explained
from hf_textclf.text.values import cell_text, majority, parsed

_BOOKKEEPING = {"annotation_id", "annotator", "created_at", "updated_at", "lead_time", "agreement", "history"}


def recognises(table: Table) -> bool:
    return (
        table.has("data", "annotations")
        or table.has("data", "completions")
        or table.has("annotation_id", "annotator", "id")
    )


def read(table: Table) -> Table:
    with explained(f"{table.name} is not as Label Studio writes it", "Export it again as JSON or CSV"):
        rows, controls = (_from_annotations if table.has("annotation_id") else _from_tasks)(table.records())
    if not rows or not (controls or table.has("annotation_id")):
        raise UserError(f"{table.name} has no choices for whole texts, only spans or nothing. Export a classification.")
    return table.rewritten("Label Studio", rows, controls)


def _from_tasks(tasks: dict[int, dict[str, Any]]) -> tuple[dict[int, dict[str, Any]], list[str]]:
    """Return a row for each task, and the names of the controls that gave labels."""
    rows = {}
    controls: dict[str, None] = {}
    for line, task in tasks.items():
        annotations = map(parsed, parsed(task.get("annotations") or task.get("completions")) or [])
        done = [each for each in annotations if not (each.get("was_cancelled") or each.get("skipped"))]
        done = [each for each in done if each.get("ground_truth")] or done
        answers = [
            {
                part.get("from_name"): labels
                for part in each.get("result") or []
                if (labels := _labels(part.get("value")))
            }
            for each in done
        ]
        controls |= {name: None for answer in answers for name in answer}
        rows[line] = {"id": task.get("id"), **parsed(task["data"])}, answers
    for row, answers in rows.values():
        for name in controls:  # a field of the data gives way to a control of its name, as in the CSV export
            row |= ({f"_data_{name}": row[name]} if name in row else {}) | {
                name: majority([each.get(name, []) for each in answers])
            }
    return {line: row for line, (row, _) in rows.items()}, list(controls)


def _from_annotations(rows: dict[int, dict[str, Any]]) -> tuple[dict[int, dict[str, Any]], list[str]]:
    """Merge the annotations of each task into one row, and return the rows and the controls."""
    tasks = defaultdict(list)
    for line, row in rows.items():
        tasks[row["id"]].append(line)
    names = [name for name in next(iter(rows.values())) if name not in _BOOKKEEPING]
    controls = [name for name in names if any(_labels(parsed(row.get(name))) for row in rows.values())]
    of_spans = {name for name in names if any(spans.holds_spans(row.get(name)) for row in rows.values())}
    names = [name for name in names if name in controls or name not in of_spans]
    if of_spans and len(names) <= 2:  # only the id and the text are left
        return {}, []

    def agreed(name: str, lines: list[int]) -> Any:
        cells = [rows[line].get(name) for line in lines if cell_text(rows[line]["annotation_id"])]
        if name in controls:  # where one choice stands as it is
            return majority([_labels(parsed(cell)) or ([cell] if cell else []) for cell in cells])
        winners = majority([[cell_text(cell)] for cell in cells]) if len(cells) > 1 else None
        return (winners or [None])[0] if len(cells) > 1 else rows[lines[0]].get(name)

    return {lines[0]: {name: agreed(name, lines) for name in names} for lines in tasks.values()}, controls


def _labels(value: Any) -> Any:
    """Return the labels, or the number, that a result gives the whole text. None for a span."""
    value = parsed(value[0]) if isinstance(value, list) and value else value
    if not isinstance(value, dict) or value.get("start") is not None:
        return None
    paths = ["/".join(path) for path in value.get("taxonomy") or []]
    ratings = [] if value.get("rating") is None else [value["rating"]]
    numbers = [] if value.get("number") is None else [float(value["number"])]  # JavaScript writes 3.0 as 3
    return value.get("choices") or paths or ratings or numbers
