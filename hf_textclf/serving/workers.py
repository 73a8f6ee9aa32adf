"""Several worker processes on one port.

uvicorn's own supervisor replaces its workers one by one on SIGHUP, which closes connections and mixes two models.
"""

import logging
import multiprocessing
import shutil
import signal
import socket
import tempfile
import threading
from contextlib import suppress
from ctypes import c_int
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import NamedTuple, NoReturn

import uvicorn

from hf_textclf.errors import UserError, explained, one_line
from hf_textclf.serving.answers import Answers
from hf_textclf.serving.slot import Slot
from hf_textclf.serving.starting import Options, load, server_config
from hf_textclf.storage.loading import SavedModel, open_model

logger = logging.getLogger(__name__)

_SPAWN = multiprocessing.get_context("spawn")
_SETTLE = None  # the message that ends a reload. Any other is a Copy to stage
_DIED = "A worker stopped while it loaded the model. Check that there is enough memory."


class Copy(NamedTuple):
    """The server's own copy of a model, which nobody replaces while a worker opens it."""

    folder: Path
    name: str

    def load(self) -> Answers:
        return load(open_model(self.folder), self.name)


class Worker:
    """The supervisor's end of a worker, which replies to its start and to each Copy with an error or None."""

    def __init__(self, options: Options, listening: socket.socket, generation: c_int, copy: Copy) -> None:
        self.pipe, theirs = _SPAWN.Pipe()
        self.process = _SPAWN.Process(target=_work, args=(options, listening, generation, copy, theirs))
        self.process.start()
        theirs.close()

    def tell(self, message: Copy | None) -> None:
        with suppress(OSError):  # it has died, and will be started again
            self.pipe.send(message)

    def error(self) -> str | None:
        try:
            return self.pipe.recv()
        except (EOFError, OSError):
            return _DIED


class Supervisor:
    def __init__(self, options: Options, count: int, scratch: Path) -> None:
        self._options, self._count, self._scratch = options, count, scratch
        self._generation = _SPAWN.RawValue(c_int)
        self._copy = self._checked_copy(*options.open())
        self._workers: list[Worker] = []
        self._changing = threading.Lock()  # no worker starts during a reload

    def run(self) -> NoReturn:
        """Keep the workers running until an exception, as from a signal, and then let them finish their requests."""
        try:
            with server_config(None, self._options).bind_socket() as listening:
                while True:
                    self._start_missing(listening)
                    wait([worker.process.sentinel for worker in self._workers])
        finally:
            for worker in self._workers:
                worker.pipe.close()
            for worker in self._workers:
                worker.process.join()

    def reload(self, saved: SavedModel, name: str) -> None:
        """Switch all workers to this model or, if any cannot load it, none."""
        unused = copy = self._checked_copy(saved, name)
        with self._changing:
            try:
                for worker in self._workers:
                    worker.tell(copy)
                if errors := _errors(self._workers):
                    raise UserError(errors[0])
                self._generation.value += 1
                unused, self._copy = self._copy, copy
            finally:
                for worker in self._workers:
                    worker.tell(_SETTLE)
                shutil.rmtree(unused.folder, ignore_errors=True)

    def _start_missing(self, listening: socket.socket) -> None:
        with self._changing:
            for worker in [each for each in self._workers if not each.process.is_alive()]:
                logger.warning("Worker %d has stopped, and is started again.", worker.process.pid)
                self._workers.remove(worker)
            running = len(self._workers)
            while len(self._workers) < self._count:
                self._workers.append(Worker(self._options, listening, self._generation, self._copy))
            for error in _errors(self._workers[running:]):
                if error != _DIED:  # starting another would not help
                    raise UserError(error)

    def _checked_copy(self, saved: SavedModel, name: str) -> Copy:
        load(saved, name)  # so the workers will find the kernel compiled and the tables cached
        remedy = "Free some space, or set TMPDIR"
        with explained(f"The workers' copy of the model cannot be written in {self._scratch}", remedy):
            folder = Path(tempfile.mkdtemp(dir=self._scratch))
            try:
                saved.write_copy(folder)
            except BaseException:
                shutil.rmtree(folder)
                raise
        return Copy(folder, name)


def _errors(workers: list[Worker]) -> list[str]:
    """Wait until each has loaded its model, or failed to."""
    return [error for worker in workers if (error := worker.error())]


def _work(options: Options, listening: socket.socket, generation: c_int, copy: Copy, pipe: Connection) -> None:
    """A worker's process. It stops when the supervisor closes the pipe, or dies."""
    for name in ("SIGINT", "SIGHUP"):  # a terminal sends these to the supervisor too, which decides
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), signal.SIG_IGN)

    def follow_supervisor() -> None:
        with suppress(EOFError, OSError):
            pipe.send(None)
            while True:
                if (message := pipe.recv()) is _SETTLE:
                    slot.settle(slot.current())
                else:
                    pipe.send(_staged(slot, message))
        server.should_exit = True

    try:
        slot = Slot(copy.load(), generation)
    except UserError as error:
        pipe.send(_cannot_open(error))
        return
    server = uvicorn.Server(server_config(options.app(slot), options))
    threading.Thread(target=follow_supervisor, daemon=True).start()
    server.run([listening])


def _staged(slot: Slot, copy: Copy) -> str | None:
    try:
        slot.stage(copy.load())
    except Exception as error:
        return _cannot_open(error)
    return None


def _cannot_open(error: Exception) -> str:
    return f"A worker cannot open the server's copy of the model: {one_line(error)}."
