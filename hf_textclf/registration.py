"""Registers the models with the Auto classes as soon as transformers is imported, whether before or after this."""

import sys
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType

from wrapt import register_post_import_hook

# One of these may be what imports transformers. Half-imported, it cannot be registered, so that waits for its end.
_DEFINITIONS = {
    f"hf_textclf.{folder}.{path.stem}"
    for folder in ("models", "fast")
    for path in (Path(__file__).parent / folder).glob("[!_]*.py")
}
_unfinished = {"transformers", *_DEFINITIONS}


def register_when_possible() -> None:
    for name in sorted(_unfinished):
        register_post_import_hook(_note_import, name)


def _note_import(module: ModuleType) -> None:
    _unfinished.discard(module.__name__)
    waiting = any(name == "transformers" or name in sys.modules for name in [*_unfinished])
    if not waiting and find_spec("torch"):
        import_module("hf_textclf.models.registry")
        import_module("hf_textclf.fast.switch")
