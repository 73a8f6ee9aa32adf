"""Reads Prodigy's exports, in which `answer` says whether a record's `label` or `accept` list holds."""

from collections import Counter, defaultdict
from typing import Any

from hf_textclf.data.table import Table
from hf_textclf.text.values import cell_text, majority, name_key, parsed


def recognises(table: Table) -> bool:
    asks_of_labels = table.has("answer", "label") or table.has("answer", "accept")
    answers = table.sample("answer")
    return asks_of_labels and 2 * sum(name_key(answer) in ("accept", "reject", "ignore") for answer in answers) > len(
        answers
    )


def read(table: Table) -> Table:
    records, texts = table.records(), defaultdict(list)
    for line, record in records.items():  # a text comes again for each annotator, and for each label asked about
        record["answer"] = name_key(cell_text(record.get("answer")))
        texts[record.get("_input_hash") or f"line {line}"].append(line)
    asked = list({record.get("label") for record in records.values()} - {None})
    rows = {}
    for lines in texts.values():
        own = {key: value for key, value in records[lines[0]].items() if key not in ("accept", "answer", "options")}
        rows[lines[0]] = own | {"label": _labels([records[line] for line in lines], asked)}
    return table.rewritten("Prodigy", rows, ["label"])


def _labels(records: list[dict[str, Any]], asked: list[Any]) -> Any:
    accepted = [record for record in records if record.get("answer") == "accept"]
    if choices := [parsed(record["accept"]) for record in accepted if record.get("accept") is not None]:
        return majority(choices)
    yes, no = (
        Counter(each.get("label") for each in records if each.get("answer") == word) for word in ("accept", "reject")
    )
    # A rejection does not say which label is right, unless one label is all that is ever asked about.
    rejected = [f"not {name}" for name in no - yes if asked == [name]]
    return [name for name in yes - no if name] or rejected or None
