import logging
import os
import shutil

# Set before torch and the Hub client are imported. Tests run side by side, and never use the network.
os.environ["HF_HUB_OFFLINE"] = "1"
os.environ["HF_HUB_DISABLE_PROGRESS_BARS"] = "1"
os.environ["TRANSFORMERS_VERBOSITY"] = "error"
os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
os.environ["OMP_NUM_THREADS"] = "1"

import pytest
from engines import need
from samples import QUICK, reviews, tiny_bert, write_csv

from hf_textclf import TextClassifier
from hf_textclf.cli import main


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """trained(family) is the folder of a small model of `reviews`. It is shared, so leave it unchanged."""
    root = tmp_path_factory.mktemp("trained")

    def folder(family="cnn"):
        if not (root / family).exists():
            settings = QUICK
            if family == "cascade":
                encoder = tiny_bert(root / "encoder")
                settings = QUICK | {"embeddings": encoder, "embedding_dim": 24, "augment": 0, "defer": 0.5}
            TextClassifier(family, **settings).fit(*reviews()).save_pretrained(root / family)
        return root / family

    return folder


@pytest.fixture
def reviews_csv(tmp_path):
    return write_csv(tmp_path / "reviews.csv", *reviews())


@pytest.fixture
def users_folder(trained, tmp_path, monkeypatch):
    """A working folder with the model and the file that the manual's examples name."""
    shutil.copytree(trained(), tmp_path / "my-model")
    write_csv(tmp_path / "reviews.csv", *reviews(30))
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def command(capsys):
    """Runs hf-textclf in this process, checks its exit status, and returns what it printed."""

    def run(*arguments, status=0):
        capsys.readouterr()
        returned = main([str(argument) for argument in arguments])
        printed = capsys.readouterr()
        assert returned == status, printed.err
        return printed

    return run


@pytest.fixture(scope="module")
def browser():
    from selenium import webdriver

    chromium = os.environ.get("CHROME_BIN", "chromium")
    need(programs=[chromium, "chromedriver"])
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which(chromium)
    flags = ["headless", "disable-gpu", "disable-quic", "disable-background-networking", "disable-component-update"]
    flags += [
        "no-first-run",
        "disable-sync",
        "no-proxy-server",
        "host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
    ]
    for flag in flags + (["no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []):
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as driver:
        yield driver


@pytest.fixture(autouse=True)
def _isolated(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("HF_TEXTCLF_CACHE", str(tmp_path_factory.mktemp("cache")))
    yield
    logging.getLogger("hf_textclf").handlers.clear()  # the command's handler writes to this test's captured stderr
