"""The output folder: what may be written there, and what can be resumed."""

import json
import logging
import os
import shutil
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from safetensors import SafetensorError
from transformers import CONFIG_NAME

from hf_textclf.errors import UserError, one_line
from hf_textclf.publishing.saving import check_replaceable
from hf_textclf.storage.summary import SUMMARY_NAME, Summary

logger = logging.getLogger(__name__)

RECORD_NAME = "unfinished_run.json"


class RunFolder:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser()
        self.record = self.path / RECORD_NAME

    def check(self, resume: bool, overwrite: bool) -> None:
        """Refuse, before any work is done, to write over what the user did not give up."""
        existing = next(each for each in (self.path, *self.path.absolute().parents) if each.exists())
        if not existing.is_dir() or not os.access(existing, os.W_OK):
            raise UserError(f"{existing} is not a folder that can be written to. Give another --output.")
        if self.record.exists():
            if not resume and not overwrite:
                raise UserError(f"{self.path} holds an unfinished run. Add --resume, or --overwrite to start again.")
        elif self._checkpoints():
            raise UserError(f"{self.path} holds checkpoints of another program. Move them, or give another --output.")
        elif (self.path / CONFIG_NAME).exists() and not (overwrite or (resume and (self.path / SUMMARY_NAME).exists())):
            raise UserError(f"{self.path} already holds a model. Add --overwrite, or give another --output.")
        else:
            check_replaceable(self.path)

    def open(self, identity: dict[str, Any], resume: bool, overwrite: bool) -> Summary | None:
        """Check that this run may use the folder. Returns its summary if it is resumed but had finished."""
        self.check(resume, overwrite)
        if resume and self.record.exists():
            self._check_same_run(identity, json.loads(self.record.read_text("utf-8")))
        elif resume and not overwrite and (summary := Summary.load(self.path)):
            self._check_same_run(identity, summary.identity)
            logger.info("The run in %s had already finished.", self.path)
            return summary
        return None

    def begin(self, identity: dict[str, Any], resume: bool, processes: int = 1) -> None:
        """Leave only checkpoints that are whole and belong to this run."""
        self.path.mkdir(parents=True, exist_ok=True)
        for checkpoint in self._checkpoints():
            writers = _processes_that_wrote(checkpoint)
            if not resume or writers < processes:
                _remove(checkpoint)
        draft = self.record.with_suffix(".part")
        draft.write_text(json.dumps(identity, indent=1), "utf-8")
        draft.replace(self.record)

    def newest_checkpoint(self) -> Path | None:
        return max(self._checkpoints(), key=lambda path: int(path.name.partition("-")[2]), default=None)

    def finish(self) -> None:
        """Call once the model is saved."""
        for checkpoint in self._checkpoints():
            _remove(checkpoint)
        self.record.unlink()

    @contextmanager
    def writing(self) -> Iterator[None]:
        try:
            yield
        except (OSError, SafetensorError, RuntimeError) as error:
            # torch.save reports a full disk as a RuntimeError from its archive writer.
            if isinstance(error, RuntimeError) and "inline_container" not in str(error):
                raise
            raise UserError(
                f"A checkpoint cannot be written in {self.path}: {one_line(error)}. "
                "If the disk is full, free some space. Then add --resume."
            ) from error

    def _check_same_run(self, identity: dict[str, Any], recorded: dict[str, Any]) -> None:
        identity = json.loads(json.dumps(identity))
        for key in sorted(identity.keys() | recorded.keys()):
            then, now = recorded.get(key, "the default"), identity.get(key, "the default")
            if then != now:
                change = f"the {key} differs" if key.endswith(" data") else f"{key} was {then} and is now {now}"
                raise UserError(
                    f"The run in {self.path} cannot be resumed: {change}. "
                    "Repeat its command, or start again with --overwrite in place of --resume."
                )

    def _checkpoints(self) -> list[Path]:
        return [path for path in self.path.glob("checkpoint-*") if path.name.partition("-")[2].isdigit()]


def _processes_that_wrote(checkpoint: Path) -> int:
    """The first process writes trainer_state.json last; each of the others writes only its random state."""
    try:
        json.loads((checkpoint / "trainer_state.json").read_text("utf-8"))
    except (OSError, ValueError):
        return 0
    return sum(map(zipfile.is_zipfile, checkpoint.glob("rng_state*.pth")))


def _remove(checkpoint: Path) -> None:
    (checkpoint / "trainer_state.json").unlink(missing_ok=True)  # so that a half-removed one is not taken for whole
    shutil.rmtree(checkpoint)
