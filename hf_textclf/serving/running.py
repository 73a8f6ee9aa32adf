"""Runs the application under uvicorn, in one process or several."""

import gc
import json
import os
import signal
import socket
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import uvicorn
from starlette.types import ASGIApp

from hf_textclf.errors import UserError, explained
from hf_textclf.prediction.predictor import Predictor
from hf_textclf.serving.app import create_app
from hf_textclf.storage.locating import locate

KEY_VARIABLE = "HF_TEXTCLF_API_KEY"
_MODEL_VARIABLE = "_HF_TEXTCLF_SERVED"  # uvicorn starts each worker afresh, with nothing but the environment
# There is no access log, since a client might put a text in an address.
UVICORN_OPTIONS: dict[str, Any] = {
    "access_log": False,
    "lifespan": "off",
    "proxy_headers": False,
    "timeout_graceful_shutdown": 30,
    "ws": "none",
}


def serve(source: str, host: str, port: int, workers: int) -> None:
    """Returns after SIGINT or SIGTERM, once the requests in hand are answered."""
    if os.environ.get(KEY_VARIABLE, "none").strip() == "":
        raise UserError(f"{KEY_VARIABLE} is empty, which would let anyone in. Give it a key, or unset it.")
    with explained(f"The server cannot listen on {host}, port {port}", "Give another --host or --port"):
        socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
    name = Path(source).resolve().name if Path(source).expanduser().is_dir() else source
    os.environ[_MODEL_VARIABLE] = json.dumps([str(locate(source)), name])
    app: Any = load_app()  # here, a bad model is one line of error, and the workers will find the kernel compiled
    # uvicorn sends itself the signal again when it has stopped, and the default action would look like a crash.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    with ExitStack() as stack:
        if workers > 1:
            app = f"{__name__}:{load_app.__name__}"
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = stack.enter_context(tempfile.TemporaryDirectory())
        uvicorn.run(app, factory=workers > 1, host=host, port=port, workers=workers, **UVICORN_OPTIONS)


def load_app() -> ASGIApp:
    folder, name = json.loads(os.environ[_MODEL_VARIABLE])
    predictor = Predictor.from_pretrained(folder, threads=1)
    predictor.warm_up()
    # By default, the garbage collector would keep going through the requests in hand, and through all of numba.
    gc.freeze()
    gc.set_threshold(50_000)
    return create_app(predictor, name, os.environ.get(KEY_VARIABLE, "").strip())
