"""hf-textclf inspect: what training would see in the data."""

import json
from collections.abc import Iterable
from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

from hf_textclf.data.inspection import inspect_data
from hf_textclf.data.messages import listed
from hf_textclf.data.options import ReadOptions

_MOST_LABELS = 30


def run(data: str, options: ReadOptions, as_json: bool) -> None:
    facts = inspect_data(data, options)
    if as_json:
        print(json.dumps(facts))
        return
    console = Console()
    splits = facts["splits"]
    summaries = [_summary(split) for split in splits.values()]
    rows = [[key, *(summary[key] for summary in summaries)] for key in summaries[0]]
    console.print(_table(["", *splits], rows, console.encoding))
    if facts["labels"]:
        console.print(_table(["Label", *splits], _label_rows(splits), console.encoding))
    if examples := facts["conflicts"]["examples"]:
        rows = [[example["text"], " / ".join(map(str, example["labels"]))] for example in examples]
        console.print(_table(["Text with conflicting labels", "Labels"], rows, console.encoding))
    for overlap in facts["overlap"]:
        first, second = overlap["splits"]
        console.print(Text(f"Rows of {second} whose text is also in {first}: {overlap['rows']:,}"))
    for problem in facts["problems"]:
        console.print(_literal(f"Training would stop: {problem}", console.encoding), soft_wrap=True)


def _summary(split: dict[str, Any]) -> dict[str, str]:
    skipped = [
        f"{tally['count']:,} {reason} (first at {listed(tally['first_lines'])})"
        for reason, tally in split["skipped"].items()
    ]
    summary = {
        "Source": split["name"],
        "Format": split["format"] + ("" if split["has_header"] else ", no header"),
        "Encoding": split["encoding"] or "-",
        "Columns": listed(split["columns"], 12),
        "Text from": listed(split["text_columns"], 12),
        "Labels from": listed(split["label_columns"], 12),
        "Problem type": split["problem_type"],
        "Rows": f"{split['rows']:,}",
        "Rows skipped": "; ".join(skipped) or "0",
        "Characters per text": _spread(split["characters"]),
        "Duplicate rows": f"{split['duplicates']:,}",
        "Texts with conflicting labels": f"{split['conflicts']['texts']:,}",
    }
    return summary | ({"Values": _spread(split["values"])} if "values" in split else {})


def _spread(distribution: dict[str, float]) -> str:
    return ", ".join(f"{name} {value:,.6g}" for name, value in distribution.items())


def _label_rows(splits: dict[str, dict[str, Any]]) -> list[list[str]]:
    counts = splits["train"]["labels"]
    names = dict.fromkeys(name for split in splits.values() for name in split["labels"])
    commonest = sorted(names, key=lambda name: -counts.get(name, 0))

    def share(split: dict[str, Any], name: str) -> str:
        count = split["labels"].get(name, 0)
        return f"{count:,} ({count / split['rows']:.1%})"

    rows = [[name, *(share(split, name) for split in splits.values())] for name in commonest[:_MOST_LABELS]]
    if len(names) > _MOST_LABELS:
        rows.append([f"{len(names) - _MOST_LABELS:,} more: see --json"])
    return rows


def _table(headings: list[str], rows: Iterable[list[str]], encoding: str) -> Table:
    table = Table()
    for heading in headings:
        table.add_column(heading, overflow="fold")
    for row in rows:
        table.add_row(*(_literal(cell, encoding) for cell in row))
    return table


def _literal(text: str, encoding: str) -> Text:
    """The user's text, shown and never obeyed: no markup, no terminal escapes, nothing that cannot be printed."""
    visible = "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)
    return Text(visible.encode(encoding, "backslashreplace").decode(encoding))
