import json
import shutil

import pytest
from calling import running
from samples import QUICK, reviews

from hf_textclf import Predictor, TextClassifier
from hf_textclf.serving.answers import Answers
from hf_textclf.serving.app import create_app
from hf_textclf.serving.slot import Slot


@pytest.fixture(scope="session")
def _server():
    """The address of one real server, and a dict whose "app" answers."""
    current = {}
    with running(current) as address:
        yield address, current


@pytest.fixture
def served(_server, trained, monkeypatch):
    """served(predictor, …) puts a new application on the server, and returns its address."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    address, current = _server

    def start(predictor=None, api_key=None, name="reviews", hosts=None):
        slot = Slot(Answers(predictor or Predictor.from_pretrained(trained()), name))
        current["app"] = create_app(slot, api_key, hosts)
        return address

    return start


@pytest.fixture
def url(served):
    return served()


@pytest.fixture
def renamed(trained, tmp_path):
    """renamed(name) is the small model, with that name for the label apple."""

    def predictor(name, **overrides):
        config = shutil.copytree(trained(), tmp_path / "renamed", dirs_exist_ok=True) / "config.json"
        config.write_text(config.read_text("utf-8").replace('"apple"', json.dumps(name)), "utf-8")
        return Predictor.from_pretrained(config.parent, **overrides)

    return predictor


@pytest.fixture(scope="session")
def pair_predictor():
    """A model of pairs, which reads 12 tokens of each text."""
    (texts, labels), others = reviews(60), reviews(60, seed=3)[0][::-1]
    return TextClassifier(max_tokens=12, **QUICK).fit(list(zip(texts, others, strict=True)), labels).predictor_
