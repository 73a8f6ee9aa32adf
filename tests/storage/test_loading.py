import base64
import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.numpy import load_file, save_file
from samples import reviews
from transformers import AutoModelForSequenceClassification, AutoTokenizer, Trainer, TrainingArguments

from hf_textclf import TextClassifier, UserError
from hf_textclf.models.formats import FORMAT_VERSION
from hf_textclf.storage.loading import open_model
from hf_textclf.storage.weights import zero_filled

FORMAT_1 = Path(__file__).parent / "saved" / "v1"
TEXTS = reviews(6, seed=1)[0]


@pytest.fixture
def folder(trained, tmp_path):
    return shutil.copytree(trained(), tmp_path / "model")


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


def fill_with_zeros(folder):
    path = folder / "model.safetensors"
    save_file({name: np.zeros_like(array) for name, array in load_file(path).items()}, path)


def take_other_weights(folder):
    path = folder / "model.safetensors"
    save_file({name: array[::-1].copy() for name, array in load_file(path).items()}, path, {"format": "pt"})


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (edit_config(format_version=FORMAT_VERSION + 1), "Upgrade hf-textclf"),
        (edit_config(num_filters=7), "do not match"),
        (edit_config(num_hidden_layers=2), "do not match"),
        (edit_config(ngram_buckets=0), "do not match"),
        (edit_config(model_type="bert"), "not an hf-textclf one"),
        (truncate("model.safetensors"), "damaged, or another model's"),
        (fill_with_zeros, "damaged, or another model's"),
        (take_other_weights, "damaged, or another model's"),
        (truncate("tokenizer.json"), "cannot be loaded"),
        (truncate("config.json"), "cannot be loaded"),
        (swap_two_tokens, "another model's"),
        (lambda folder: (folder / "model.safetensors").rename(folder / "pytorch_model.bin"), "cannot be loaded"),
        (lambda folder: (folder / "tokenizer.json").unlink(), "cannot be loaded"),
    ],
)
def test_a_damaged_folder_is_an_error(damage, message, folder):
    damage(folder)
    with pytest.raises(UserError, match=message):
        TextClassifier.from_pretrained(folder)


@pytest.mark.parametrize("family", ["cnn", "lstm", "rcnn", "attention"])
def test_zeros_are_noticed_without_a_checksum(family, tmp_path):
    folder = shutil.copytree(FORMAT_1 / family, tmp_path / "model")
    fill_with_zeros(folder)
    with pytest.raises(UserError, match="filled with zeros"):
        TextClassifier.from_pretrained(folder)


def test_a_stretch_of_zeros_is_noticed_but_not_a_few_zero_rows():
    table = np.ones((1000, 384), np.float32)
    table[:4] = 0
    weights = {"model.embeddings.weight": table, "head.ngrams.weight": np.zeros((2**18, 2), np.float32)}
    assert zero_filled(weights) is None
    table[500:700] = 0
    assert zero_filled(weights) == "model.embeddings.weight"


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_folder_that_the_stock_trainer_saved_again_loads(dtype, folder):
    model, tokenizer = AutoModelForSequenceClassification.from_pretrained(folder), AutoTokenizer.from_pretrained(folder)
    with torch.no_grad():
        model.head.linear.weight.neg_()
    arguments = TrainingArguments(folder, use_cpu=True, report_to="none")
    Trainer(model.to(dtype), arguments, processing_class=tokenizer).save_model()
    torch.testing.assert_close(open_model(folder).load()[0].state_dict(), model.state_dict(), rtol=0, atol=0)
    assert len(TextClassifier.from_pretrained(folder).predict(TEXTS)) == len(TEXTS)


def test_an_open_model_outlives_its_folder_and_travels_in_a_pickle_or_a_copy(folder, trained, tmp_path):
    saved = open_model(folder)
    shutil.rmtree(folder)
    expected = open_model(trained())
    saved.write_copy(tmp_path)
    for each in (saved, pickle.loads(pickle.dumps(saved)), open_model(tmp_path)):
        model, tokenizer = each.load()
        np.testing.assert_equal({name: each.numpy() for name, each in model.state_dict().items()}, expected.weights())
        assert tokenizer("cider [PAD]").input_ids == each.backend.encode("cider [PAD]").ids
        assert (each.fingerprint, each.summary) == (expected.fingerprint, expected.summary)


@pytest.mark.parametrize("share", [0.5, 1])
def test_weights_that_are_written_over_after_opening_are_an_error(share, folder):
    saved, path = open_model(folder), folder / "model.safetensors"
    path.write_bytes(bytes(int(path.stat().st_size * share)))
    with pytest.raises(UserError, match="has changed since it was opened"):
        saved.weights()


@pytest.mark.parametrize("change", [fill_with_zeros, swap_two_tokens, edit_config(hidden_act="tanh")])
def test_the_fingerprint_follows_weights_tokenizer_and_config(change, tmp_path):
    folder = shutil.copytree(FORMAT_1 / "cnn", tmp_path / "model")
    before = open_model(folder).fingerprint
    change(folder)
    assert open_model(folder).fingerprint != before


def test_a_token_in_an_old_summary_is_not_saved_again(folder, tmp_path):
    path = folder / "training_summary.json"
    path.write_text(json.dumps(json.loads(path.read_text("utf-8")) | {"identity": {"hub_token": "hf_x9", "seed": 3}}))
    classifier = TextClassifier.from_pretrained(folder)
    classifier.save_pretrained(tmp_path / "again")
    assert classifier.summary_.identity == {"seed": 3}
    assert not [path for path in (tmp_path / "again").iterdir() if b"hf_x9" in path.read_bytes()]


def test_row_hashes_that_an_older_summary_holds_inline_are_kept(trained, tmp_path):
    folder = shutil.copytree(trained(), tmp_path / "older")
    hashes, path = folder / "training_summary.hashes", folder / "training_summary.json"
    expected, fields = hashes.read_bytes(), json.loads(path.read_bytes())
    assert len(expected) == 4 * fields["rows"]["train"] and "trained_texts" not in fields
    path.write_text(json.dumps(fields | {"trained_texts": base64.b64encode(expected).decode()}))
    hashes.unlink()
    assert open_model(folder).summary.trained_texts == expected
