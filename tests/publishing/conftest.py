import re
import socket
import threading
from importlib import import_module
from pathlib import Path

import pytest
import transformers.utils.hub
from hub_stand_in import TOKEN, HubStandIn
from huggingface_hub import constants


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """Points the real Hub client at a stand-in, with an empty cache. No other host can be reached."""
    server = HubStandIn()
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    look_up = socket.getaddrinfo

    def loopback_only(host, *arguments, **options):
        assert host == "127.0.0.1"
        return look_up(host, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", loopback_only)
    # The environment is for child processes. This one read it when the client was imported.
    home = tmp_path / "hf_home"
    environment = {"HF_ENDPOINT": server.url, "HF_TOKEN": TOKEN, "HF_HOME": home, "no_proxy": "127.0.0.1"}
    switches = {"HF_HUB_OFFLINE": False, "HF_HUB_DISABLE_XET": True, "HF_HUB_DISABLE_TELEMETRY": True}
    paths = {"HF_HUB_CACHE": str(home / "hub"), "HF_TOKEN_PATH": str(home / "token")}
    for name, value in (environment | switches | paths).items():
        monkeypatch.setenv(name, str(value))
    template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, server.url)
    for name, value in (switches | paths | {"ENDPOINT": server.url, "HUGGINGFACE_CO_URL_TEMPLATE": template}).items():
        monkeypatch.setattr(constants, name, value)
    monkeypatch.setattr(import_module("huggingface_hub.hf_api").api, "endpoint", server.url)
    monkeypatch.setattr(transformers.utils.hub, "_hf_api", None, raising=False)
    yield server
    server.shutdown()
    server.server_close()


@pytest.fixture
def documented():
    """documented(page) is the Python blocks of a page in docs/ that are marked as tested here."""

    def blocks(page):
        text = (Path(__file__).parents[2] / "docs" / page).read_text("utf-8")
        return re.findall(r"<!-- tested in tests/publishing -->\n```python\n(.*?)```", text, re.DOTALL)

    return blocks
