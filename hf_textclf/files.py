"""Where cached files go, and writing a file whole or not at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import mkdtemp

_DRAFT_PREFIX = ".hf-textclf-draft-"


def cache_folder() -> Path:
    """HF_TEXTCLF_CACHE, or else a folder in Hugging Face's home. It may not exist yet, and may be read-only."""
    home = os.environ.get("HF_HOME") or Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "huggingface")
    return Path(os.environ.get("HF_TEXTCLF_CACHE") or Path(home, "hf_textclf")).expanduser()


@contextmanager
def draft_folder(parent: Path) -> Iterator[Path]:
    """An empty hidden folder that goes when the block ends. Those that killed processes left in `parent` go too."""
    from filelock import FileLock, Timeout  # it would add 40 ms to the start of every prediction

    for lock in parent.glob(f"{_DRAFT_PREFIX}*/lock"):
        with suppress(Timeout, OSError), FileLock(lock, blocking=False):
            if (lock.parent / "files").exists():  # else its owner has yet to take the lock
                shutil.rmtree(lock.parent)
    home = Path(mkdtemp(prefix=_DRAFT_PREFIX, dir=parent))
    try:
        with FileLock(home / "lock"):
            (home / "files").mkdir()
            yield home / "files"
    finally:
        shutil.rmtree(home, ignore_errors=True)


def move_into_place(draft: Path, target: Path) -> None:
    """The file that is replaced may hold private texts, so its permissions carry over."""
    with draft.open("rb+") as file:
        os.fsync(file.fileno())
    if target.exists():
        shutil.copymode(target, draft)
    draft.replace(target)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A path to write to, which takes the place of `path` if the block ends without an error."""
    target = path.resolve()
    with draft_folder(target.parent) as folder:
        yield folder / target.name
        move_into_place(folder / target.name, target)
