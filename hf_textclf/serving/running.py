"""Runs the server in one process or several, and acts on its signals."""

import logging
import os
import signal
import socket
import sys
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue

import uvicorn

from hf_textclf.errors import UserError, explained
from hf_textclf.serving.metrics import FOLDER_VARIABLE
from hf_textclf.serving.slot import Slot
from hf_textclf.serving.starting import KEY_VARIABLE, Options, load, server_config
from hf_textclf.serving.workers import Supervisor
from hf_textclf.storage.loading import SavedModel

logger = logging.getLogger(__name__)


def serve(options: Options, workers: int) -> None:
    """Serve a model until SIGINT or SIGTERM, and then finish the requests in progress. SIGHUP loads it again."""
    _check(options)
    reloader = _Reloader(options)
    # uvicorn sends itself the signal again when it has stopped, and the default action would look like a crash.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    if workers == 1:
        slot = Slot(load(*options.open()))
        reloader.start(lambda saved, name: slot.settle(load(saved, name)))
        with suppress(KeyboardInterrupt):
            uvicorn.Server(server_config(options.app(slot), options)).run()
        return
    with tempfile.TemporaryDirectory() as scratch:
        supervisor = Supervisor(options, workers, Path(scratch))
        os.environ[FOLDER_VARIABLE] = scratch
        reloader.start(supervisor.reload)
        with suppress(KeyboardInterrupt):
            supervisor.run()


def _check(options: Options) -> None:
    """Find the mistakes that need no model, before one is loaded."""
    if os.environ.get(KEY_VARIABLE, "none").strip() == "":
        raise UserError(f"{KEY_VARIABLE} is empty, which would let anyone in. Give it a key, or unset it.")
    options.guard()
    host, port = options.host, options.port
    with explained(f"The server cannot listen on {host}, port {port}", "Give another --host or --port"):
        socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()


class _Reloader:
    """Opens the model again after SIGHUP, on a thread of its own. A signal before `start` waits for it."""

    def __init__(self, options: Options) -> None:
        self._options = options
        self._signals: SimpleQueue[int] = SimpleQueue()  # the one queue that a signal handler may use
        if hasattr(signal, "SIGHUP"):
            signal.signal(signal.SIGHUP, lambda number, _: self._signals.put(number))

    def start(self, switch: Callable[[SavedModel, str], None]) -> None:
        def reload_on_signals() -> None:
            while self._signals.get():
                while not self._signals.empty():  # one reload serves all the signals so far
                    self._signals.get()
                self._reload(switch)

        threading.Thread(target=reload_on_signals, daemon=True).start()

    def _reload(self, switch: Callable[[SavedModel, str], None]) -> None:
        try:
            with explained(f"{self._options.source} cannot be loaded", "Put a whole model there"):
                saved, name = self._options.open()
                switch(saved, name)
        except UserError as error:
            logger.error("Not reloaded, so the old model goes on answering. %s", error)
        else:
            logger.info("Reloaded %s, whose weights have the checksum %s.", name, saved.weights_checksum)
