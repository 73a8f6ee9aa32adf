import json
import re
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from hub_stand_in import TOKEN, Repository
from huggingface_hub import constants
from safetensors.torch import load_file
from samples import reviews
from transformers import Trainer, TrainingArguments

from hf_textclf import TextClassifier, UserError
from hf_textclf.storage.loading import open_model

TEXTS = reviews(6, seed=1)[0]


@pytest.fixture
def classifier(trained):
    return TextClassifier.from_pretrained(trained())


def assert_pulls(repo_id, classifier):
    pulled = TextClassifier.from_pretrained(repo_id)
    np.testing.assert_allclose(pulled.predict_proba(TEXTS), classifier.predict_proba(TEXTS), atol=1e-4)
    return pulled


def test_push_uploads_only_the_model_privately_in_one_commit(hub, command, trained, classifier, tmp_path):
    folder = shutil.copytree(trained(), tmp_path / "secret-project")
    (folder / "checkpoint-3").mkdir()
    for name in ("checkpoint-3/optimizer.pt", "predictions.csv", "training_args.bin", "notes.py", "README.md"):
        (folder / name).write_text("secret")
    assert command("push", folder, "model").out == f"{hub.url}/me/model\n"
    repository = hub.repositories["me/model"]
    assert repository.private and repository.commits == 1
    assert set(repository.files) == {path.name for path in trained().iterdir()} - {"training_summary.hashes"}
    for unwanted in ("secret", str(tmp_path.parent), TOKEN, max(reviews()[0], key=len)):
        assert not [name for name, content in repository.files.items() if unwanted.encode() in content]
    assert assert_pulls("me/model", classifier).summary_ == classifier.summary_.shareable()


def test_a_compressed_model_is_uploaded_as_small_as_it_is(hub, command, trained, tmp_path):
    command("compress", trained(), "--output", tmp_path / "small")
    command("push", tmp_path / "small", "me/small")
    for name in ("model.safetensors", "tokenizer.json"):
        assert hub.repositories["me/small"].files[name] == (tmp_path / "small" / name).read_bytes()
    assert_pulls("me/small", TextClassifier.from_pretrained(tmp_path / "small"))


def test_texts_and_paths_among_the_settings_are_not_uploaded(hub, classifier):
    given = {"unlabelled": ["a secret text"], "embeddings": "/home/secret/vectors.txt", "kernel_sizes": [2, 3]}
    classifier.summary_ = replace(classifier.summary_, identity=given, teacher={"name": "../secret/big"})
    classifier.push_to_hub("me/model")
    files = hub.repositories["me/model"].files
    assert not any(b"secret" in content for content in files.values())
    identity = json.loads(files["training_summary.json"])["identity"]
    assert identity == {"embeddings": "vectors.txt", "kernel_sizes": [2, 3]}


def test_a_public_repository_always_needs_the_flag(hub, command, trained):
    command("push", trained(), "me/model", "--public")
    assert not hub.repositories["me/model"].private
    assert "already exists and is public. Add --public" in command("push", trained(), "me/model", status=1).err
    assert hub.repositories["me/model"].commits == 1


def test_an_existing_private_repository_stays_private(hub, command, trained):
    hub.repositories["me/model"] = Repository(private=True, files={"notes.txt": b"mine"})
    assert "stays private" in command("push", trained(), "me/model", "--public").err
    assert {"notes.txt", "config.json"} < set(hub.repositories["me/model"].files)


def test_a_new_model_does_not_inherit_the_old_summary_or_tokens(hub, classifier):
    classifier.push_to_hub("me/model")
    hub.repositories["me/model"].files["special_tokens_map.json"] = b'{"cls_token": "[CLS]"}'
    classifier.summary_ = None
    classifier.push_to_hub("me/model")
    assert "special_tokens_map.json" not in hub.repositories["me/model"].files
    assert assert_pulls("me/model", classifier).summary_ is None


@pytest.mark.parametrize(
    ("token", "repo_id", "message"),
    [
        ("", "me/model", "There is no Hub token. Run `hf auth login`"),
        ("hf_expired", "me/model", "(401: Invalid credentials in Authorization header). Run `hf auth login`"),
        (TOKEN, "others/model", "(403: You don't have the rights"),
        (TOKEN, "me/a/b", "is not a Hub id"),
    ],
)
def test_a_refused_push_is_one_line(hub, command, trained, monkeypatch, token, repo_id, message):
    monkeypatch.setenv("HF_TOKEN", token)
    error = command("push", trained(), repo_id, status=1).err
    assert message in error and error.count("\n") == 1
    assert not hub.repositories


@pytest.mark.parametrize("request_path", ["/create", "/large", "/commit"])
def test_a_dropped_connection_leaves_the_repository_as_it_was(hub, classifier, monkeypatch, request_path):
    monkeypatch.setattr("time.sleep", lambda seconds: None)  # between the client's retries
    hub.repositories["me/model"] = Repository(private=True)
    hub.hang_up_on = request_path
    with pytest.raises(UserError, match=r"The upload to me/model failed: .* Check the connection, and push again"):
        classifier.push_to_hub("me/model")
    assert not hub.repositories["me/model"].files


