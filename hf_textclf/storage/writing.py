"""Replaces the model in a folder, whole or not at all, and for one run at a time."""

import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from hf_textclf.errors import UserError, explained
from hf_textclf.files import draft_folder, replacing
from hf_textclf.storage.layout import CONFIG_NAME
from hf_textclf.storage.ownership import JOURNAL_NAME

_LOCK_NAME = ".hf-textclf-lock"


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keeps other runs out of the folder, which is made if need be. The thread that holds it may take it again."""
    missing = [each for each in (folder, *folder.parents) if not each.exists()]
    with ExitStack() as stack:
        stack.callback(_remove_if_empty, missing)
        with explained(f"{folder} is not a folder that can be written to", "Give another"):
            folder.mkdir(parents=True, exist_ok=True)
            lock = FileLock(folder.resolve() / _LOCK_NAME, blocking=False, is_singleton=True)
            try:
                stack.enter_context(lock)
            except Timeout:
                raise UserError(f"Another run is writing to {folder}. Let it finish, or give another folder.") from None
        try:
            yield
        finally:
            if lock.lock_counter == 1:
                with suppress(OSError):  # Windows refuses, and filelock removes it there
                    Path(lock.lock_file).unlink()


def replace_model(folder: Path, save: Callable[[Path], None], outdated: Iterable[str] = ()) -> None:
    """`save` fills an empty folder, whose files then move in. Others are left alone, unless named as `outdated`."""
    with locked(folder), draft_folder(folder) as draft:
        save(draft)
        names = {path.name for path in draft.iterdir()}
        for name in names:
            with (draft / name).open("rb+") as file:
                os.fsync(file.fileno())  # a full disk shows here at the latest, while the old model is whole
            if (folder / name).exists():
                shutil.copymode(folder / name, draft / name)
        outdated = set(outdated) - names
        with replacing(folder / JOURNAL_NAME) as journal:
            journal.write_text("\n".join(names | outdated), "utf-8")
        # The config goes first and comes last, so a mixture of two models never loads.
        for name in (CONFIG_NAME, *outdated):
            (folder / name).unlink(missing_ok=True)
        for name in sorted(names, key=lambda name: name == CONFIG_NAME):
            (draft / name).replace(folder / name)
        (folder / JOURNAL_NAME).unlink()


def _remove_if_empty(folders: list[Path]) -> None:
    with suppress(OSError):
        for folder in folders:
            folder.rmdir()
