import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType


class UserError(ValueError):
    """A mistake the user can put right. The message is one line: the cause, then the remedy."""


@contextmanager
def explained(cause: str, remedy: str) -> Iterator[None]:
    """Around a library call on the user's files or settings: whatever it raises becomes one line."""
    try:
        yield
    except UserError:
        raise
    except Exception as error:
        raise UserError(f"{cause}: {one_line(error)}. {remedy}.") from error


def one_line(error: BaseException) -> str:
    return textwrap.shorten(str(error) or type(error).__name__, 300, placeholder=" …").rstrip(".")


def import_extra(module: str, extra: str) -> ModuleType:
    try:
        return import_module(module)
    except ImportError as error:
        raise UserError(f'This needs {module}. In the project\'s folder, run: pip install ".[{extra}]"') from error
