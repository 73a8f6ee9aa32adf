"""Turns the command's options and a model's folder into a running worker's parts."""

import gc
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import uvicorn
from starlette.types import ASGIApp

from hf_textclf.prediction.overrides import with_overrides
from hf_textclf.prediction.predictor import Predictor
from hf_textclf.serving.answers import Answers
from hf_textclf.serving.app import create_app
from hf_textclf.serving.hosts import HostGuard
from hf_textclf.serving.sending import JoiningProtocol
from hf_textclf.serving.slot import Slot
from hf_textclf.storage.loading import SavedModel, open_model

KEY_VARIABLE = "HF_TEXTCLF_API_KEY"
# There is no access log, since a client might put a text in an address.
UVICORN_OPTIONS: dict[str, Any] = {
    "access_log": False,
    "lifespan": "off",
    "proxy_headers": False,
    "timeout_graceful_shutdown": 30,
    "ws": "none",
}


@dataclass(frozen=True)
class Options:
    source: Path | str  # a folder or a Hub id. If a Path is missing at a reload, it is never looked up on the Hub
    host: str
    port: int
    allowed_hosts: list[str]
    cors_origins: list[str]
    overrides: dict[str, Any]

    def open(self) -> tuple[SavedModel, str]:
        """The model that `source` holds now, and its name."""
        name = self.source.resolve().name if isinstance(self.source, Path) else self.source
        return with_overrides(open_model(self.source), **self.overrides), name

    def guard(self) -> HostGuard:
        return HostGuard(self.host, self.allowed_hosts, self.cors_origins)

    def app(self, slot: Slot) -> ASGIApp:
        # By default, the garbage collector would keep scanning the requests in progress, and all of numba.
        gc.freeze()
        gc.set_threshold(50_000)
        return create_app(slot, os.environ.get(KEY_VARIABLE, "").strip(), self.guard())


def load(saved: SavedModel, name: str) -> Answers:
    answers = Answers(Predictor.from_saved(saved, threads=1), name)
    gc.collect()  # loading leaves cycles that hold the model's tables, and the collector seldom runs
    return answers


def server_config(app: Any, options: Options) -> uvicorn.Config:
    return uvicorn.Config(app, options.host, options.port, http=JoiningProtocol, workers=1, **UVICORN_OPTIONS)
