"""A plain HTTP client, which sends whatever it is given."""

import json
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlsplit


def call(url, body=None, headers=None):
    """The status and the answer. A dict or a list is sent as JSON; without a body, the method is GET."""
    address = urlsplit(url)
    content = json.dumps(body).encode() if isinstance(body, dict | list) else body
    with closing(HTTPConnection(address.netloc, timeout=60)) as connection:
        connection.request("GET" if body is None else "POST", address.path or "/", content, headers or {})
        response = connection.getresponse()
        answer = response.read().decode()
    return response.status, json.loads(answer) if response.getheader("Content-Type") == "application/json" else answer