def test_offline_only_what_was_pulled_before_loads(hub, classifier, monkeypatch):
    classifier.push_to_hub("me/model")
    assert_pulls("me/model", classifier)
    hub.repositories.clear()
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert assert_pulls("me/model", classifier).summary_ == classifier.summary_.shareable()
    with pytest.raises(UserError, match=r"me/other .*offline"):
        TextClassifier.from_pretrained("me/other")
    with pytest.raises(UserError, match="Unset HF_HUB_OFFLINE"):
        classifier.push_to_hub("me/model")


@pytest.mark.parametrize("repo_id", ["me/private", "me/missing"])
def test_a_model_that_cannot_be_seen_is_one_line(hub, classifier, command, monkeypatch, repo_id):
    classifier.push_to_hub("me/private")
    monkeypatch.delenv("HF_TOKEN")
    error = command("predict", repo_id, "--text", "cider", status=1).err
    assert "hf auth login" in error and "token=" not in error and error.count("\n") == 1


def test_a_hub_id_loads_beside_a_folder_of_its_owners_name(hub, classifier, tmp_path, monkeypatch):
    classifier.push_to_hub("me/model")
    (tmp_path / "me").mkdir()
    monkeypatch.chdir(tmp_path)
    assert_pulls("me/model", classifier)


def test_a_revision_and_a_token_reach_the_hub(hub, classifier, monkeypatch):
    classifier.push_to_hub("me/model")
    monkeypatch.delenv("HF_TOKEN")
    hub.requests.clear()
    assert open_model("me/model", revision="v1", token=TOKEN).summary
    revisions = [path.split("/")[4] for _, path in hub.requests if "/resolve/" in path]
    assert revisions[0] == "v1" and set(revisions) == {"v1", hub.repositories["me/model"].sha}


def test_a_repository_with_only_a_pickle_is_left_alone(hub, classifier):
    classifier.push_to_hub("me/model")
    files = hub.repositories["me/model"].files
    files["pytorch_model.bin"] = files.pop("model.safetensors")
    hub.requests.clear()
    with pytest.raises(UserError, match=r"model\.safetensors is missing"):
        TextClassifier.from_pretrained("me/model")
    # transformers would look through the repository's discussions, and then ask for a conversion.
    assert hub.requests and all(re.search(r"/resolve/.*\.(json|safetensors)$", path) for _, path in hub.requests)


def test_the_stock_push_to_hub_loads(hub, classifier):
    hub.repositories["me/model"] = Repository(private=True)
    with pytest.raises(UserError, match="holds no model"):
        TextClassifier.from_pretrained("me/model")
    classifier.model_.push_to_hub("me/model")
    with pytest.raises(UserError, match=r"tokenizer\.json is missing"):
        TextClassifier.from_pretrained("me/model")
    classifier.tokenizer_.push_to_hub("me/model")
    assert_pulls("me/model", classifier)


def test_the_stock_trainer_push_to_hub_loads(hub, classifier, tmp_path):
    arguments = TrainingArguments(tmp_path / "run", hub_model_id="me/model", use_cpu=True, report_to="none")
    Trainer(classifier.model_, arguments, processing_class=classifier.tokenizer_).push_to_hub()
    assert_pulls("me/model", classifier)
    assert "cnn.py" in hub.repositories["me/model"].files


def test_loading_runs_none_of_a_repositorys_code(hub, classifier):
    classifier.push_to_hub("me/model")
    files = hub.repositories["me/model"].files
    files |= {name: b"raise SystemExit('ran')" for name in files if name.endswith(".py")}
    assert_pulls("me/model", classifier)


@pytest.mark.parametrize(
    ("name", "fields"),
    [("pytorch_model.bin", {}), ("adapter_model.bin", {"transformers_weights": "adapter_model.bin"})],
)
def test_pickled_weights_are_refused(trained, tmp_path, name, fields):
    folder = shutil.copytree(trained(), tmp_path / "model")
    torch.save(load_file(folder / "model.safetensors"), folder / name)
    (folder / "model.safetensors").unlink()
    (folder / "config.json").write_text(json.dumps(json.loads((folder / "config.json").read_text()) | fields))
    with pytest.raises(UserError, match=r"safetensors|transformers_weights"):
        TextClassifier.from_pretrained(folder)


def test_a_config_cannot_call_for_a_kernels_code(hub, classifier):
    classifier.push_to_hub("me/model")
    files = hub.repositories["me/model"].files
    files["config.json"] = json.dumps(json.loads(files["config.json"]) | {"attn_implementation": "me/kernel"}).encode()
    with pytest.raises(UserError, match="sets attn_implementation"):
        TextClassifier.from_pretrained("me/model")


def test_the_documented_push(hub, documented, trained, tmp_path, monkeypatch):
    shutil.copytree(trained(), tmp_path / "my-model")
    monkeypatch.chdir(tmp_path)
    exec(documented("sharing.md")[0], {})
    assert hub.repositories["me/reviews"].private
