"""Renders self-contained HTML pages, and writes them whole and never over someone else's file."""

import tempfile
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from hf_textclf.errors import UserError

_SIGNATURE = '<meta name="generator" content="hf-textclf">'


def render(template: str, **values: Any) -> str:
    """`template` is a path within the package. Every value is escaped."""
    return _environment().get_template(template).render(signature=Markup(_SIGNATURE), **values)


def is_our_page(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return _SIGNATURE.encode() in file.read(256)


def check_writable(path: Path) -> None:
    if not path.parent.is_dir():
        raise UserError(f"There is no folder {path.parent} for {path.name}. Create it, or give another path.")
    if path.exists() and not is_our_page(path) and not (path.is_file() and path.stat().st_size == 0):
        raise UserError(f"{path} is not a page that hf-textclf wrote, so it was kept. Move it, or give another path.")


def write_page(path: Path, page: str) -> None:
    check_writable(path)
    target = path.resolve()
    try:
        with tempfile.TemporaryDirectory(prefix=".hf-textclf-", dir=target.parent) as folder:
            draft = Path(folder) / "page"
            draft.write_text(page, "utf-8", errors="replace")
            if target.exists():  # the page holds the user's texts, so it stays as private as they made it
                draft.chmod(target.stat().st_mode)
            draft.replace(target)
    except OSError as error:
        raise UserError(f"Cannot write {path}: {error.strerror or error}. Give another path.") from None


@cache
def _environment() -> Environment:
    loader = FileSystemLoader(Path(__file__).parents[1])
    return Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
