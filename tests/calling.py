"""A plain HTTP client, which sends whatever it is given, and a server for it."""

import json
import socket
import threading
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from urllib.parse import urlsplit

import uvicorn

from hf_textclf.serving.sending import JoiningProtocol
from hf_textclf.serving.starting import UVICORN_OPTIONS


def call(url, body=None, headers=None):
    """The status and the answer. A dict or a list is sent as JSON; without a body, the method is GET."""
    address = urlsplit(url)
    content = json.dumps(body).encode() if isinstance(body, dict | list) else body
    with closing(HTTPConnection(address.netloc, timeout=60)) as connection:
        connection.request("GET" if body is None else "POST", address.path or "/", content, headers or {})
        response = connection.getresponse()
        answer = response.read().decode()
    return response.status, json.loads(answer) if response.getheader("Content-Type") == "application/json" else answer


@contextmanager
def running(current):
    """The address of a server on loopback, in a thread. It answers with whatever `current["app"]` is."""

    async def app(scope, receive, send):
        await current["app"](scope, receive, send)

    server = uvicorn.Server(uvicorn.Config(app, http=JoiningProtocol, log_config=None, **UVICORN_OPTIONS))
    listening = socket.create_server(("127.0.0.1", 0))
    thread = threading.Thread(target=server.run, args=([listening],))
    address = f"http://127.0.0.1:{listening.getsockname()[1]}"
    thread.start()
    try:
        yield address
    finally:
        server.should_exit = True
        thread.join()
