"""Models saved by each format version must open, whole, in every later release. Never regenerate these folders."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from hf_textclf import TextClassifier, UserError
from hf_textclf.models import FAMILIES
from hf_textclf.models.configuration import FORMAT_VERSION

SAVED = Path(__file__).parent / "saved"


@pytest.mark.parametrize(
    "folder", [f"v{version + 1}/{family}" for version in range(FORMAT_VERSION) for family in FAMILIES]
)
def test_a_saved_model_gives_its_logits(folder):
    expected = json.loads((SAVED / folder / "expected.json").read_text("utf-8"))
    classifier = TextClassifier.from_pretrained(SAVED / folder)
    np.testing.assert_allclose(classifier.predictor_.score(expected["texts"]).logits, expected["logits"], atol=1e-4)
    assert classifier.predict(expected["texts"]).tolist() == expected["labels"]


def edit_config(**fields):
    def edit(folder):
        path = folder / "config.json"
        path.write_text(json.dumps(json.loads(path.read_text("utf-8")) | fields))

    return edit


def truncate(name):
    return lambda folder: (folder / name).write_bytes((folder / name).read_bytes()[:-40])


def swap_two_tokens(folder):
    path = folder / "tokenizer.json"
    path.write_text(path.read_text("utf-8").replace('"cider"', '"other"'), "utf-8")


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (edit_config(format_version=FORMAT_VERSION + 1), "Upgrade hf-textclf"),
        (edit_config(num_filters=7), "do not match"),
        (edit_config(num_hidden_layers=2), "do not match"),
        (edit_config(ngram_buckets=0), "do not match"),
        (edit_config(model_type="bert"), "not an hf-textclf one"),
        (truncate("model.safetensors"), "cannot be loaded"),
        (truncate("tokenizer.json"), "cannot be loaded"),
        (truncate("config.json"), "cannot be loaded"),
        (swap_two_tokens, "another model's"),
        (lambda folder: (folder / "model.safetensors").rename(folder / "pytorch_model.bin"), "cannot be loaded"),
        (lambda folder: (folder / "tokenizer.json").unlink(), "cannot be loaded"),
    ],
)
def test_a_damaged_folder_is_an_error(damage, message, trained, tmp_path):
    folder = shutil.copytree(trained(), tmp_path / "model")
    damage(folder)
    with pytest.raises(UserError, match=message):
        TextClassifier.from_pretrained(folder)
