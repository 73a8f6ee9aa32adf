import logging

import pytest

from hf_textclf.data.loading import load_splits
from hf_textclf.data.options import ReadOptions
from hf_textclf.errors import UserError


@pytest.fixture
def saved(tmp_path):
    """Writes text or bytes exactly as given, and returns the path."""

    def save(content, name="data.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def pairs():
    """The (text, label) pairs that training would get from a source."""

    def read(source, **options):
        data = load_splits(source, ReadOptions(**options)).train
        return list(zip(data.texts.to_pylist(), data.labels.to_pylist(), strict=True))

    return read


@pytest.fixture
def refusal(pairs):
    """The one-line message with which a source is refused."""

    def read(source, **options):
        with pytest.raises(UserError) as caught:
            pairs(source, **options)
        assert "\n" not in str(caught.value)
        return str(caught.value)

    return read


@pytest.fixture
def notes(caplog, monkeypatch):
    """The reader's notes, whatever the command line has done to the package's logger."""
    logger = logging.getLogger("hf_textclf.data")
    monkeypatch.setattr(logger, "handlers", [caplog.handler])
    monkeypatch.setattr(logger, "propagate", False)
    caplog.set_level(logging.INFO, logger.name)
    return caplog


@pytest.fixture(params=[4_000_000, 17], ids=["one block", "many blocks"])
def any_block_size(request, monkeypatch):
    monkeypatch.setattr("hf_textclf.data.decoding.BLOCK_SIZE", request.param)
