"""Shows the user's text in a terminal, and never obeys it: no markup, no escapes, nothing that cannot be printed."""

from collections.abc import Iterable, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text


def literal(console: Console, text: str, style: str = "") -> Text:
    visible = "".join(each if each.isprintable() else " " if each.isspace() else ascii(each)[1:-1] for each in text)
    return Text(visible.encode(console.encoding, "backslashreplace").decode(console.encoding), style)


def print_table(
    console: Console, title: str, headings: Sequence[str], rows: Iterable[Sequence[str]], text_columns: int = 1
) -> None:
    """The columns after the first `text_columns` are numbers."""
    columns = (
        Column(literal(console, heading), justify="left" if index < text_columns else "right", overflow="fold")
        for index, heading in enumerate(headings)
    )
    table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for row in rows:
        table.add_row(*(literal(console, cell) for cell in row))
    console.print("", literal(console, title, "bold"), table, sep="\n")


def print_figures(figures: Iterable[tuple[str, str, str]], tables: Iterable[Any]) -> None:
    """Print the figures and tables that `evaluation.tables` describes."""
    console = Console()
    for name, value, remark in figures:
        console.print(literal(console, f"{name:<18}{value}{f' ({remark})' if remark else ''}"), soft_wrap=True)
    for table in tables:
        title = f"{table.title}. {table.note}" if table.note else table.title
        print_table(console, title, table.headings, table.rows, table.text_columns)
