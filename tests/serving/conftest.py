import socket
import threading
from contextlib import ExitStack

import pytest
import uvicorn

from hf_textclf import Predictor
from hf_textclf.serving.app import create_app
from hf_textclf.serving.running import UVICORN_OPTIONS


@pytest.fixture
def served(trained, monkeypatch):
    """served(predictor, api_key) is the address of a real server on loopback, in a thread of this process."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ExitStack() as stack:

        def start(predictor=None, api_key=None):
            app = create_app(predictor or Predictor.from_pretrained(trained()), "reviews", api_key)
            server = uvicorn.Server(uvicorn.Config(app, log_config=None, **UVICORN_OPTIONS))
            listening = socket.create_server(("127.0.0.1", 0))
            thread = threading.Thread(target=server.run, args=([listening],))
            address = f"http://127.0.0.1:{listening.getsockname()[1]}"
            thread.start()
            stack.callback(thread.join)
            stack.callback(setattr, server, "should_exit", True)
            return address

        yield start
