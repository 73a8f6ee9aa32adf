"""Renders self-contained HTML pages, and writes them whole and never over someone else's file."""

from functools import cache
from pathlib import Path
from typing import Any

from hf_textclf.errors import UserError
from hf_textclf.files import replacing
from hf_textclf.storage.ownership import PAGE_SIGNATURE


def render(template: str, **values: Any) -> str:
    """`template` is a path within the package. Every value is escaped."""
    return _environment().get_template(template).render(**values)


def is_our_page(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return PAGE_SIGNATURE.encode() in file.read(256)


def check_writable(path: Path) -> None:
    if not path.parent.is_dir():
        raise UserError(f"There is no folder {path.parent} for {path.name}. Create it, or give another path.")
    if path.exists() and not is_our_page(path) and not (path.is_file() and path.stat().st_size == 0):
        raise UserError(f"{path} is not a page that hf-textclf wrote, so it was kept. Move it, or give another path.")


def write_page(path: Path, page: str) -> None:
    check_writable(path)
    try:
        with replacing(path) as draft:
            draft.write_text(page, "utf-8", errors="replace")
    except OSError as error:
        raise UserError(f"Cannot write {path}: {error.strerror or error}. Give another path.") from None


@cache
def _environment() -> Any:
    # The predict-only install explains words, but has no Jinja.
    from jinja2 import Environment, FileSystemLoader, StrictUndefined
    from markupsafe import Markup

    loader = FileSystemLoader(Path(__file__).parents[1])
    pages = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    pages.globals["signature"] = Markup(PAGE_SIGNATURE)
    return pages
